import { join } from 'node:path';
import { expect, it } from 'vitest';
import { eventually, owned, scratchDirectory, subscribe, until } from '../support/vitest.ts';
import { connectorsXml, createNode, QUICKLY, toEach } from './nodes.ts';
import { clientOf, describePairings, untilConsumers } from './support.ts';

const login = { username: 'app', password: 'app-secret' };
const users = [login, { username: 'bridge', password: 'bridge-secret' }];
const connector = {
  userName: 'bridge',
  password: 'bridge-secret',
  dynamicallyIncludedDestinations: ['queue://orders.>'],
  staticallyIncludedDestinations: ['topic://prices'],
};

/** Keeps some sends pending until it is stopped, and then tells which were confirmed. */
function produce(client, queue) {
  const confirmed = [];
  let [next, isStopped] = [0, false];
  const lanes = Array.from({ length: 8 }, async () => {
    while (!isStopped) {
      const body = String(next++);
      await client.send(queue, body);
      confirmed.push(body);
    }
  });
  const stop = async () => {
    isStopped = true;
    await Promise.all(lanes);
  };
  return { confirmed, stop, [Symbol.asyncDispose]: () => stop().catch(() => {}) };
}

describePairings('a shared-store trio, and two more', (kindOfTrio, kindOfOthers) => {
  it('loses no confirmed message when the master is killed under traffic', async () => {
    const store = { name: 'trio', dataDir: join(scratchDirectory(), 'data'), users };
    const trio = await Promise.all([1, 2, 3].map(() => owned(createNode(kindOfTrio, store))));
    const [x, y] = await Promise.all(['x', 'y'].map((name) => owned(createNode(kindOfOthers, { name, users }))));
    const toTrio = { ...connector, name: 'trio', uri: `masterslave:(${trio.map(({ uri }) => uri).join()})?${QUICKLY}` };
    const outwards = { xml: connectorsXml({ ...connector, uri: toEach(x, y) }) };
    const [master, ...slaves] = trio;
    await master.start(outwards);
    await Promise.all([
      ...slaves.map((slave) => slave.start(outwards)),
      x.start({ xml: connectorsXml(toTrio, { ...connector, uri: toEach(y) }) }),
      y.start({ xml: connectorsXml(toTrio, { ...connector, uri: toEach(x) }) }),
    ]);

    const [onTrio, onX, onY] = await Promise.all([trio, x, y].map((brokers) => clientOf(brokers, login)));
    const [outOnX, outOnY] = [await subscribe(onX, 'orders.out'), await subscribe(onY, 'orders.out')];
    const inOnTrio = await subscribe(onTrio, 'orders.in');
    const [outward, inward] = [owned(produce(onTrio, 'orders.out')), owned(produce(onX, 'orders.in'))];
    const untilEachHasMore = async () => {
      const goals = [outOnX, outOnY, inOnTrio].map(({ bodies }) => ({ bodies, goal: bodies.length + 100 }));
      await until(() => goals.every(({ bodies, goal }) => bodies.length >= goal));
    };
    await untilEachHasMore();
    await master.kill();
    await until(() => slaves.some(({ uri }) => uri === onTrio.status.uri));
    await untilEachHasMore();
    await Promise.all([outward.stop(), inward.stop()]);

    const missing = ({ confirmed }, ...consumers) => {
      const arrived = new Set(consumers.flatMap(({ bodies }) => bodies));
      return confirmed.filter((body) => !arrived.has(body));
    };
    await eventually(() => missing(outward, outOnX, outOnY)).toEqual([]);
    await eventually(() => missing(inward, inOnTrio)).toEqual([]);

    const prices = await Promise.all([onTrio, onX, onY].map((client) => subscribe(client, 'topic://prices')));
    for (const [body, client] of Object.entries({ trio: onTrio, y: onY })) {
      await untilConsumers(client, 'topic://prices', 3);
      await client.send('topic://prices', body);
      await until(() => prices.every(({ bodies }) => bodies.includes(body)));
    }
    expect(prices.map(({ bodies }) => bodies)).toEqual(Array(3).fill(['trio', 'y']));
  });
});
