// JMS values in JSON. A value stands as it is where JSON keeps its type, and otherwise as {"type": value}.
import { inferJavaValue, JavaValue, java, type TypedPrimitive } from '@steadywire/openwire';
import { misuse } from '../common/failure.ts';

const MAX_DEPTH = 32;
const INTEGER = /^[+-]?\d+$/;
const DECIMAL = /^(NaN|[+-]?(Infinity|(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?))$/;

/** How each type is read from text, which is how flags give it and how JSON holds what its numbers cannot. */
const READERS = new Map<string, (text: string) => TypedPrimitive>([
  ['string', (text) => text],
  ['boolean', (text) => spelled(text, /^(true|false)$/i, 'true or false').toLowerCase() === 'true'],
  ['byte', (text) => java.byte(Number(whole(text)))],
  ['short', (text) => java.short(Number(whole(text)))],
  ['int', (text) => java.int(Number(whole(text)))],
  ['long', (text) => java.long(BigInt(whole(text)))],
  ['float', (text) => java.float(decimal(text))],
  ['double', (text) => java.double(decimal(text))],
  ['char', java.char],
  ['bytes', readBase64],
]);

/** The types that a value can be given. */
export const TYPE_NAMES: readonly string[] = [...READERS.keys()];

function spelled(text: string, pattern: RegExp, expected: string): string {
  if (!pattern.test(text.trim())) throw misuse(`"${text.slice(0, 40)}" is not ${expected}`);
  return text.trim();
}

function whole(text: string): string {
  return spelled(text, INTEGER, 'a whole number');
}

function decimal(text: string): number {
  return Number(spelled(text, DECIMAL, 'a number'));
}

export function readBase64(text: string): Buffer {
  // Buffer.from would skip whatever is not base64.
  return Buffer.from(spelled(text, /^[\w+/\r\n-]*={0,2}$/, 'base64'), 'base64');
}

/** Reads text as a value of the named type. */
export function readTyped(type: string, text: string): TypedPrimitive {
  const read = READERS.get(type);
  if (!read) throw misuse(`"${type}" is not one of the types ${TYPE_NAMES.join(', ')}`);
  return read(text);
}

export function isJsonObject(json: unknown): json is Record<string, unknown> {
  return typeof json === 'object' && json !== null && !Array.isArray(json);
}

/** JSON.parse has already rounded such a number, so its digits are lost. */
function refuseRounded(json: unknown): void {
  if (typeof json === 'number' && Math.abs(json) > Number.MAX_SAFE_INTEGER) {
    throw misuse(`a number near ${json} is too large to read exactly; put it in quotes, as in {"long":"…"}`);
  }
}

export function valueFromJson(json: unknown, depth: number = 0): TypedPrimitive {
  if (depth > MAX_DEPTH) throw misuse(`maps and lists may nest at most ${MAX_DEPTH} deep`);
  refuseRounded(json);
  if (Array.isArray(json)) return json.map((item) => valueFromJson(item, depth + 1));
  if (!isJsonObject(json)) return json as TypedPrimitive;
  const [[type, value] = [], ...others] = Object.entries(json);
  if (others.length === 0 && type === 'map' && isJsonObject(value)) return mapFromJson(value, depth + 1);
  if (others.length > 0 || type === undefined || typeof value === 'object') {
    throw misuse('an object must name one type, as in {"long":7} or {"map":{…}}');
  }
  if (type !== 'double' && type !== 'float') refuseRounded(value);
  return readTyped(type, String(value));
}

export function mapFromJson(json: Record<string, unknown>, depth: number = 0): Map<string, TypedPrimitive> {
  return new Map(Object.entries(json).map(([name, value]) => [name, valueFromJson(value, depth)]));
}

export function valueToJson(value: TypedPrimitive): unknown {
  if (value instanceof JavaValue) return scalarToJson(value);
  if (value instanceof Uint8Array) return { bytes: Buffer.from(value).toString('base64') };
  if (value instanceof Map) return { map: mapToJson(value) };
  return Array.isArray(value) ? value.map(valueToJson) : value;
}

export function mapToJson(entries: Iterable<readonly [string, TypedPrimitive]>): Record<string, unknown> {
  return Object.fromEntries(Array.from(entries, ([name, value]) => [name, valueToJson(value)]));
}

function scalarToJson({ type, value }: JavaValue): unknown {
  if (Object.is(value, -0)) return { [type]: '-0' };
  if (typeof value !== 'number' || !Number.isFinite(value)) return { [type]: String(value) };
  const keepsItsType = Math.abs(value) <= Number.MAX_SAFE_INTEGER && inferJavaValue(value).type === type;
  return keepsItsType ? value : { [type]: value };
}
