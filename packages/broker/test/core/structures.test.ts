import { covers } from '@steadywire/openwire';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { SequenceRanges } from '../../src/clients/producer-audit.ts';
import { parseConfig } from '../../src/config/index.ts';
import { PendingList } from '../../src/delivery/pending-list.ts';
import { Cluster } from '../../src/network/cluster.ts';
import { overlaps } from '../../src/routing/patterns.ts';
import { choosePolicies } from '../../src/routing/policies.ts';

const SEEDED = { seed: 11 };
const queue = (name) => ({ kind: 'queue', name });

it('keeps sequences as a set does', () => {
  const property = fc.property(fc.array(fc.tuple(fc.boolean(), fc.nat(12)), { maxLength: 60 }), (steps) => {
    const [sequences, model] = [new SequenceRanges(), new Set()];
    for (const [isAdded, sequence] of steps) {
      for (const set of [sequences, model]) set[isAdded ? 'add' : 'delete'](sequence);
      for (let each = 0; each <= 13; each++) expect(sequences.has(each)).toBe(model.has(each));
    }
  });
  fc.assert(property, SEEDED);
});

it('puts a message that a reader has passed over to it only once, through any number of compactions', () => {
  const [list, odd, rare] = [new PendingList(), {}, {}];
  const taken = [];
  let looks = 0;
  for (let number = 1; number <= 20_000; number++) {
    list.push({ number });
    const reference = list.take(odd, (each) => ++looks > 0 && each.number % 100 !== 0);
    if (reference) taken.push(reference.number);
    if (number % 1000 === 0) expect(list.take(rare, (each) => each.number % 1000 === 0)).toEqual({ number });
  }
  expect([taken.length, looks, list.size]).toEqual([19_800, 20_000, 180]);
  expect(list.take({}, () => true)).toEqual({ number: 100 });
});

it('compares patterns as their sets of names compare', () => {
  const words = ['a', 'b', 'c'];
  const extend = (names) => names.flatMap((name) => words.map((word) => `${name}.${word}`));
  const names = [words, extend(words), extend(extend(words)), extend(extend(extend(words)))].flat();
  const pattern = fc
    .tuple(fc.array(fc.constantFrom('a', 'b', '*'), { minLength: 1, maxLength: 3 }), fc.constantFrom('', '.>'))
    .map(([path, rest]) => path.join('.') + rest);
  const namesOf = (text) => {
    const expression = text.replaceAll('.', '\\.').replaceAll('*', '\\w').replace('\\.>', '(\\..*)?');
    return names.filter((name) => new RegExp(`^${expression}$`).test(name));
  };
  const property = fc.property(pattern, pattern, (first, second) => {
    const [wide, narrow] = [namesOf(first), namesOf(second)];
    expect(covers(queue(first), queue(second))).toBe(narrow.every((name) => wide.includes(name)));
    expect(overlaps(queue(first), queue(second))).toBe(narrow.some((name) => wide.includes(name)));
  });
  fc.assert(property, { ...SEEDED, numRuns: 500 });
});

it('gives a destination the policy that fits it most closely, in whatever order they are written', () => {
  const patterns = ['>', 'a.>', 'a.*', 'a.b', 'a.b.>'];
  const expected = { z: '>', 'a.x.y': 'a.>', 'a.x': 'a.*', 'a.b': 'a.b', 'a.b.c': 'a.b.>' };
  for (const order of [patterns, patterns.toReversed()]) {
    const policyFor = choosePolicies(parseConfig({ policies: order.map((destinations) => ({ destinations })) }));
    for (const [name, pattern] of Object.entries(expected)) {
      expect(policyFor(queue(name)).destinations).toEqual([`queue://${pattern}`]);
    }
  }
});

it.each([false, true])('spreads clients over a cluster that grows (told of leavers: %s)', (onRemove) => {
  const cluster = new Cluster();
  const listener = {
    updateClusterClients: true,
    rebalanceClusterClients: true,
    updateClusterClientsOnRemove: onRemove,
  };
  const told = [[], []];
  for (const lists of told) {
    const context = { info: { manageable: true, faultTolerant: true } };
    cluster.addClient({ context, once() {}, send: (control) => lists.push(control.connectedBrokers) }, listener, 'own');
  }
  cluster.join('far')();
  const afterwards = onRemove ? ['own'] : [];
  expect(told).toEqual([
    ['own', 'own,far', ...afterwards],
    ['own', 'far,own', ...afterwards],
  ]);
});
