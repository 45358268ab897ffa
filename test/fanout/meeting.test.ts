import { startBroker } from 'steadywire/broker';
import { expect, it } from 'vitest';
import { describeWithActiveMq, shared, sharedActiveMq, uniqueName } from '../support/vitest.ts';
import { collect, drain, fanoutTo, listedFanout, numbers, proxiesTo, until } from './sites.ts';

describeWithActiveMq('separate clients of a queue that is not fanned out', () => {
  const a = shared(() => startBroker());
  const b = sharedActiveMq();

  /** With links of its own, so that a fault can strike it alone. */
  async function client({ startsWithoutA = false } = {}) {
    const [toA] = await proxiesTo(a);
    if (startsWithoutA) toA.refuse();
    const fanout = fanoutTo([toA, b]);
    await fanout.mq.ready();
    return { ...fanout, toA, isOnA: () => fanout.mq.status.uri === toA.uri };
  }

  it('meet on the first broker, though the consumer started without it', async () => {
    const [producer, consumer] = [await client(), await client({ startsWithoutA: true })];
    const queue = uniqueName('late');
    const { seen } = await collect(consumer.mq, queue);
    await producer.mq.send(queue, 1);
    consumer.toA.heal();
    await until(() => seen.length === 1);
    expect(consumer.events).toEqual([]);
  });

  it('stay together when the link of one is cut and comes straight back', async () => {
    const { mq, toA } = await client();
    const queue = uniqueName('blip');
    await mq.send(queue, 0);
    toA.cut();
    await mq.send(queue, 1);
    expect(await drain(a, queue)).toEqual([0, 1]);
  });

  it('return under traffic with each message once and in order, leaving none behind', async () => {
    const [producer, consumer] = [await client({ startsWithoutA: true }), await client({ startsWithoutA: true })];
    const queue = uniqueName('return');
    const { seen } = await collect(consumer.mq, queue);
    let sent = 0;
    for (const { toA } of [consumer, producer]) toA.heal();
    while (!a.stats().destinations[`queue://${queue}`]?.depth) {
      await producer.mq.sendAll(queue, numbers(20, sent));
      sent += 20;
    }
    await until(() => seen.length >= sent);
    expect(seen).toEqual(numbers(sent));
    expect(await drain(b, queue)).toEqual([]);
  });

  it('keep a slow consumer and a subscriber to a topic where they are, while an idle consumer returns', async () => {
    const clients = await Promise.all(numbers(3).map(() => client({ startsWithoutA: true })));
    const [slow, subscriber, idle] = clients;
    const queue = uniqueName('slow');
    await slow.mq.sendAll(queue, numbers(3));
    await (await slow.mq.receive(queue)).ack();
    await collect(subscriber.mq, `topic://${queue}`);
    await collect(idle.mq, uniqueName('idle'));
    for (const { toA, states } of clients) {
      toA.heal();
      await until(() => states() === 'connected,connected');
    }
    await until(idle.isOnA);
    expect([slow.isOnA(), subscriber.isOnA()]).toEqual([false, false]);

    await slow.mq.send(queue, 3);
    for (const number of [1, 2, 3]) {
      const message = await slow.mq.receive(queue);
      expect(message.json()).toBe(number);
      await message.ack();
    }
    await collect(subscriber.mq, queue);
    expect(subscriber.isOnA()).toBe(true);
  });

  it('carry requests and replies after both have returned', async () => {
    const [asker, service] = [await client({ startsWithoutA: true }), await client({ startsWithoutA: true })];
    const queue = uniqueName('service');
    await service.mq.consume(queue, (message) => message.reply(message.json() * 2));
    expect((await asker.mq.request(queue, 2)).json()).toBe(4);
    for (const { toA } of [asker, service]) toA.heal();
    await until(asker.isOnA);
    expect((await asker.mq.request(queue, 3)).json()).toBe(6);
  });

  it("follow an agent's order, and not the order of finding", async () => {
    const { mq, list } = await listedFanout([b]);
    list(a, b);
    await until(() => mq.status.uri === a.uri);
    expect(mq.status.members.map(({ uri }) => uri)).toEqual([a.uri, b.uri]);
  });
});
