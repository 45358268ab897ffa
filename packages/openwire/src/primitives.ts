// Properties, map bodies and stream bodies are made of tagged values: one byte that names the type, then the value.
// A map is a 32-bit count and as many keys and values; a list is a count and values.
import { SteadywireError } from '@steadywire/errors';
import { inferJavaValue, type JavaType, JavaValue } from './java-value.ts';
import { encodeModifiedUtf8, encodeStandardUtf8 } from './modified-utf8.ts';
import { MAX_DEPTH, malformed, Reader } from './reader.ts';
import { SCALARS } from './scalars.ts';
import { checkShortText, Writer } from './writer.ts';

/** A value as it is read. A Java long is a number where that is exact, and a bigint beyond 2^53. */
export type Primitive = null | boolean | number | bigint | string | Uint8Array | Primitive[] | Map<string, Primitive>;

/** A value that may name its Java type. */
export type TypedPrimitive =
  | null
  | boolean
  | number
  | bigint
  | string
  | Uint8Array
  | JavaValue
  | readonly TypedPrimitive[]
  | ReadonlyMap<string, TypedPrimitive>;

const Tag = { null: 0, boolean: 1, string: 9, bytes: 10, map: 11, list: 12, bigString: 13 } as const;
const SCALAR_TAGS: Record<JavaType, number> = { byte: 2, char: 3, short: 4, int: 5, long: 6, double: 7, float: 8 };
const SCALAR_TYPES = new Map(Object.entries(SCALAR_TAGS).map(([type, tag]) => [tag, type as JavaType]));

/** From this many characters, Java gives a string a 32-bit length. */
const BIG_STRING_LENGTH = 8191;

/** Reads a map. With `typed`, numbers and chars come as `JavaValue`s, so that they can be written back unchanged. */
export function decodeMap(bytes: Buffer | null): Map<string, Primitive>;
export function decodeMap(bytes: Buffer | null, typed: boolean): Map<string, TypedPrimitive>;
export function decodeMap(bytes: Buffer | null, typed: boolean = false): Map<string, TypedPrimitive> {
  return (bytes?.length ? readMap(new Reader(bytes), typed) : null) ?? new Map();
}

/** Reads values that stand back to back. */
export function decodeStream(bytes: Buffer, typed: boolean): TypedPrimitive[] {
  const reader = new Reader(bytes);
  const values: TypedPrimitive[] = [];
  while (reader.remaining > 0) values.push(readValue(reader, typed));
  return values;
}

/** Writes a map, leaving out entries whose value is undefined. */
export function encodeMap(entries: Iterable<readonly [string, TypedPrimitive | undefined]>): Buffer {
  const writer = new Writer();
  writeMap(writer, entries, 0);
  return writer.written;
}

export function encodeStream(values: Iterable<TypedPrimitive>): Buffer {
  const writer = new Writer();
  for (const value of values) writeValue(writer, value, 1, encodeModifiedUtf8);
  return writer.written;
}

function readMap(reader: Reader, typed: boolean): Map<string, TypedPrimitive> | null {
  const count = reader.int32();
  if (count === -1) return null;
  const map = new Map<string, TypedPrimitive>();
  for (let left = reader.count(count); left > 0; left--) map.set(reader.shortText(), readValue(reader, typed));
  return map;
}

function readValue(reader: Reader, typed: boolean): TypedPrimitive {
  const tag = reader.uint8();
  switch (tag) {
    case Tag.null:
      return null;
    case Tag.boolean:
      return reader.boolean();
    case Tag.string:
      return reader.shortText();
    case Tag.bigString:
      return reader.text(reader.int32());
    case Tag.bytes:
      return reader.bytes(reader.int32());
    case Tag.map:
    case Tag.list: {
      reader.descend();
      const nested = tag === Tag.map ? readMap(reader, typed) : readList(reader, typed);
      reader.ascend();
      return nested;
    }
  }
  const type = SCALAR_TYPES.get(tag);
  if (!type) throw malformed(`unknown value tag ${tag}`);
  const value = SCALARS[type].read(reader);
  return typed ? new JavaValue(type, value) : value;
}

function readList(reader: Reader, typed: boolean): TypedPrimitive[] {
  return Array.from({ length: reader.count(reader.int32()) }, () => readValue(reader, typed));
}

function writeMap(
  writer: Writer,
  entries: Iterable<readonly [string, TypedPrimitive | undefined]>,
  depth: number,
): void {
  // Java reads the string values of a top-level map as standard UTF-8, and all other strings as modified.
  const encodeText = depth === 0 ? encodeStandardUtf8 : encodeModifiedUtf8;
  const countAt = writer.claim(4);
  let count = 0;
  for (const [key, value] of entries) {
    if (value === undefined) continue;
    if (typeof key !== 'string') throw invalid(`Map keys must be strings, but one is of type ${typeof key}`);
    checkShortText(key, 'A key');
    writer.shortText(key);
    writeValue(writer, value, depth + 1, encodeText);
    count++;
  }
  writer.buffer.writeInt32BE(count, countAt);
}

function writeValue(writer: Writer, value: TypedPrimitive, depth: number, encodeText: (text: string) => Buffer): void {
  if (depth > MAX_DEPTH) throw invalid(`Maps and lists may nest at most ${MAX_DEPTH} deep`);
  if (typeof value === 'string' && value.length < BIG_STRING_LENGTH) {
    writer.int8(Tag.string);
    writer.shortText(value, encodeText);
  } else if (typeof value === 'string') {
    writeBlock(writer, Tag.bigString, encodeText(value));
  } else if (typeof value === 'number' || typeof value === 'bigint') {
    writeScalar(writer, inferJavaValue(value));
  } else if (typeof value === 'boolean') {
    writer.int8(Tag.boolean);
    writer.boolean(value);
  } else if (value === null) {
    writer.int8(Tag.null);
  } else if (value instanceof JavaValue) {
    writeScalar(writer, value);
  } else if (value instanceof Uint8Array) {
    writeBlock(writer, Tag.bytes, value);
  } else if (value instanceof Map) {
    writer.int8(Tag.map);
    writeMap(writer, value, depth);
  } else if (Array.isArray(value)) {
    writer.int8(Tag.list);
    writer.int32(value.length);
    for (const item of value) writeValue(writer, item, depth + 1, encodeModifiedUtf8);
  } else {
    const type = Object.prototype.toString.call(value).slice('[object '.length, -1);
    throw invalid(
      `A value of type ${type} has no JMS form: use a string, number, bigint, boolean, bytes, array or Map`,
    );
  }
}

function writeScalar(writer: Writer, { type, value }: JavaValue): void {
  writer.int8(SCALAR_TAGS[type]);
  SCALARS[type].write(writer, value);
}

function writeBlock(writer: Writer, tag: number, bytes: Uint8Array): void {
  writer.int8(tag);
  writer.int32(bytes.length);
  writer.bytes(bytes);
}

function invalid(message: string): SteadywireError {
  return new SteadywireError('INVALID_ARGUMENT', message);
}
