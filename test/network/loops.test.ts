import { startFaultProxy } from '@steadywire/testing';
import { describe, expect, it } from 'vitest';
import { describeWithActiveMq, eventually, owned, subscribe, until } from '../support/vitest.ts';
import { connectorsXml, createNode, toEach } from './nodes.ts';
import { bundled, clientOf, freeAddress, labelled, network, untilConsumers } from './support.ts';

const RING = [[1], [2], [3], [0]];
const MESH = [0, 1, 2, 3].map((index, _, all) => all.filter((other) => other !== index));

/** Publishes from each in turn, and expects each consumer to have everything once. */
async function expectEachOnce(clients, consumers) {
  const all = [];
  for (const [index, client] of clients.entries()) {
    all.push(...labelled(20, `${index}.`));
    await client.sendAll('topic://t', all.slice(-20));
    await eventually(() => consumers.map(({ bodies }) => bodies)).toEqual(consumers.map(() => all));
  }
}

describe.each([
  // The last figure is how many subscriptions each broker has once every route to every consumer is known.
  ['a ring', RING, { networkTTL: -1 }, 1 + 3],
  ['a duplex ring', RING, { networkTTL: -1, duplex: true }, 1 + 6],
  ['a mesh', MESH, { networkTTL: -1 }, 1 + 15],
  ['a single-hop mesh', MESH, {}, 1 + 3],
])('%s of four', (_, links, connector, subscriptions) => {
  it('gives each topic message to each consumer once, and forgets the demand when they leave', async () => {
    const brokers = await network(links, connector);
    const consumers = await Promise.all(brokers.map(({ mq }) => subscribe(mq, 'topic://t')));
    const counts = () => brokers.map(({ consumers }) => consumers('topic://t'));
    await eventually(counts).toEqual(Array(4).fill(subscriptions));
    await expectEachOnce(
      brokers.map(({ mq }) => mq),
      consumers,
    );
    await eventually(() => brokers.map(({ depth }) => depth('topic://t'))).toEqual([0, 0, 0, 0]);
    await Promise.all(consumers.map(({ close }) => close()));
    await eventually(counts).toEqual([0, 0, 0, 0]);
  });

  it('answers requests from every broker, and forgets their temporary queues', async () => {
    const [server, ...askers] = await network(links, connector);
    const temporaries = ({ broker }) => Object.keys(broker.stats().destinations).filter((name) => /^temp/.test(name));
    await server.mq.consume('echo', async (request) => {
      await until(() => temporaries(server).includes(request.replyTo));
      await request.reply(request.text());
    });
    for (const { mq, uri } of askers) expect((await mq.request('echo', uri, { timeout: 30_000 })).text()).toBe(uri);
    await Promise.all(askers.map(({ mq }) => mq.close()));
    await eventually(() => [server, ...askers].flatMap(temporaries)).toEqual([]);
  });
});

it('stops a message that is pushed round a ring before it comes back', async () => {
  const brokers = await network(RING, { networkTTL: -1, staticallyIncludedDestinations: 'pushed' });
  await brokers[0].mq.send('pushed', 'round');
  await until(() => brokers[3].depth('pushed') === 1);
  // This one takes the very step that the first must not.
  await brokers[3].mq.send('pushed', 'after it');
  await eventually(() => brokers.map(({ depth }) => depth('pushed'))).toEqual([0, 0, 1, 1]);
  expect(brokers.map(({ enqueued }) => enqueued('pushed'))).toEqual([2, 2, 2, 2]);
});

/** Makes the options of a broker that pushes one topic to others, for at most this many hops. */
function pushingTopic(messageTTL) {
  return (...to) => ({
    networkConnectors: [{ uri: toEach(...to), messageTTL, staticallyIncludedDestinations: 'topic://t' }],
  });
}

