import fc from 'fast-check';
import { expect, it } from 'vitest';
import { PendingResponses } from '../src/direct/pending-responses.ts';

it('matches responses in any order, each once, as a Map would, also where ids wrap', () => {
  const steps = fc.array(fc.oneof(fc.constantFrom('request', 'oneWay'), fc.integer({ min: -2, max: 12 })), {
    size: 'medium',
  });
  const property = fc.property(fc.constantFrom(0, -10, 2 ** 31 - 10), steps, (first, all) => {
    const [pending, model] = [new PendingResponses(), new Map()];
    let lastId = first;
    for (const step of all) {
      if (typeof step === 'number') {
        const id = (lastId - step) | 0;
        expect(pending.take(id)).toBe(model.get(id));
        model.delete(id);
        continue;
      }
      lastId = (lastId + 1) | 0;
      if (step === 'oneWay') continue;
      model.set(lastId, () => {});
      pending.add(lastId, model.get(lastId));
    }
    expect(pending.takeAll()).toEqual([...model.values()]);
    expect(pending.takeAll()).toEqual([]);
  });
  fc.assert(property, { seed: 20_270_102, numRuns: 300 });
});
