import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { History } from '../src/consuming/history.ts';

describe('the history of handled messages', () => {
  it('holds exactly what was added, in any order', () => {
    const entry = fc.tuple(fc.constantFrom('a', 'b'), fc.nat(40));
    const agreesWithSet = (entries) => {
      const [history, model] = [new History(), new Set(entries.map(String))];
      for (const [stream, sequence] of entries) history.add(stream, sequence);
      for (const stream of ['a', 'b', 'c']) {
        for (let sequence = -1; sequence <= 41; sequence++) {
          expect(history.has(stream, sequence)).toBe(model.has(`${stream},${sequence}`));
        }
      }
    };
    fc.assert(fc.property(fc.array(entry, { maxLength: 120, size: 'max' }), agreesWithSet), { seed: 1 });
  });

  it('keeps an unbroken run of any length', () => {
    const history = new History();
    for (let sequence = 1; sequence <= 1_000_000; sequence++) history.add('a', sequence);
    expect([0, 1, 1_000_000].map((sequence) => history.has('a', sequence))).toEqual([false, true, true]);
  });

  it('forgets the oldest ranges when there are too many, and never fills a gap', () => {
    const history = new History();
    for (let sequence = 0; sequence <= 600_000; sequence += 2) history.add('a', sequence);
    const known = [0, 1, 599_998, 599_999, 600_000].map((sequence) => history.has('a', sequence));
    expect(known).toEqual([false, false, true, false, true]);
  });

  it('forgets the producers that have been idle longest when there are too many', () => {
    const history = new History();
    for (let index = 0; index < 30_000; index++) for (const stream of ['busy', `p${index}`]) history.add(stream, index);
    expect([history.has('busy', 0), history.has('p0', 0), history.has('p29999', 29_999)]).toEqual([true, false, true]);
  });
});