it('passes on a topic message whose copy by a longer route came first', async () => {
  const onward = pushingTopic(2);
  const d = await bundled();
  const c = await bundled(onward(d));
  const b = await bundled(onward(c));
  const shortcut = await owned(startFaultProxy(c.uri));
  const a = await bundled(onward(b, shortcut));
  const [onC, onD] = [await subscribe(c.mq, 'topic://t'), await subscribe(d.mq, 'topic://t')];
  await eventually(() => [a, b, c].map(({ consumers }) => consumers('topic://t'))).toEqual([2, 1, 2]);
  shortcut.hold('toBroker');
  await a.mq.send('topic://t', 'news');
  await until(() => onC.bodies.length > 0);
  shortcut.release('toBroker');
  await eventually(() => onD.bodies).toEqual(['news']);
  await c.mq.send('topic://t', 'end');
  await eventually(() => onC.bodies).toEqual(['news', 'end']);
});

it('sends a topic message across again when a later copy has more hops left', async () => {
  const onward = pushingTopic(3);
  const e = await bundled();
  const d = await bundled(onward(e));
  const c = await bundled(onward(d));
  const b = await bundled(onward(c));
  const shortcut = await owned(startFaultProxy(c.uri));
  const a = await bundled(onward(b, shortcut));
  const [onD, onE] = [await subscribe(d.mq, 'topic://t'), await subscribe(e.mq, 'topic://t')];
  await eventually(() => [a, b, c, d].map(({ consumers }) => consumers('topic://t'))).toEqual([2, 1, 1, 2]);
  shortcut.hold('toBroker');
  await a.mq.send('topic://t', 'news');
  await until(() => onD.bodies.length > 0);
  shortcut.release('toBroker');
  await until(() => a.broker.stats().destinations['topic://t'].dequeued === 2);
  await c.mq.send('topic://t', 'end');
  await until(() => [onD, onE].every(({ bodies }) => bodies.includes('end')));
  expect(onD.bodies).toEqual(['news', 'end']);
  expect(onE.bodies).toEqual(['news', 'end']);
});

it('replays no message onto a route that is too long for it to reach the consumer', async () => {
  const triangle = [0, 1, 2].map((index) => [(index + 1) % 3, (index + 2) % 3]);
  const policies = [{ destinations: 'work', replayWhenNoConsumers: true }];
  const [a, b, c] = await network(triangle, { networkTTL: 2 }, { policies });
  const { bodies } = await subscribe(c.mq, 'work');
  await eventually(() => [a.consumers('work'), b.consumers('work')]).toEqual([2, 2]);
  await a.mq.sendAll('work', labelled(10));
  await until(() => bodies.length === 10 || a.enqueued('work') > 10);
  expect([bodies.sort(), a.enqueued('work')]).toEqual([labelled(10), 10]);
});

it('builds no bridge to itself under another address', async () => {
  const { uri } = await freeAddress();
  const alias = await owned(startFaultProxy(uri));
  const { broker, warnings } = await bundled({ listen: [uri], networkConnectors: [{ uri: toEach(alias) }] });
  await eventually(() => [alias.linkCount, alias.links.length]).toEqual([1, 0]);
  expect([broker.stats().connections, warnings]).toEqual([1, []]);
});

describeWithActiveMq('a ring with ActiveMQ in it', () => {
  it('gives each topic message to each consumer once', async () => {
    const kinds = ['bundled', 'ActiveMQ', 'bundled'];
    const nodes = await Promise.all(kinds.map((kind) => owned(createNode(kind, { persistent: false }))));
    const onward = (index) => connectorsXml({ uri: toEach(nodes[(index + 1) % 3]), networkTTL: 10 });
    await Promise.all(nodes.map((node, index) => node.start({ xml: onward(index) })));
    const clients = await Promise.all(nodes.map((node) => clientOf(node)));
    const consumers = await Promise.all(clients.map((client) => subscribe(client, 'topic://t')));
    // A subscription on each broker, besides its own consumer, closes the ring.
    await Promise.all(clients.map((client) => untilConsumers(client, 'topic://t', (count) => count >= 2)));
    await expectEachOnce(clients, consumers);
  });
});
