import { AsyncLocalStorage } from 'node:async_hooks';
import * as wire from '@steadywire/openwire';
import { expect, it } from 'vitest';
import { drain, expectErrors, open, openThroughProxy } from '../client/helpers.ts';
import {
  collect,
  describeWithActiveMq,
  eventually,
  next,
  numbered,
  numbers,
  owned,
  sharedActiveMq,
  uniqueName,
  until,
} from '../support/vitest.ts';
import { WirePeer } from '../support/wire-peer.ts';
import { apiCases } from './api-cases.ts';
import { backlog, block, gate, statusOf } from './helpers.ts';
import { prefetchCases } from './prefetch-cases.ts';

const policies = `
  <policyEntry queue="ranked.>" prioritizedMessages="true"/>
  <policyEntry queue="pulled.>" queuePrefetch="0"/>
  <policyEntry queue="capped.>" queuePrefetch="5"/>
  <policyEntry queue="watched.>"><slowConsumerStrategy>
    <abortSlowAckConsumerStrategy maxTimeSinceLastAck="200" checkPeriod="100" maxSlowDuration="100"/>
  </slowConsumerStrategy></policyEntry>`;

describeWithActiveMq('a worker on ActiveMQ', () => {
  const broker = sharedActiveMq({ scheduler: true, policies });
  apiCases(broker);
  prefetchCases(broker);

  it.each([
    ['capped', 4],
    ['pulled', 0],
  ])("obeys the prefetch of the broker's policy for %s queues, once it has grown", async (prefix, most) => {
    const mq = await open(broker);
    const [queue, stuck] = [`${prefix}.${uniqueName()}`, gate()];
    await mq.consume(queue, ({ type }) => (type ? stuck.opened : undefined));
    await until(async () => {
      await mq.sendAll(queue, numbered(300), { persistent: false });
      await until(() => mq.status.counters.acknowledged === mq.status.counters.sent);
      return statusOf(mq).prefetch === 1000;
    });
    await mq.sendAll(queue, numbered(30), { type: 'slow' });
    await eventually(() => statusOf(mq)).toMatchObject({ running: 1, buffered: most });
  });

  it('is sent a later message while a slow, synchronous handler leaves its first unacknowledged', async () => {
    const [mq, queue, seen] = [await open(broker), uniqueName(), []];
    const handle = (message) => {
      block(50);
      seen.push(message.text());
    };
    await mq.consume(queue, handle, { ack: 'manual' });
    for (const text of numbered(2)) {
      await mq.send(queue, text);
      await until(() => seen.includes(text));
      await mq.send(uniqueName(), 'confirmed after the resizing');
    }
    expect(seen).toEqual(numbered(2));
  });

  it('starts each handler in a clean async context', async () => {
    const [storage, stores] = [new AsyncLocalStorage(), []];
    const mq = await storage.run('connect', () => open(broker));
    const queue = await backlog(mq, 3);
    const handle = (message) => {
      stores.push(storage.getStore());
      storage.enterWith(message.text());
    };
    await storage.run('consume', () => mq.consume(queue, handle, { prefetch: 10 }));
    await eventually(() => stores).toEqual([undefined, undefined, undefined]);
    storage.disable();
  });

  it('shares one time slice among all its consumers', async () => {
    const mq = await open(broker);
    const [topic, perTurn] = [`topic://${uniqueName()}`, [0]];
    const handle = () => {
      if (perTurn[perTurn.length - 1]++ === 0) setImmediate(() => perTurn.push(0));
      block(2);
    };
    const consumers = await Promise.all(numbers(30).map(() => mq.consume(topic, handle)));
    for (const consumer of consumers) consumer.pause();
    await mq.sendAll(topic, numbered(5), { persistent: false });
    await until(() => mq.status.consumers.every(({ buffered }) => buffered === 5));
    for (const consumer of consumers) consumer.resume();
    await until(() => mq.status.counters.acknowledged === 150);
    // A slice holds ten such handlers, and this count may straddle two slices.
    expect(Math.max(...perTurn)).toBeLessThanOrEqual(22);
  });

  it('acknowledges around a stuck group on a topic', async () => {
    const mq = await open(broker);
    const [topic, stuck] = [`topic://${uniqueName()}`, gate()];
    await mq.consume(topic, ({ groupId }) => (groupId === 'stuck' ? stuck.opened : undefined), { concurrency: 2 });
    await mq.sendAll(topic, numbered(700), { groupId: 'stuck', persistent: false });
    await mq.sendAll(topic, numbered(50), { persistent: false });
    await eventually(() => mq.status.counters.acknowledged).toBe(50);
    stuck.open();
    await eventually(() => mq.status.counters.acknowledged).toBe(750);
  });

  it('runs a group in one handler at a time, when a lost link moves it to another consumer', async () => {
    const { mq, cut } = await openThroughProxy(broker);
    const [queue, slow, log] = [uniqueName(), gate(), []];
    const handle = async (message) => {
      log.push(`start ${message.text()}`);
      await slow.opened;
      log.push(`end ${message.text()}`);
    };
    await mq.sendAll(queue, numbered(2), { groupId: 'g' });
    // This one pulls nothing while it is busy, so the group then goes to the other.
    await mq.consume(queue, handle, { prefetch: 0 });
    await until(() => log.length === 1);
    await mq.consume(queue, handle, { prefetch: 10 });
    await cut();
    await until(() => mq.status.consumers.some(({ buffered }) => buffered === 1) || log.length > 1);
    slow.open();
    await eventually(() => log).toEqual(['start 1', 'end 1', 'start 2', 'end 2']);
  });

  it('handles once what a durable subscriber is sent twice on one link', async () => {
    const { mq, proxy } = await openThroughProxy(broker, '', { clientId: uniqueName() });
    const topic = `topic://${uniqueName()}`;
    // The broker does this only in a race after a restart, so the proxy plays its part, and keeps the extra ack from it.
    let dispatch: Buffer;
    proxy.onFrame(({ decode, bytes }) => {
      const frame = decode();
      if (frame.kind === 'MessageAck') return 'drop';
      if (frame.kind !== 'MessageDispatch') return undefined;
      if (!dispatch) dispatch = Buffer.from(bytes);
      else if (wire.decodeText(frame.message.content) === '2') dispatch.copy(bytes);
    });
    const bodies = await collect(mq, topic, { durable: 'twice', prefetch: 10 });
    await mq.sendAll(topic, numbered(3));
    await until(() => bodies.includes('3'));
    expect([bodies, mq.status.counters.suppressed]).toEqual([['1', '3'], 1]);
  });

  it('reports that the broker has closed it for being slow, and subscribes again', async () => {
    const mq = await open(broker);
    const [queue, slow, seen] = [`watched.${uniqueName()}`, gate(), []];
    const warned = next(mq, 'warning');
    await mq.send(queue, 'one');
    await mq.consume(queue, (message) => seen.push(message.text()) && slow.opened);
    expect((await warned).message).toContain('The broker closed the consumer');
    expect(statusOf(mq).state).toBe('subscribing');
    slow.open();
    await mq.send(queue, 'two');
    await eventually(() => seen).toEqual(['one', 'two']);
  });

  it('marks as redelivered what it was given out of the order of sending', async () => {
    const mq = await open(broker);
    const queue = `ranked.${uniqueName()}`;
    await mq.send(queue, 'low', { priority: 1 });
    await mq.send(queue, 'high', { priority: 9 });
    await mq.send(queue, 'middle', { priority: 5 });
    const consumer = await mq.consume(queue, () => {}, { ack: 'manual' });
    await until(() => mq.status.counters.received === 3);
    await consumer.close();
    const flags = await collect(mq, queue, {}, ({ redelivered }) => redelivered);
    await eventually(() => flags).toEqual([true, true, true]);
  });

  it('keeps handled messages handled when an operator deletes the queue under it', async () => {
    const [mq, operator] = [await open(broker), await owned(WirePeer.logIn(broker.uri))];
    const [name, slow, errors] = [uniqueName(), gate(), expectErrors(mq)];
    const consumer = await mq.consume(name, () => slow.opened, { prefetch: 100, concurrency: 10 });
    await mq.send(name, 'old');
    await until(() => statusOf(mq).running === 1);
    const connectionId = wire.ConnectionId.create({ value: operator.id });
    const removal = { operationType: wire.DestinationOperation.remove, timeout: 1 };
    await operator.request(
      wire.DestinationInfo.create({ connectionId, destination: { kind: 'queue', name }, ...removal }),
    );
    await mq.sendAll(name, numbered(3));
    await until(() => statusOf(mq).running === 4);
    slow.open();
    await until(async () => !(await mq.browse(name).next()).value);
    await consumer.close();
    expect([await drain(mq, name), errors]).toEqual([[], []]);
  });

  it('lists a consumer that has ended, until it is closed', async () => {
    const { mq, proxy } = await openThroughProxy(broker);
    expectErrors(mq);
    const consumer = await mq.consume(uniqueName(), () => {}, { selector: 'size = 1' });
    // The next broker cannot parse its selector.
    proxy.onFrame(
      ({ bytes }) => void (bytes.includes('size = 1') && bytes.write('size = (', bytes.indexOf('size = 1'))),
    );
    proxy.cut();
    await consumer.closed;
    expect(statusOf(mq)).toMatchObject({ state: 'ended', cause: { code: 'INVALID_SELECTOR' } });
    await consumer.close();
    await eventually(() => mq.status.consumers).toEqual([]);
  });
});
