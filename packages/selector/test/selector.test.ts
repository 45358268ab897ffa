import { java } from '@steadywire/openwire';
import { describe, expect, it } from 'vitest';
import { compileSelector } from '../src/index.ts';

const selects = (text, properties = {}) => compileSelector(text)((name) => properties[name]);

describe('a selector', () => {
  it.each([
    ["colour = 'red' AND weight > 2.5", { colour: 'red', weight: 3 }, true],
    ["colour = 'red' AND weight > 2.5", { colour: 'red', weight: '3' }, false],
    ['NOT (weight > 2)', {}, false],
    ['weight > 2 OR urgent', { urgent: true }, true],
    ["name NOT IN ('a', 'it''s')", { name: "it's" }, false],
    ["name NOT IN ('a')", {}, false],
    ['n BETWEEN 1 AND 3 AND n NOT BETWEEN 2 AND 2', { n: 3 }, true],
    ["code LIKE '1_%!%' ESCAPE '!'", { code: '1\n34%' }, true],
    ["code LIKE 'a.*'", { code: 'abc' }, false],
    ["code LIKE '%ab%ab'", { code: 'ab' }, false],
    ['gone IS NULL AND here IS NOT NULL', { here: false }, true],
    ['7 / 2 = 3.5 AND 1 + 2 * 3 = 7', {}, true],
    ['n + 1 < 0', { n: 2 ** 31 - 1 }, true],
    ['n + 1 < 0', { n: java.long(2 ** 31 - 1) }, false],
    ['n = 9007199254740993', { n: 9007199254740992n }, false],
    ['n = 0.1', { n: java.float(0.1) }, false],
    ['NOT (n * 2 = 4)', { n: 'text' }, false],
    ['NOT (bytes > 1)', { bytes: Buffer.alloc(1) }, false],
    ['a = 1 /* one */ -- and no more\n', { a: 1 }, true],
    [' ', {}, true],
  ])('%j on %o gives %s', (text, properties, expected) => {
    expect(selects(text, properties)).toBe(expected);
  });

  it.each([
    ['a = "x"', /character 5: strings take single quotes/],
    ['a != 1', /write <>/],
    ["a = 'x", /not closed/],
    ['a = NULL', /write IS NULL/],
    ['a = 1 AND', /character 10: expected a value, found the end/],
    ['a + 1', /expected a condition/],
    ['a IN (1)', /expected a string/],
    ['a = 9223372036854775808', /too large/],
    ["REGEX('a', b)", /functions are not supported/],
    ["XPATH '/a'", /XPATH is not supported/],
    ['process.exit(1)', /unexpected "\."/],
    ['a \u001b', /unexpected "\\u001b"/],
  ])('%j is refused', (text, message) => {
    expect(() => compileSelector(text)).toThrow(
      expect.objectContaining({ code: 'INVALID_SELECTOR', message: expect.stringMatching(message) }),
    );
  });

  it.each([
    ['length', `a = '${'x'.repeat(70_000)}'`, /over 65535 characters/],
    ['parentheses', `${'('.repeat(30_000)}a${')'.repeat(30_000)}`, /nested more than 200/],
    ['signs', `${'-'.repeat(60_000)}1 = a`, /nested more than 200/],
    ['sums', `a = ${'1+'.repeat(30_000)}1`, /nested more than 200/],
    ['comparisons', `${'a='.repeat(30_000)}a`, /nested more than 200/],
    ['pattern length', `a LIKE '${'_'.repeat(2000)}'`, /over 1024 characters/],
  ])('has a limit on %s', (_, text, message) => {
    expect(() => compileSelector(text)).toThrow(message);
  });

  it('may list thousands of alternatives', () => {
    const text = Array.from({ length: 5000 }, (_, index) => `n=${index}`).join(' OR ');
    expect([selects(text, { n: 4999 }), selects(text, { n: 5000 })]).toEqual([true, false]);
  });

  it('does not backtrack over the wildcards of a pattern', () => {
    const text = `s LIKE '${'%a_'.repeat(300)}%b'`;
    expect([selects(text, { s: 'a'.repeat(100_000) }), selects(text, { s: `${'a'.repeat(600)}b` })]).toEqual([
      false,
      true,
    ]);
  });

  it('evaluates the subject of nested ranges once', () => {
    let text = 'n';
    for (let level = 0; level < 50; level++) text = `-(${text} BETWEEN 1 AND 2)`;
    let lookups = 0;
    compileSelector(`${text} IS NULL`)(() => ++lookups);
    expect(lookups).toBe(1);
  });
});
