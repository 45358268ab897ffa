import { connect } from 'steadywire';
import { startBroker } from 'steadywire/broker';
import { expect, it } from 'vitest';
import { describeWithActiveMq, owned, shared, sharedActiveMq, startActiveMq, uniqueName } from '../support/vitest.ts';
import { collect, connectedFanoutTo, drain, numbers, proxiesTo, takeDown, until } from './sites.ts';

const MESSAGE_ACK = 22;
const sorted = (list) => list.toSorted((x, y) => x - y);
const direct = ({ uri }, options) => owned(connect(uri, options));

describeWithActiveMq('reading every broker of a fanout', () => {
  const [a, b] = [sharedActiveMq(), sharedActiveMq()];
  const c = shared(() => startBroker());

  /** A queue with `count` messages of its own on each broker. */
  async function spreadQueue(count) {
    const queue = uniqueName('spread');
    for (const [index, broker] of [a, b, c].entries())
      await (await direct(broker)).sendAll(queue, numbers(count, index * count));
    return queue;
  }

  it.each([undefined, 1, 0])('gets the messages of a queue wherever they are, with prefetch %s', async (prefetch) => {
    const queue = await spreadQueue(50);
    const { mq, warnings } = await connectedFanoutTo([a, b, c]);
    const { seen, consumer } = await collect(mq, queue, { prefetch });
    await until(() => seen.length >= 150);
    await consumer.close();
    for (const index of numbers(3))
      expect(seen.filter((number) => Math.floor(number / 50) === index)).toEqual(numbers(50, index * 50));
    for (const broker of [a, b, c]) expect(await drain(broker, queue)).toEqual([]);
    expect(warnings).toEqual([]);
  });

  it('leaves to other workers what a receive did not need', async () => {
    const queue = await spreadQueue(1);
    const [one, other] = await Promise.all([0, 1].map(() => connectedFanoutTo([a, b, c])));
    const held = await one.mq.receive(queue);
    const rest = [await other.mq.receive(queue), await other.mq.receive(queue)];
    expect(sorted([held, ...rest].map((message) => message.json()))).toEqual([0, 1, 2]);
    expect(rest.map(({ redelivered }) => redelivered)).toEqual([false, false]);
    expect(await other.mq.receive(queue, { timeout: 0 })).toBeUndefined();
  });

  it('browses every broker', async () => {
    const queue = await spreadQueue(20);
    const { mq } = await connectedFanoutTo([a, b, c], 'jms.prefetchPolicy.queueBrowserPrefetch=5');
    const seen = [];
    for await (const message of mq.browse(queue)) seen.push(message.json());
    expect(sorted(seen)).toEqual(numbers(60));
  });

  it('gives a topic subscriber no gap and no duplicate when a broker is killed', async () => {
    const doomed = await owned(startActiveMq());
    const [publisher, { mq, events }] = await Promise.all([0, 1].map(() => connectedFanoutTo([doomed, b, c])));
    const topic = `topic://${uniqueName('unbroken')}`;
    const { seen } = await collect(mq, topic, { prefetch: 100 });
    await publisher.mq.sendAll(topic, numbers(300));
    await Promise.all([publisher.mq.sendAll(topic, numbers(900, 300)), doomed.kill()]);
    await publisher.mq.sendAll(topic, numbers(300, 1200));
    await until(() => seen.includes(1499));
    expect(seen).toEqual(numbers(1500));
    expect(events).toEqual([]);
  });

  it('keeps the order for a slow subscriber when a broker returns with newer messages', async () => {
    const [toA] = await proxiesTo(a);
    const [publisher, { mq, states }] = [await connectedFanoutTo([a, b]), await connectedFanoutTo([toA, b])];
    const topic = `topic://${uniqueName('behind')}`;
    const { seen, consumer } = await collect(mq, topic, { prefetch: 5 });
    await publisher.mq.send(topic, 0);
    await until(() => seen.length === 1);
    consumer.pause();
    takeDown(toA);
    await until(() => states() === 'interrupted,connected');
    await publisher.mq.sendAll(topic, numbers(50, 1));
    toA.heal();
    await until(() => states() === 'connected,connected');
    await publisher.mq.sendAll(topic, numbers(50, 51));
    await (await direct(a)).send(topic, -1);
    consumer.resume();
    await until(() => seen.length >= 102);
    expect(seen.filter((number) => number >= 0)).toEqual(numbers(101));
  });

  it('does not deliver again what the application holds from a lost member', async () => {
    const [toA] = await proxiesTo(a);
    const { mq, states } = await connectedFanoutTo([toA, b]);
    const queue = uniqueName('held');
    await mq.send(queue, 0);
    const held = await mq.receive(queue);
    toA.cut();
    await (await direct(a)).send(queue, 1);
    const next = await mq.receive(queue);
    expect([next.json(), states()]).toEqual([1, 'connected,connected']);
    await Promise.all([held.ack(), next.ack()]);
    await mq.close();
    expect(await drain(a, queue)).toEqual([]);
  });

  it('acknowledges a durable subscription on every broker, and dead-letters on one', async () => {
    const proxies = await proxiesTo(a, b);
    const acknowledged = proxies.map((proxy) => {
      const total = { count: 0 };
      proxy.onFrame((frame) => {
        if (frame.type === MESSAGE_ACK && frame.decode().ackType !== 0) total.count += frame.decode().messageCount;
      });
      return total;
    });
    const clientId = uniqueName('everywhere');
    const { mq } = await connectedFanoutTo(proxies, '', { clientId });
    mq.on('error', () => {});
    const topic = `topic://${clientId}`;
    const handle = (message) => {
      if (message.json() === 3) throw new Error('poison');
    };
    await mq.consume(topic, handle, { durable: 'all', prefetch: 5, redelivery: { maximumRedeliveries: 0 } });
    await mq.sendAll(topic, numbers(40));
    await until(() => acknowledged.every(({ count }) => count === 40));
    await mq.close();

    const deadLetters = [];
    for (const broker of [a, b]) {
      const plain = await direct(broker, { clientId });
      await plain.send(topic, 'end');
      expect((await plain.receive(topic, { durable: 'all' })).text()).toBe('end');
      deadLetters.push(...(await drain(broker, 'ActiveMQ.DLQ')));
    }
    expect(deadLetters).toEqual([3]);
  });

  it('names a member that refuses a durable subscription, and rejects if all do', async () => {
    const login = { username: 'app', password: 'secret' };
    const rights = [{ topic: '>', read: 'nobody', write: 'users', admin: 'users' }];
    const strict = await owned(startActiveMq({ persistent: false, users: [login], rights }));
    const { mq, warnings } = await connectedFanoutTo([a, strict], '', { ...login, clientId: uniqueName('refused') });
    const topic = `topic://${uniqueName('refused')}`;
    const { seen } = await collect(mq, topic, { durable: 'all' });
    await mq.send(topic, 1);
    await until(() => seen.length === 1 && warnings.length > 0);
    const message = expect.stringContaining(`${strict.uri} refused the durable subscription all`);
    expect(warnings).toMatchObject([{ code: 'NOT_AUTHORIZED', message }]);
    const alone = await connectedFanoutTo([strict], '', login);
    await expect(collect(alone.mq, topic)).rejects.toMatchObject({ code: 'NOT_AUTHORIZED' });
  });

  it('replies through the broker that the request came by', async () => {
    const { mq } = await connectedFanoutTo([c, a, b]);
    const [queue, replies] = [uniqueName('service'), uniqueName('replies')];
    await mq.consume(queue, (message) => message.reply(message.json() * 2));
    const askers = await Promise.all([a, b, c].map((broker) => direct(broker)));
    const answers = await Promise.all(askers.map((asker, index) => asker.request(queue, index)));
    expect(answers.map((reply) => reply.json())).toEqual([0, 2, 4]);
    await Promise.all(askers.map((asker, index) => asker.send(queue, index, { replyTo: replies })));
    const named = await Promise.all(askers.map((asker) => asker.receive(replies)));
    expect(named.map((reply) => reply.json())).toEqual([0, 2, 4]);
  });

  it('has a temporary queue on every member, also on one that comes later', async () => {
    const [toB] = await proxiesTo(b);
    const { mq, states } = await connectedFanoutTo([a, toB]);
    takeDown(toB);
    await until(() => states() === 'connected,interrupted');
    const { name } = await mq.createTemporary();
    const { seen } = await collect(mq, name);
    toB.heal();
    await until(() => states() === 'connected,connected');
    for (const [index, broker] of [a, b].entries()) await (await direct(broker)).send(name, index);
    await until(() => seen.length === 2);
    expect(sorted(seen)).toEqual([0, 1]);
  });

  it('moves queue sends on in order when their broker is lost, and stays there', async () => {
    const [toA] = await proxiesTo(a);
    const { mq, states } = await connectedFanoutTo([toA, b]);
    const queue = uniqueName('moved');
    await mq.sendAll(queue, numbers(10));
    toA.hold('toBroker');
    const sending = mq.sendAll(queue, numbers(50, 10));
    await until(() => mq.status.unconfirmed > 0);
    takeDown(toA);
    await sending;
    toA.heal();
    await until(() => states() === 'connected,connected');
    await mq.send(queue, 60);
    expect([await drain(a, queue), await drain(b, queue)]).toEqual([numbers(10), numbers(51, 10)]);
  });

  it('keeps queue sends on a broker whose link is cut and comes straight back', async () => {
    const [toA] = await proxiesTo(a);
    const { mq } = await connectedFanoutTo([toA, b]);
    const queue = uniqueName('blip');
    await mq.send(queue, 0);
    toA.cut();
    await mq.send(queue, 1);
    expect(await drain(a, queue)).toEqual([0, 1]);
  });

  it('holds up only fanned-out sends below its quorum, and lets a handler finish at close', async () => {
    const [toB] = await proxiesTo(b);
    const { mq } = await connectedFanoutTo([a, toB]);
    const [topic, queue] = [`topic://${uniqueName('short')}`, uniqueName('short')];
    await mq.send(topic, 0);
    takeDown(toB);
    await until(() => mq.status.state === 'interrupted');
    const refusal = { code: 'CONNECTION_LOST', outcome: 'not-sent' };
    await expect(mq.send(topic, 1, { wait: false })).rejects.toMatchObject(refusal);
    const waiting = mq.send(topic, 2).catch((error) => error);
    await mq.send(queue, 0, { wait: false });
    await expect(mq.send(topic, 3, { wait: false })).rejects.toMatchObject(refusal);

    let isHandling = false;
    await mq.consume(queue, async () => {
      isHandling = true;
      await until(() => mq.status.state === 'closing');
      await mq.send(`${queue}.done`, 1);
    });
    await until(() => isHandling);
    await mq.close();
    expect(await waiting).toMatchObject({ code: 'CLOSED', outcome: 'not-sent' });
    expect([await drain(a, queue), await drain(a, `${queue}.done`)]).toEqual([[], [1]]);
  });
});
