import * as z from 'zod/mini';

/** A place in a string that has options of its own. */
export type Level = 'socket' | 'failover' | 'fanout' | 'multicast' | 'dns' | 'vm' | 'peer' | 'client' | 'listener';

/** The value of an option, once read. */
export type OptionValue = string | number | boolean | readonly string[];

/** A kind of value: how to read it, and how errors and the docs describe it. */
export interface ValueType<T> {
  readonly expects: string;
  /** Gives undefined for text that is no such value. */
  readonly read: (text: string) => T | undefined;
}

/** An option's type, default and description. */
export interface Option<T = OptionValue, Default = T | undefined> {
  readonly type: ValueType<T>;
  readonly default: Default;
  readonly meaning: string;
}

/** The options of one level, by canonical name. */
export type OptionTable = Readonly<Record<string, Option>>;

/** A table's values with the defaults filled in. */
export type Effective<Table extends OptionTable> = { readonly [Name in keyof Table]: Table[Name]['default'] };

/** Those of a table's values that a string spells out. */
export type Written<Table extends OptionTable> = {
  readonly [Name in keyof Table]?: NonNullable<Table[Name]['default']>;
};

/** Declares an option that has a default. */
export function option<T>(type: ValueType<T>, fallback: NoInfer<T>, meaning: string): Option<T, T> {
  return { type, default: fallback, meaning };
}

/** Declares an option that is undefined unless written. */
export function optional<T>(type: ValueType<T>, meaning: string): Option<T> {
  return { type, default: undefined, meaning };
}

/** Declares a kind of value. Its schema is built on first use, which keeps importing the package cheap. */
function valueType<T>(expects: string, build: () => z.ZodMiniType<T>): ValueType<T> {
  let schema: z.ZodMiniType<T> | undefined;
  return {
    expects,
    read(text: string): T | undefined {
      schema ??= build();
      return schema.safeParse(text).data;
    },
  };
}

/** The bytes in a mebibyte. */
export const MIB = 1024 * 1024;

const INT32_MAX = 2 ** 31 - 1;

function numeric(
  pattern: RegExp,
  min: number,
  max: number,
  adjust: (value: number) => number = Number,
): () => z.ZodMiniType<number> {
  return () =>
    z.pipe(
      z.pipe(z.string().check(z.regex(pattern)), z.transform(Number)),
      z.pipe(
        z.number().check(z.gte(min), z.lte(max)),
        z.transform((value: number) => adjust(value)),
      ),
    );
}

const WHOLE = /^(-1|\d+)$/;

/** A whole number within bounds. */
export function integer(min: number, max: number = INT32_MAX): ValueType<number> {
  return valueType(`a whole number from ${min}${max === INT32_MAX ? '' : ` to ${max}`}`, numeric(WHOLE, min, max));
}

/** A time that fits a Node timer. */
export function millis(min: number): ValueType<number> {
  return valueType(`milliseconds from ${min} to ${INT32_MAX}`, numeric(WHOLE, min, INT32_MAX));
}

/** A time limit that 0 switches off. Java configurations also write -1 for that. */
export const timeLimit: ValueType<number> = valueType(
  `milliseconds up to ${INT32_MAX}, or 0 for none`,
  numeric(WHOLE, -1, INT32_MAX, (value: number): number => Math.max(value, 0)),
);

/** A size. Java's `Long.MAX_VALUE`, which stands for "no limit", becomes the largest exact number. */
export const bytes: ValueType<number> = valueType(
  'a number of bytes from 1',
  numeric(WHOLE, 1, 2 ** 63, (value: number): number => Math.min(value, Number.MAX_SAFE_INTEGER)),
);

/** A prefetch. ActiveMQ lowers larger values to its ceiling without complaint, so strings in use hold them. */
export const prefetch: ValueType<number> = valueType(
  'a whole number from 0 (32767 at most is used)',
  numeric(WHOLE, 0, INT32_MAX, (value: number): number => Math.min(value, 32_767)),
);

/** The factor by which a delay grows. */
export const multiplier: ValueType<number> = valueType('a number from 1', numeric(/^\d+(\.\d+)?$/, 1, INT32_MAX));

/** `true` or `false`, in any letter case. */
export const flag: ValueType<boolean> = valueType('true or false', () =>
  z.stringbool({ truthy: ['true'], falsy: ['false'] }),
);

/** Any text, even none. */
export const anyText: ValueType<string> = valueType('text', () => z.string());

/** Text that fits a pattern. */
export function matching(expects: string, pattern: RegExp): ValueType<string> {
  return valueType(expects, () => z.string().check(z.regex(pattern)));
}

/** Text that names something, and so cannot be empty. */
export const label: ValueType<string> = matching('text that is not empty', /./s);

/** A comma-separated list. `readItem` gives an item's canonical form, or undefined for a faulty one. */
export function listOf(expects: string, readItem: (item: string) => string | undefined): ValueType<readonly string[]> {
  const readItems = (text: string): unknown[] => text.split(',').map((item: string) => readItem(item.trim()));
  return valueType(`${expects}, separated by commas`, () =>
    z.pipe(z.pipe(z.string(), z.transform<string, unknown>(readItems)), z.array(z.string()) as z.ZodMiniType<string[]>),
  );
}
