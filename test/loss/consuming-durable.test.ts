import { deferred } from '@steadywire/transports';
import { expect, it } from 'vitest';
import { expectErrors, open, openThroughProxy, record, take } from '../client/helpers.ts';
import {
  collect,
  describeWithPostgres,
  numbers,
  shared,
  startConfiguration,
  uniqueName,
  until,
} from '../support/vitest.ts';
import { later } from './consuming-helpers.ts';

const HOUR = 3_600_000;
const durable = 'kept';

describeWithPostgres('a durable subscription on the JDBC store', () => {
  const deployment = shared(() => startConfiguration('jdbc'));
  const subscriber = (clientId = uniqueName()) => open(deployment.brokers[0], '', { clientId });

  /** What the subscription still holds. */
  async function backlog(mq, topic) {
    const seen = await collect(mq, topic, { durable });
    await mq.send(topic, 'end');
    await until(() => seen.includes('end'));
    return seen.slice(0, -1);
  }

  /** Leaves the first of two messages unfinished, and lets `finish` deal with the second. */
  const withStream = (finish) => async (clientId, topic) => {
    const { mq, proxy } = await openThroughProxy(deployment.brokers[0], '', { clientId });
    const dispatches = record(proxy, 'MessageDispatch');
    const stream = mq.messages(topic, { durable, prefetch: 10, redelivery: { maximumRedeliveries: 0 } });
    await mq.send(topic, 'first');
    await take(stream, 1);
    await mq.send(topic, 'second', { ttl: HOUR });
    await until(() => dispatches.length === 2);
    await mq.send(uniqueName(), 'confirmed after the dispatches');
    await finish(stream, mq);
    await mq.close({ timeout: 1000 });
  };

  const overtakers = {
    acknowledged: withStream(async (stream) => (await stream.next()).value.ack()),
    deadLettered: withStream(async (stream) => (await stream.next()).value.nack()),
    transacted: withStream((stream, mq) => mq.transaction(async (tx) => tx.ack((await stream.next()).value))),
    expired: withStream((stream, mq) => {
      void later(2 * HOUR, () => stream.next());
      expect(mq.status.counters.expired).toBe(1);
    }),
    async handled(clientId, topic) {
      const mq = await subscriber(clientId);
      expectErrors(mq);
      const handler = (message) => (message.text() === 'first' ? Promise.reject(new Error('not now')) : undefined);
      await mq.consume(topic, handler, { durable, concurrency: 2, redelivery: { initialRedeliveryDelay: HOUR } });
      await mq.sendAll(topic, ['first', 1, 2, 3, 4]);
      await until(() => mq.status.counters.acknowledged === 4);
      await mq.close();
    },
  };

  // One test, since each restart takes seconds.
  it('keeps an unfinished message over a restart, however a later one ends', { timeout: 120_000 }, async () => {
    const names = Object.keys(overtakers);
    for (const name of names) await overtakers[name](name, `topic://${name}`);
    await deployment.brokers[0].restart();
    await deployment.brokers[0].serving();
    const firsts = {};
    for (const name of names) [firsts[name]] = await backlog(await subscriber(name), `topic://${name}`);
    expect(firsts).toEqual(Object.fromEntries(names.map((name) => [name, 'first'])));
  });

  it.each([
    { prefetch: 3, ack: 'auto' },
    { prefetch: 3, ack: 'transacted' },
    { prefetch: 0, ack: 'auto' },
  ])('goes on far past a stuck message, and in the end acknowledges all: %o', async (options) => {
    const [clientId, topic, stuck] = [uniqueName(), `topic://${uniqueName()}`, deferred()];
    const mq = await subscriber(clientId);
    const handler = (message) => (message.json() === 0 ? stuck.promise : undefined);
    await mq.consume(topic, handler, { ...options, durable, concurrency: 2 });
    await mq.sendAll(topic, numbers(30));
    await until(() => mq.status.counters.acknowledged === 29);
    stuck.resolve();
    await mq.close();
    expect(await backlog(await subscriber(clientId), topic)).toEqual([]);
  });

  it("does not deliver to the client's next consumer what was handled behind an unfinished message", async () => {
    const [mq, topic] = [await subscriber(), `topic://${uniqueName()}`];
    const stream = mq.messages(topic, { durable });
    await mq.sendAll(topic, ['unfinished', 'handled']);
    await (await take(stream, 2))[1].ack();
    await stream.return();
    expect(await backlog(mq, topic)).toEqual(['unfinished']);
  });
});
