// Checks the options of calls that are made for each message, which zod would slow down. The others are in schemas.ts.
import { printable, SteadywireError } from '@steadywire/errors';

export interface Rule {
  readonly expected: string;
  test(value: unknown): boolean;
}

export type Rules<Options> = { readonly [Name in keyof Required<Options>]: Rule };

export function invalidArgument(message: string, cause?: unknown): SteadywireError {
  return new SteadywireError('INVALID_ARGUMENT', message, cause === undefined ? undefined : { cause });
}

export function unknownOption(name: string, known: object): SteadywireError {
  return invalidArgument(`Unknown option "${printable(name)}". The options here are ${Object.keys(known).join(', ')}`);
}

export function integer(min: number, max: number): Rule {
  return {
    expected: `an integer from ${min} to ${max}`,
    test: (value) => Number.isInteger(value) && (value as number) >= min && (value as number) <= max,
  };
}

const ofType = (type: string, expected: string): Rule => ({ expected, test: (value) => typeof value === type });
export const flag: Rule = ofType('boolean', 'true or false');
export const text: Rule = ofType('string', 'a string');
export const object: Rule = { expected: 'an object', test: (value) => typeof value === 'object' && value !== null };

export const MAX_INT32 = 2 ** 31 - 1;

/** As long as a Node timer can wait. */
export const duration: Rule = {
  expected: `milliseconds from 0 to ${MAX_INT32}`,
  test: (value) => typeof value === 'number' && value >= 0 && value <= MAX_INT32,
};

/** Refuses a misspelt option or a wrong value by name. The value is not quoted, since it may be a secret. */
export function checkOptions<Options extends object>(options: Options, rules: Rules<Options>): void {
  if (!object.test(options)) throw invalidArgument('Options must be an object');
  for (const name in options) {
    if (options[name] === undefined) continue;
    if (!Object.hasOwn(rules, name)) throw unknownOption(name, rules);
    if (!rules[name].test(options[name])) throw invalidArgument(`Option "${name}" must be ${rules[name].expected}`);
  }
}
