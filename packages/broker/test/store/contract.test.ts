import fc from 'fast-check';
import { describe, expect, it, vi } from 'vitest';
import { scratchDirectory } from '../../../../test/support/vitest.ts';
import { Model } from './model.ts';
import { add, bodiesOf, contentsOf, declare, drop, journalBytes, journalFiles, open, remove } from './support.ts';

// No test here loses power, and waiting for the disk would take most of their time.
vi.mock('node:fs/promises', async (importOriginal) => {
  const fs = await importOriginal();
  const open = async (...args) =>
    Object.assign(await fs.open(...args), { sync: async () => {}, datasync: async () => {} });
  return { ...fs, open };
});

describe('a store', () => {
  it('gives back what was added', async () => {
    const store = await open(scratchDirectory());
    const fields = { priority: 9, expiresAt: 1_900_000_000_000, deliverAt: 1_800_000_000_000 };
    const large = 'x'.repeat(200_000);
    const added = await store.write([add('one', fields), add(''), add(large)]);
    expect(added).toMatchObject([{ id: 1, owners: ['q'], size: 3, ...fields }, { size: 0 }, { size: 200_000 }]);
    expect(bodiesOf(store)).toEqual(['one', '', large]);
    expect(store.bytes).toBe(200_003);
  });

  it('keeps a message until its last owner lets go', async () => {
    const store = await open(scratchDirectory());
    const [message] = await store.write([declare('b', 'record'), add('shared', { owners: ['a', 'b'] })]);
    await store.write([remove(message, 'a'), remove(message, 'a')]);
    expect([message.owners, store.bytes, store.declared.size]).toEqual([['b'], 6, 1]);
    await store.write([drop('b')]);
    expect(contentsOf(store)).toEqual({ bytes: 0, declared: {}, messages: [] });
    expect(() => store.read(message)).toThrow(/no longer in the store/);
  });

  it('settles writes in order, and finishes them before it closes', async () => {
    const store = await open(scratchDirectory());
    const settled = [];
    const writes = [[add('a')], [], [add('b'), add('c')]].map(async (changes) => {
      const added = await store.write(changes);
      settled.push(added.map(({ id }) => id));
    });
    await Promise.all([store.close(), ...writes]);
    expect(settled).toEqual([[1], [], [2, 3]]);
    await expect(store.write([add('late')])).rejects.toMatchObject({ code: 'CLOSED' });
  });

  it('remembers the highest sequence of the 4096 latest producers', async () => {
    const store = await open(scratchDirectory());
    const sent = (id, sequence) => add('', { producer: { id, sequence } });
    await store.write([sent('old', 1), sent('busy', 9)]);
    await store.write(Array.from({ length: 4094 }, (_, index) => sent(`p${index}`, 1)));
    await store.write([sent('busy', 3), sent('new', 0)]);
    expect(['old', 'busy', 'new'].map((id) => store.highestSequence(id))).toEqual([-1, 9, 0]);
  });
});

describe('the journal', () => {
  const OWNERS = ['a', 'b', 'é\ud800'];
  const owner = fc.constantFrom(...OWNERS);
  const step = fc.oneof(
    { weight: 4, arbitrary: fc.record({ owners: fc.subarray(OWNERS), size: fc.nat(300), sequence: fc.nat(999) }) },
    { weight: 8, arbitrary: fc.record({ pick: fc.nat() }) },
    fc.record({ declared: owner, text: fc.string() }),
    fc.record({ dropped: owner }),
  );
  const round = fc.record({ steps: fc.array(step, { maxLength: 5 }), reopen: fc.nat(7).map((roll) => roll === 0) });

  function changesFor(store, { owners, size, sequence, pick, declared, text, dropped }) {
    if (declared) return declare(declared, text);
    if (dropped) return drop(dropped);
    if (owners) {
      const producer = { id: `p${sequence % 3}`, sequence };
      return add(String(sequence).padEnd(size, '.'), { owners, producer, priority: size % 10, expiresAt: sequence });
    }
    const held = [...store.messages()];
    const message = held[pick % held.length];
    return message ? remove(message, message.owners[pick % message.owners.length]) : [];
  }

  it('holds what a model of it holds, through compactions and restarts', async () => {
    const stateOf = (store) => [contentsOf(store), ['p0', 'p1', 'p2'].map((id) => store.highestSequence(id))];
    const rounds = fc.array(round, { minLength: 40, maxLength: 80 });
    const property = fc.asyncProperty(rounds, fc.constantFrom(200, 1000), async (all, segmentBytes) => {
      const directory = scratchDirectory();
      const model = new Model();
      let journal = await open(directory, { segmentBytes });
      for (const { steps, reopen } of all) {
        for (const store of [model, journal]) await store.write(steps.flatMap((one) => changesFor(store, one)));
        if (reopen) {
          await journal.close();
          journal = await open(directory, { segmentBytes });
        }
        expect(stateOf(journal)).toEqual(stateOf(model));
      }
      await journal.close();
    });
    await fc.assert(property, { seed: 7, numRuns: 5, endOnFailure: true });
  });

  it('gives back space and keeps few files while old messages linger', async () => {
    const directory = scratchDirectory();
    const segmentBytes = 64 * 1024;
    const store = await open(directory, { segmentBytes });
    await store.write([add('first', { owners: [], producer: { id: 'early', sequence: 41 } })]);
    for (let round = 0; round < 100; round++) {
      const passing = Array.from({ length: 40 }, () => add('x'.repeat(1000)));
      const [, ...consumed] = await store.write([add(`lingers ${round}`), ...passing]);
      await store.write(consumed.map((message) => remove(message)));
    }
    await store.close();
    expect(journalBytes(directory)).toBeLessThan(3 * segmentBytes);
    expect(journalFiles(directory).length).toBeLessThan(6);
    const reopened = await open(directory);
    expect(bodiesOf(reopened)).toEqual(Array.from({ length: 100 }, (_, round) => `lingers ${round}`));
    expect(reopened.highestSequence('early')).toBe(41);
  });

  it('gives back the space of one queue that is mixed in with the backlog of another', async () => {
    const directory = scratchDirectory();
    const store = await open(directory, { segmentBytes: 16 * 1024 });
    const body = 'x'.repeat(1000);
    for (let round = 0; round < 100; round++) {
      await store.write([add(body, { owners: ['stuck'] }), add(body), add(body), add(body), add(body)]);
    }
    await store.write([drop('q')]);
    await store.close();
    expect(journalBytes(directory)).toBeLessThan(2 * 110_000 + 4 * 16 * 1024);
    expect(bodiesOf(await open(directory))).toEqual(Array(100).fill(body));
  });
});
