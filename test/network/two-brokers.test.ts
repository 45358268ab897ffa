import { decodeText, formatId, MessageId, OWN_ID_PREFIX } from '@steadywire/openwire';
import { startFaultProxy } from '@steadywire/testing';
import { expect, it } from 'vitest';
import { browse, eventually, owned, shared, subscribe, uniqueName } from '../support/vitest.ts';
import { WirePeer } from '../support/wire-peer.ts';
import { connectorsXml, createNode, toEach } from './nodes.ts';
import { clientOf, describePairings, labelled, untilConsumers } from './support.ts';

const under = (prefix) => [`queue://${prefix}.>`, `topic://${prefix}.>`];
const login = { username: 'bridge', password: 'pä55 \\=wörd' };

describePairings('A dials B', (kindOfA, kindOfB) => {
  const common = { users: [login], brokerAttributes: { useVirtualDestSubs: true } };
  const b = shared(() => createNode(kindOfB, common));
  const tap = shared(() => startFaultProxy(b.uri));
  const a = shared(async () => {
    const toB = { uri: toEach(b), userName: login.username, password: login.password };
    // ActiveMQ 5.19 and 6.3 prefer local consumers unless they are told not to.
    const narrow = { ...toB, bridgeTempDestinations: false, decreaseNetworkConsumerPriority: false };
    const xml = connectorsXml(
      { ...narrow, name: 'oneway', dynamicallyIncludedDestinations: under('oneway') },
      {
        ...narrow,
        name: 'each',
        uri: toEach(tap),
        dynamicallyIncludedDestinations: under('each'),
        conduitSubscriptions: false,
      },
      {
        ...toB,
        name: 'duplex',
        prefetchSize: 100,
        duplex: true,
        useVirtualDestSubs: true,
        staticallyIncludedDestinations: ['queue://always'],
        excludedDestinations: [...under('oneway'), ...under('each'), 'queue://Consumer.>'],
      },
    );
    const node = await createNode(kindOfA, { ...common, xml });
    await Promise.all([b.start(), node.start()]);
    return node;
  });
  const clients = () => Promise.all([clientOf(a, login), clientOf(b, login)]);

  it('gives a topic to consumers on both, and lets nothing flow back', async () => {
    const [[onA, onB], topic] = [await clients(), `topic://${uniqueName('oneway')}`];
    const [near, far] = [await subscribe(onA, topic), await subscribe(onB, topic)];
    await untilConsumers(onA, topic, 2);
    await onB.send(topic, 'from B');
    await onA.sendAll(topic, labelled(200));
    await eventually(() => far.bodies).toEqual(['from B', ...labelled(200)]);
    await eventually(() => near.bodies).toEqual(labelled(200));
  });

  it('lets a topic flow both ways over a duplex bridge, with no echo', async () => {
    const [[onA, onB], topic] = [await clients(), `topic://${uniqueName('both')}`];
    const [near, far] = [await subscribe(onA, topic), await subscribe(onB, topic)];
    await Promise.all([untilConsumers(onA, topic, 2), untilConsumers(onB, topic, 2)]);
    const all = [];
    for (const [sender, prefix] of [
      [onB, 'b'],
      [onA, 'a'],
      [onB, 'c'],
    ]) {
      all.push(...labelled(50, prefix));
      await sender.sendAll(topic, labelled(50, prefix));
      await eventually(() => [near.bodies, far.bodies]).toEqual([all, all]);
    }
  });

  it.each(['A', 'B'])('keeps the first id of a resend that %s forwards', async (source) => {
    const [[from, to], queue] = [source === 'A' ? [a, b] : [b, a], uniqueName('resent')];
    const info = { id: OWN_ID_PREFIX + uniqueName('wire'), userName: login.username, password: login.password };
    const [sender, receiver] = [await owned(WirePeer.logIn(from.uri, info)), await clientOf(to, login)];
    const textView = `${formatId(sender.newProducerId())}:1`;
    const messageId = MessageId.create({ producerId: sender.producerId, producerSequenceId: 1, textView });
    await sender.send(queue, 'resent', { messageId });
    expect((await receiver.receive(queue)).id).toBe(textView);
  });

  it.each(['A', 'B'])('moves a backlog from %s only once it is wanted, in order and with its ids', async (source) => {
    const [[onA, onB], queue] = [await clients(), uniqueName('backlog')];
    const [from, to] = source === 'A' ? [onA, onB] : [onB, onA];
    const options = { properties: { region: 'eu' }, priority: 7, correlationId: 'c' };
    const { id } = await from.send(queue, 'first', options);
    await from.sendAll(queue, labelled(300));
    expect(await browse(to, queue)).toEqual([]);

    const arrived = [];
    await to.consume(queue, (message) => void arrived.push(message));
    await eventually(() => arrived.map((message) => message.text())).toEqual(['first', ...labelled(300)]);
    expect(arrived[0]).toMatchObject({ id, ...options, redelivered: false });
    await eventually(() => browse(from, queue)).toEqual([]);
  });

  it('sends a statically included queue across without demand, and no further', async () => {
    const [onA, onB] = await clients();
    await onA.send('always', 'from A');
    await onB.send('always', 'from B');
    await eventually(() => browse(onB, 'always')).toEqual(['from A']);
    await eventually(() => browse(onA, 'always')).toEqual(['from B']);
  });

  it("holds a topic's selectors across the bridge when conduitSubscriptions is off", async () => {
    const [[onA, onB], topic] = [await clients(), `topic://${uniqueName('each')}`];
    const red = await subscribe(onB, topic, { selector: "colour = 'red'" });
    const blue = await subscribe(onB, topic, { selector: "colour = 'blue'" });
    await untilConsumers(onA, topic, 2);
    const crossed = [];
    tap.onFrame(({ decode }) => {
      const frame = decode();
      if (frame.kind === 'Message' && topic.endsWith(frame.destination.name)) crossed.push(decodeText(frame.content));
    });
    for (const colour of ['green', 'red', 'blue', 'red']) await onA.send(topic, colour, { properties: { colour } });
    await eventually(() => [red.bodies, blue.bodies]).toEqual([['red', 'red'], ['blue']]);
    expect(crossed.sort()).toEqual(['blue', 'red', 'red']);
  });

  it.each([
    ['each consumer', 'each', 90],
    ['each broker', 'oneway', 60],
  ])('shares a queue out by %s', async (_, connector, shareOfB) => {
    const [[onA, onB], queue] = [await clients(), uniqueName(connector)];
    const near = await subscribe(onA, queue);
    const far = [await subscribe(onB, queue), await subscribe(onB, queue), await subscribe(onB, queue)];
    await untilConsumers(onA, queue, connector === 'each' ? 4 : 2);
    for (const body of labelled(120)) await onA.send(queue, body);
    await eventually(() => [near.bodies.length, far.flatMap(({ bodies }) => bodies).length]).toEqual([
      120 - shareOfB,
      shareOfB,
    ]);
  });

  it.each(['A', 'B'])('answers a request from %s through a temporary queue', async (side) => {
    const [[onA, onB], queue] = [await clients(), uniqueName('double')];
    const [asker, server] = side === 'A' ? [onA, onB] : [onB, onA];
    await server.consume(queue, (request) => request.reply(request.json() * 2));
    for (const number of [1, 2, 3]) {
      expect((await asker.request(queue, number, { timeout: 30_000 })).json()).toBe(number * 2);
    }
  });

  it('forwards to a durable subscriber while it is away, until it unsubscribes', async () => {
    const [[onA], topic] = [await clients(), `topic://${uniqueName('oneway')}`];
    const onB = await clientOf(b, { ...login, clientId: uniqueName('reader') });
    const first = await subscribe(onB, topic, { durable: 'news' });
    await untilConsumers(onA, topic, 1);
    await first.close();
    await onA.sendAll(topic, labelled(3));
    const second = await subscribe(onB, topic, { durable: 'news' });
    await eventually(() => second.bodies).toEqual(labelled(3));

    const subjects = [];
    const advisories = topic.replace('//', '//ActiveMQ.Advisory.Consumer.Topic.');
    await onA.consume(advisories, ({ properties }) => void subjects.push(properties.consumerCount));
    await second.close();
    await onB.unsubscribe('news');
    await eventually(() => subjects.at(-1)).toBe(0);
  });

  it.each(['A', 'B'])("counts a virtual topic's queue on %s as demand for the topic", async (side) => {
    const [[onA, onB], topic] = [await clients(), uniqueName('VirtualTopic')];
    const [to, from] = side === 'A' ? [onA, onB] : [onB, onA];
    const { bodies } = await subscribe(to, `Consumer.billing.${topic}`);
    await untilConsumers(from, `topic://${topic}`, 1);
    await from.sendAll(`topic://${topic}`, labelled(3));
    await eventually(() => bodies).toEqual(labelled(3));
  });

  it('goes on hearing of demand after many consumers have come and gone', async () => {
    const [[onA, onB], queue] = [await clients(), uniqueName('churn')];
    for (const client of [onA, onB]) {
      const consumers = await Promise.all(labelled(150).map(() => subscribe(client, `topic://${queue}`)));
      await Promise.all(consumers.map(({ close }) => close()));
    }
    const [near, far] = [await subscribe(onA, `${queue}.a`), await subscribe(onB, `${queue}.b`)];
    await Promise.all([onB.send(`${queue}.a`, 'to A'), onA.send(`${queue}.b`, 'to B')]);
    await eventually(() => [near.bodies, far.bodies]).toEqual([['to A'], ['to B']]);
  });
});
