// What only JMS can ask for.

import { expect, it } from 'vitest';
import { uniqueName } from '../support/index.ts';
import { eventually, numbered } from '../support/vitest.ts';
import { CLASSIC } from './traits.ts';

export function javaCases(connect, broker, traits = CLASSIC) {
  const sessionOn = async (mode, query = '') =>
    (await connect(`${broker.uri}?${query}`.replace(/\?$/, ''))).session(mode);

  it.each([
    ['auto', ''],
    ['auto', 'jms.optimizeAcknowledge=true'],
    ['auto', 'jms.useAsyncSend=true&jms.producerWindowSize=8192'],
    ['dups-ok', ''],
    ['client', ''],
    ['transacted', ''],
  ])('drains a queue past the prefetch in %s mode %s', async (mode, query) => {
    const [connection, queue] = [
      await connect(`${broker.uri}?jms.prefetchPolicy.all=10&${query}`.replace(/&$/, '')),
      uniqueName('modes'),
    ];
    const plain = await connection.session();
    await plain.sendNumbered(queue, 45);
    const session = await connection.session(mode);
    const consumer = await session.consumer(queue);
    expect(await consumer.drain(44)).toEqual(numbered(44));
    const last = await consumer.receive();
    if (mode === 'client') await session.acknowledge(last);
    if (mode === 'transacted') await session.commit();
    await session.close();
    expect([await plain.browse(queue), await connection.events()]).toEqual([[], []]);
  });

  it('feeds a topic subscriber and a browser past their prefetch', async () => {
    const [session, name] = [await sessionOn('auto', 'jms.prefetchPolicy.all=4'), uniqueName('past')];
    const subscriber = await session.consumer(`topic://${name}.news`);
    for (const destination of [name, `topic://${name}.news`]) await session.sendNumbered(destination, 25);
    expect(await subscriber.drain(25)).toEqual(numbered(25));
    expect(await session.browse(name)).toHaveLength(25);
  });

  it('answers a pull that finds nothing', async () => {
    const consumer = await (await sessionOn()).consumer(`${uniqueName('empty')}?consumer.prefetchSize=0`);
    expect([await consumer.receive(0), await consumer.receive(20)]).toEqual([undefined, undefined]);
  });

  it('redelivers after a rollback, and dead-letters past the limit', async () => {
    const policy =
      'jms.redeliveryPolicy.maximumRedeliveries=2&jms.redeliveryPolicy.initialRedeliveryDelay=0&jms.redeliveryPolicy.redeliveryDelay=0';
    const [session, queue] = [await sessionOn('transacted', policy), `own-dlq.${uniqueName('q')}`];
    await session.send(queue, 'bad');
    await session.commit();
    const consumer = await session.consumer(queue);
    for (const deliveryCount of [1, 2, 3]) {
      expect(await consumer.receive()).toMatchObject({ deliveryCount });
      await session.rollback();
    }
    expect(await session.receive(traits.ownDeadLetters(queue))).toMatchObject(traits.overLimit);
  });

  it('counts everything that was prefetched as redelivered when a link drops', async () => {
    const [connection, other, queue] = [await connect(broker.uri), await sessionOn(), uniqueName('drop')];
    await other.sendNumbered(queue, 2);
    await (await (await connection.session('client')).consumer(queue)).receive();
    // Artemis browses on the thread that dispatches, so it has dispatched both by then.
    await other.browse(queue);
    await connection.abort();
    expect([await other.receive(queue), await other.receive(queue)]).toMatchObject([
      { deliveryCount: 2 },
      { deliveryCount: 2 },
    ]);
  });

  it('tells of consumers that were there, that come and that go', async () => {
    const [session, queue] = [await sessionOn(), uniqueName('watched')];
    const first = await session.consumer(queue);
    const advisories = await session.consumer(`topic://ActiveMQ.Advisory.Consumer.Queue.${queue}`);
    expect(await advisories.receive()).toMatchObject({ type: 'Advisory', persistent: false });
    await session.consumer(queue);
    await first.close();
    const counts = [await advisories.receive(), await advisories.receive()].map(
      (each) => each.properties.consumerCount,
    );
    expect(counts).toEqual([2, 1].map((value) => ({ type: 'int', value })));
  });

  it('tells a new connection of the temporary queues that exist', async () => {
    const owner = await sessionOn();
    const temporary = await owner.createTemporary();
    const other = await sessionOn();
    await eventually(() => other.send(temporary, 'x')).toMatch(/^ID:/);
    expect(await owner.receive(temporary)).toMatchObject({ body: { value: 'x' } });
  });

  it('keeps queues, durable subscriptions and virtual topics through a crash, under a failover client', async () => {
    const [name, clientId] = [uniqueName('crash'), uniqueName('id')];
    const topic = `topic://VirtualTopic.${name}`;
    const connection = await connect(`failover:(${broker.uri})?maxReconnectDelay=100`, { clientId });
    const session = await connection.session();
    await (await session.consumer(topic, { durable: 'mine' })).close();
    const present = await session.consumer(name);
    await session.send(`Consumer.A.VirtualTopic.${name}`, '0');
    await session.sendNumbered(topic, 2);
    await broker.restart();
    await session.sendNumbered(topic, 1, { first: 3 });
    await session.send(name, 'after');
    expect(await present.drain(1)).toEqual(['after']);
    expect(await (await session.consumer(topic, { durable: 'mine' })).drain(3)).toEqual(numbered(3));
    expect(await (await session.consumer(`Consumer.A.VirtualTopic.${name}`)).drain(4)).toEqual(numbered(4, 0));
  });
}
