import { connect } from 'steadywire';
import { expect, it } from 'vitest';
import { start } from '../support/broker-kinds.ts';
import { owned, uniqueName } from '../support/vitest.ts';
import { collect, connectedFanoutTo, drain, numbers, proxiesTo, takeDown, until } from './sites.ts';

const [CONSUMER_INFO, MESSAGE_ACK] = [5, 22];

export function consumingCases([a, b, c], kind) {
  it('moves to a survivor when its broker is killed, and sees a long history once', async () => {
    const doomed = await owned(start(kind));
    const { mq, events } = await connectedFanoutTo([doomed, a, c], 'fanOutQueues=true');
    const queue = uniqueName('history');
    const { seen, consumer } = await collect(mq, queue);
    // More than the client remembers one by one.
    await mq.sendAll(queue, numbers(7000));
    await until(() => seen.length >= 6500);
    await doomed.kill();
    await mq.sendAll(queue, numbers(100, 7000));
    await until(() => seen.at(-1) === 7099);
    await consumer.close();

    expect(seen).toEqual(numbers(7100));
    expect(await drain(a, queue)).toEqual([]);
    expect(mq.status.members.map(({ isPrimary }) => isPrimary)).toEqual([false, true, false]);
    expect(events).toEqual([]);
  });

  it('keeps the consumer and its acknowledgements on one broker, also after the first comes back', async () => {
    const proxies = await proxiesTo(a, b, c);
    const frames = [];
    for (const [index, proxy] of proxies.entries()) {
      proxy.onFrame(({ type }) => void ([CONSUMER_INFO, MESSAGE_ACK].includes(type) && frames.push([index, type])));
    }
    const { mq, states } = await connectedFanoutTo(proxies, 'fanOutQueues=true');
    const queue = uniqueName('one');
    const { seen, consumer } = await collect(mq, queue);
    await mq.send(queue, 0);
    await until(() => frames.length === 2);
    takeDown(proxies[0]);
    await until(() => mq.status.members[1].isPrimary);
    proxies[0].heal();
    await until(() => states() === 'connected,connected,connected');
    await mq.send(queue, 1);
    await until(() => seen.length === 2);
    await consumer.close();

    expect(seen).toEqual([0, 1]);
    expect([...new Set(frames.map(String))]).toEqual(
      [0, 1].flatMap((index) => [CONSUMER_INFO, MESSAGE_ACK].map((type) => `${index},${type}`)),
    );
  });

  it('hands over on the new broker what was not handled on the old one, however the gaps lie', async () => {
    const proxies = await proxiesTo(a, b);
    const { mq, states } = await connectedFanoutTo(proxies, 'fanOutQueues=true');
    const queue = uniqueName('gaps');
    await mq.sendAll(queue, numbers(40));
    const stream = mq.messages(queue);
    for await (const message of stream) {
      if (message.json() % 3 !== 0) await message.ack();
      if (message.json() === 29) break;
    }
    takeDown(proxies[0]);
    await until(() => states() === 'interrupted,connected');

    const expected = numbers(40).filter((number) => number % 3 === 0 || number >= 30);
    for (const number of expected) {
      const message = await mq.receive(queue);
      expect(message.json()).toBe(number);
      await message.ack();
    }
    expect(mq.status.state).toBe('interrupted');
  });

  it('sees each message once and in order while it is chased from broker to broker', async () => {
    const proxies = await proxiesTo(a, b, c);
    const [producer, { mq }] = await Promise.all([0, 1].map(() => connectedFanoutTo(proxies, 'fanOutQueues=true')));
    const queue = uniqueName('chased');
    const { seen } = await collect(mq, queue, { prefetch: 50 });
    const primary = () => mq.status.members.findIndex(({ isPrimary }) => isPrimary);
    for (const round of numbers(12)) {
      const sending = producer.mq.sendAll(queue, numbers(300, round * 300));
      await until(() => seen.length > round * 300 && primary() >= 0);
      const victims = round % 4 === 3 ? proxies : [proxies[primary()]];
      for (const proxy of victims) takeDown(proxy);
      await until(() => !victims.includes(proxies[primary()]) && (victims === proxies || primary() >= 0));
      for (const proxy of victims) proxy.heal();
      await sending;
    }
    await until(() => seen.includes(3599));
    expect(seen).toEqual(numbers(3600));
  });

  it('knows the copy of a message that was sent to a composite', async () => {
    const proxies = await proxiesTo(a, b);
    const { mq, caughtUp } = await connectedFanoutTo(proxies, 'fanOutQueues=true&minAckCount=1');
    const queue = uniqueName('part');
    const { seen } = await collect(mq, queue);
    // The copies then differ in their time of arrival.
    proxies[1].hold('toBroker');
    await mq.send(`${queue},${queue}.other`, 0);
    await until(() => seen.length === 1);
    proxies[1].heal();
    await caughtUp();
    takeDown(proxies[0]);
    await mq.send(queue, 1);
    await until(() => seen.includes(1));
    expect(seen).toEqual([0, 1]);
  });

  it('gives a topic subscriber each message once', async () => {
    const { mq } = await connectedFanoutTo([a, b, c], 'minAckCount=3');
    const topic = `topic://${uniqueName('once')}`;
    const { seen } = await collect(mq, topic);
    await mq.sendAll(topic, numbers(500));
    await until(() => seen.includes(499));
    expect(seen).toEqual(numbers(500));
  });

  it('keeps a durable subscription on every broker, so that a move loses nothing', async () => {
    const proxies = await proxiesTo(a, b);
    const clientId = uniqueName('durable');
    const { mq, states } = await connectedFanoutTo(proxies, '', { clientId });
    const topic = `topic://${uniqueName('kept')}`;
    const first = await collect(mq, topic, { durable: 'all' });
    await mq.send(topic, 0);
    await until(() => first.seen.length === 1);
    await first.consumer.close();
    await mq.sendAll(topic, numbers(5, 1));
    takeDown(proxies[0]);
    await until(() => states() === 'interrupted,connected');

    const second = await collect(mq, topic, { durable: 'all' });
    await until(() => second.seen.includes(5));
    expect(second.seen).toEqual(numbers(5, 1));
    await second.consumer.close();
    takeDown(proxies[1]);
    await until(() => states() === 'interrupted,interrupted');
    const unsubscribing = mq.unsubscribe('all');
    for (const proxy of proxies) proxy.heal();
    await unsubscribing;
    await until(() => states() === 'connected,connected');
    await mq.close();
    for (const { uri } of [a, b]) {
      const direct = await owned(connect(uri, { clientId }));
      await expect(direct.unsubscribe('all')).rejects.toMatchObject({ code: 'INVALID_DESTINATION' });
    }
  });

  it('carries requests and replies before and after a move', async () => {
    const proxies = await proxiesTo(a, b);
    const { mq, states, events } = await connectedFanoutTo(proxies);
    const queue = uniqueName('service');
    await mq.consume(queue, (message) => message.reply(message.json() * 2));
    expect((await mq.request(queue, 2)).json()).toBe(4);
    await until(() => mq.status.counters.acknowledged === 2);
    takeDown(proxies[0]);
    await until(() => states() === 'interrupted,connected');
    expect((await mq.request(queue, 3)).json()).toBe(6);
    // Nothing was fanned out, so one broker is enough.
    expect(events).toEqual([]);
  });
}
