import { fileURLToPath } from 'node:url';
import { JavaValue, java } from '@steadywire/openwire';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { compileJava, describeWithActiveMq, owned, runJava } from '../../../test/support/vitest.ts';
import { compileSelector } from '../src/index.ts';

const SEED = 7;
const NAMES = ['a', 'b', 'c', 'd'];
const TEXTS = ['', 'x', 'xy', 'xyx', 'X', '1', 'x1', 'x%', 'x_y', '!x', "it's", 'x\ny', '.', 'é', '😀', 'x😀'];
const REALS = [0, -0, 1, 2, 0.5, 0.1, -1.5, 1e7, 1e-4, 16_777_216, Number.NaN, Number.POSITIVE_INFINITY];
const VALUES = [
  ...[0, 1, -128].map(java.byte),
  ...[0, 1, 2].map(java.short),
  ...[0, 1, 2, -1, 8, 16_777_217, 2 ** 31 - 1, -(2 ** 31)].map(java.int),
  ...[0, 1, 2 ** 31, 2n ** 53n + 1n, 2n ** 63n - 1n, -(2n ** 63n)].map(java.long),
  ...REALS.map(java.float),
  ...REALS.map(java.double),
  ...['x', '1'].map(java.char),
  ...TEXTS,
  true,
  false,
];
const NUMBERS = `0 1 2 8 1L 010 0x10 0XfF 16777217 2147483647 2147483648 9007199254740993 9223372036854775807
  -9223372036854775808 0.0 1. .5 0.1 1.5 1E7 1e-4`.split(/\s+/);

const quote = (text) => `'${text.replaceAll("'", "''")}'`;
const oneOf = (...words) => fc.constantFrom(...words);
const phrase = (...parts) =>
  fc.tuple(...parts.map((part) => (typeof part === 'string' ? fc.constant(part) : part))).map((all) => all.join(' '));
const name = oneOf(...NAMES);
const string = oneOf(...TEXTS).map(quote);
const pattern = fc.string({ unit: oneOf('%', '%', '_', 'x', 'y', '!', '.', '😀'), maxLength: 4 }).map(quote);
const maybeNot = oneOf('', 'NOT', 'not');

const { condition } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 2 },
    { arbitrary: fc.oneof(name, name, oneOf(...NUMBERS)), weight: 8 },
    string,
    phrase(oneOf('-', '+'), tie('value')),
    { arbitrary: phrase(tie('value'), oneOf('+', '-', '*', '/', '%'), tie('value')), weight: 3 },
    phrase('(', tie('value'), ')'),
  ),
  test: fc.oneof(
    { arbitrary: phrase(tie('value'), oneOf('=', '<>', '<', '<=', '>', '>='), tie('value')), weight: 5 },
    phrase(tie('value'), maybeNot, 'BETWEEN', tie('value'), 'AND', tie('value')),
    phrase(name, maybeNot, 'LIKE', pattern, oneOf('', "ESCAPE '!'", "escape '%'", "ESCAPE '_'")),
    phrase(name, maybeNot, 'IN (', string, ',', string, ')'),
    phrase(tie('value'), 'IS', maybeNot, 'NULL'),
    oneOf(...NAMES, 'TRUE', 'false', 'NULL', 'NOT a', 'a = TRUE'),
  ),
  condition: fc.oneof(
    { maxDepth: 3 },
    { arbitrary: tie('test'), weight: 2 },
    phrase('NOT (', tie('condition'), ')'),
    phrase(tie('condition'), oneOf('AND', 'OR'), tie('condition')),
    phrase('(', tie('condition'), ')', oneOf('IS NULL', '= FALSE', 'AND b', 'or c')),
  ),
}));

// Mostly invalid, to compare what the two parsers refuse.
const WORDS = `a b 1 08 0L 1.5f 1e 'x' '' ' ( ) , = <> != < + - -- * / /* */ NOT AND OR IS NULL TRUE LIKE BETWEEN ESCAPE`;
const jumble = fc
  .array(fc.tuple(oneOf(...WORDS.split(' ')), oneOf(' ', ' ', '', '\n')), { minLength: 1, maxLength: 4 })
  .map((words) => words.flat().join(''));

const PAIRS = ['=', '<>', '<', '>='].flatMap((operator) => [`a ${operator} b`, `NOT (a ${operator} b)`]);
const SUMS = ['+', '-', '*', '/', '%'].flatMap((operator) => [`a ${operator} b > 1`, `a ${operator} b = a`]);
const JOINS = ['1', '1.0', '0.1', '-0.0', '1.0E7', '1.0E-4', '1.6777216E7', 'NaN', 'Infinity', 'true', 'x'].map(
  (text) => `'' + a = '${text}'`,
);

const base64 = (text) => Buffer.from(text).toString('base64');

function describeProperty([key, property]) {
  const { type, value } = property instanceof JavaValue ? property : { type: typeof property, value: property };
  return `${key}:${type}:${base64(Object.is(value, -0) ? '-0' : String(value))}`;
}

function ourVerdicts(text, messages) {
  try {
    const selector = compileSelector(text);
    return messages.map((message) => Number(selector((key) => message[key]))).join('');
  } catch (error) {
    if (error.code === 'INVALID_SELECTOR') return 'invalid';
    throw error;
  }
}

/** Expects the same verdicts from both evaluators, and returns them. */
async function compare(selectors, messages) {
  const input = [
    ...messages.map((message) => ['message', ...Object.entries(message).map(describeProperty)].join(' ')),
    ...selectors.map((text) => `selector ${base64(text)}`),
  ].join('\n');
  const classes = compileJava(fileURLToPath(new URL('Judge.java', import.meta.url)));
  const judge = owned(runJava('Judge', [], { classes, input }));
  const { lines, stderr } = await judge.exited;
  expect(lines, stderr).toHaveLength(selectors.length);
  const differences = selectors.flatMap((text, index) => {
    const [ours, theirs] = [ourVerdicts(text, messages), lines[index]];
    const at = [...ours].findIndex((verdict, position) => verdict !== theirs[position]);
    return ours === theirs ? [] : [{ text, message: messages[at], ours: ours[at], theirs: theirs[at] }];
  });
  expect(differences.slice(0, 5)).toEqual([]);
  return lines;
}

describeWithActiveMq("selectors beside ActiveMQ's evaluator", () => {
  it('agree on generated expressions and messages', async () => {
    const properties = fc.dictionary(name, oneOf(...VALUES), { minKeys: 3 });
    const messages = [{}, ...fc.sample(properties, { seed: SEED, numRuns: 60 })];
    const selectors = [
      ...fc.sample(condition, { seed: SEED, numRuns: 6000 }),
      ...fc.sample(fc.oneof(jumble, phrase('a', jumble), phrase('a = 1', jumble)), { seed: SEED, numRuns: 4000 }),
    ].filter((text) => !/\b[ab]\s*\(/.test(text));
    const verdicts = await compare(selectors, messages);
    expect(verdicts.filter((line) => line.includes('0') && line.includes('1')).length).toBeGreaterThan(2000);
    expect(verdicts.filter((line) => line === 'invalid').length).toBeGreaterThan(2000);
  });

  it('agree on every pair of types', async () => {
    const operands = VALUES.map((value) => [value]).concat([[]]);
    const messages = operands.flatMap((left) =>
      operands.map((right) => Object.fromEntries([...left.map((a) => ['a', a]), ...right.map((b) => ['b', b])])),
    );
    await compare([...PAIRS, ...SUMS, ...JOINS, '-a = b', 'NOT (-a < 0)'], messages);
  });
});
