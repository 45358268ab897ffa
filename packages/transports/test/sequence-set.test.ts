import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { SequenceSet } from '../src/fanout/sequence-set.ts';

describe('a sequence set', () => {
  it('holds exactly what was added, in any order', () => {
    const entry = fc.tuple(fc.constantFrom('a', 'b'), fc.nat(40));
    const agreesWithSet = (entries) => {
      const [set, model] = [new SequenceSet(), new Set(entries.map(String))];
      for (const [stream, sequence] of entries) set.add(stream, sequence);
      for (const stream of ['a', 'b', 'c']) {
        for (let sequence = -1; sequence <= 41; sequence++) {
          expect(set.has(stream, sequence)).toBe(model.has(`${stream},${sequence}`));
        }
      }
    };
    fc.assert(fc.property(fc.array(entry, { maxLength: 120, size: 'max' }), agreesWithSet), { seed: 1 });
  });

  it('keeps an unbroken run of any length', () => {
    const set = new SequenceSet();
    for (let sequence = 1; sequence <= 1_000_000; sequence++) set.add('a', sequence);
    expect([0, 1, 1_000_000].map((sequence) => set.has('a', sequence))).toEqual([false, true, true]);
  });

  it('forgets the oldest ranges when there are too many, and never fills a gap', () => {
    const set = new SequenceSet();
    for (let sequence = 0; sequence <= 600_000; sequence += 2) set.add('a', sequence);
    const known = [0, 1, 599_998, 599_999, 600_000].map((sequence) => set.has('a', sequence));
    expect(known).toEqual([false, false, true, false, true]);
  });

  it('forgets the producers that have been idle longest when there are too many', () => {
    const set = new SequenceSet();
    for (let index = 0; index < 30_000; index++) for (const stream of ['busy', `p${index}`]) set.add(stream, index);
    expect([set.has('busy', 0), set.has('p0', 0), set.has('p29999', 29_999)]).toEqual([true, false, true]);
  });
});
