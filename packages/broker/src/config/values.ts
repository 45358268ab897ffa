import * as z from 'zod/mini';
import english from 'zod/v4/locales/en.js';

// zod/mini has no messages of its own. The full zod has, but would slow the start of every client.
z.config(english());

// Three digits after a point could be thousands, so they are not taken for a fraction.
const SIZE = /^(\d+(?:\.\d{1,2})?)\s*(?:b|([kmgt])(?:i?b)?)?$/i;
const DESTINATION = /^(?:(queue|topic|temp-queue|temp-topic):\/\/|\/(queue|topic)\/)?(.*)$/s;

/** The most that Java's `int`, and Node's timers, can hold. */
export const MAX_INT32 = 2 ** 31 - 1;

// XML attributes and ${…} placeholders are always text, so numbers and booleans may be written as text everywhere.
function fromText<T>(read: (text: string) => unknown, schema: z.ZodMiniType<T, unknown>) {
  const convert = (value: T | string): unknown => (typeof value === 'string' ? read(value.trim()) : value);
  return z.pipe(z.transform(convert), schema);
}

function readSize(text: string): number | string {
  const [, amount, unit = ' '] = SIZE.exec(text) ?? [];
  if (amount === undefined) return text;
  return Math.floor(Number(amount) * 1024 ** ' kmgt'.indexOf(unit.toLowerCase()));
}

/** Text that is not empty. */
export const text = z.string().check(z.minLength(1));

/** A boolean, or one of the words that Spring takes for one. */
export const flag = fromText((written) => {
  if (/^(true|yes|on|1)$/i.test(written)) return true;
  return /^(false|no|off|0)$/i.test(written) ? false : written;
}, z.boolean('expected true or false'));

/** One of some words, in any case. */
export function word<const T extends readonly string[]>(words: T) {
  return fromText((written) => written.toLowerCase(), z.enum(words));
}

/** A whole number within bounds. */
export function integer(min: number, max: number = Number.MAX_SAFE_INTEGER) {
  const schema = z.int('expected a whole number').check(z.gte(min), z.lte(max));
  return fromText((digits) => (/^[+-]?\d+$/.test(digits) ? Number(digits) : digits), schema);
}

/** A number of bytes, or a size such as "64 mb". Units are powers of 1024, as in ActiveMQ. */
export const size = fromText(readSize, z.int('expected a size, such as 1048576 or "64 mb"').check(z.gte(0)));

const oneOrMany = z.union([z.string(), z.readonly(z.array(z.string()))], 'expected text or a list of texts');

function splitAtCommas(list: string): string[] {
  return list
    .split(',')
    .map((item) => item.trim())
    .filter((item) => item !== '');
}

/** A list of names, or one text with commas between them. */
export const names = z.pipe(
  oneOrMany,
  z.transform((value) => [value].flat().flatMap(splitAtCommas)),
);

/** Destinations or patterns, each brought into the form `queue://name`. A composite becomes its members. */
export const destinations = z.pipe(
  oneOrMany,
  z.transform((value, context) =>
    [value].flat().flatMap((composite) => {
      const [, scheme, folder, members = ''] = DESTINATION.exec(composite.trim()) ?? [];
      const list = splitAtCommas(members).map((member) => {
        const [, ownScheme, ownFolder, name] = DESTINATION.exec(member) ?? [];
        return { kind: ownScheme ?? ownFolder ?? scheme ?? folder ?? 'queue', name };
      });
      if (list.length === 0 || list.some(({ name }) => !name || name.includes('://'))) {
        context.issues.push({
          code: 'custom',
          input: composite,
          message: `"${composite}" is no destination; expected a name, queue://name or topic://name`,
        });
      }
      return list.map(({ kind, name }) => `${kind}://${name}`);
    }),
  ),
);
