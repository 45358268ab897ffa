// Checks the options of calls that are not made for each message. Each schema's error says what it expects.
import * as z from 'zod/mini';
import { invalidArgument, unknownOption } from './checks.ts';
import { WAIT_RULES, type WaitOptions } from './wait.ts';

export type Shape<Options> = { readonly [Name in keyof Required<Options>]: z.ZodMiniType };

export const flag = (): z.ZodMiniType => z.boolean('true or false');
export const text = (): z.ZodMiniType => z.string('a string');
export const name = (expected: string): z.ZodMiniType => z.string(expected).check(z.minLength(1, expected));
export const object = (): z.ZodMiniType => z.object({}, 'an object');

export function integer(min: number, max: number): z.ZodMiniType {
  const expected = `an integer from ${min} to ${max}`;
  return z.int(expected).check(z.gte(min, expected), z.lte(max, expected));
}

/** Sends take these two as well, so their rules are the hand-made ones. */
export function waitShape(): Shape<WaitOptions> {
  const { timeout, signal } = WAIT_RULES;
  return { timeout: z.custom(timeout.test, timeout.expected), signal: z.custom(signal.test, signal.expected) };
}

/** Makes a check that refuses a misspelt option or a wrong value by name. The first option given builds its schema. */
export function optionsCheck<Options extends object>(shape: () => Shape<Options>): (options: Options) => void {
  let schema: z.ZodMiniObject<z.core.$ZodLooseShape, z.core.$strict> | undefined;
  return (options) => {
    if (typeof options !== 'object' || options === null) throw invalidArgument('Options must be an object');
    const given = Object.entries(options).filter(([, value]) => value !== undefined);
    if (given.length === 0) return;
    schema ??= z.partial(z.strictObject(shape() as z.core.$ZodLooseShape));
    const issue = schema.safeParse(Object.fromEntries(given)).error?.issues[0];
    if (issue?.code === 'unrecognized_keys') throw unknownOption(String(issue.keys[0]), schema.shape);
    // The value is not quoted, since it may be a secret.
    if (issue) throw invalidArgument(`Option "${String(issue.path[0])}" must be ${issue.message}`);
  };
}

export const checkWaitOptions = optionsCheck(waitShape);
