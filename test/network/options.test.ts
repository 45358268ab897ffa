import { decodeText } from '@steadywire/openwire';
import { startFaultProxy } from '@steadywire/testing';
import { describe, expect, it } from 'vitest';
import { browse, eventually, owned, scratchDirectory, subscribe, until } from '../support/vitest.ts';
import { toEach } from './nodes.ts';
import { bridged, bundled, clientOf, labelled, network, untilHeard } from './support.ts';

const textsOf = (messages) => messages.map(({ content }) => decodeText(content));

describe('which destinations cross', () => {
  it('dynamicallyIncludedDestinations leaves out all others, even for a wildcard consumer', async () => {
    const { a, b } = await bridged({ dynamicallyIncludedDestinations: ['orders.>'] });
    for (const queue of ['other', 'orders.eu']) await a.mq.send(queue, queue);
    const { bodies } = await subscribe(b.mq, '>');
    await eventually(() => bodies).toEqual(['orders.eu']);
    expect(await browse(a.mq, 'other')).toEqual(['other']);
  });

  it('excludedDestinations wins over any inclusion, and leaves the messages to local consumers', async () => {
    const { a, b, crossed } = await bridged({
      staticallyIncludedDestinations: 'q.>',
      excludedDestinations: 'q.secret',
    });
    const far = await subscribe(b.mq, 'q.>');
    for (const queue of ['q.secret', 'q.open']) await a.mq.send(queue, queue);
    await eventually(() => far.bodies).toEqual(['q.open']);
    expect((await a.mq.receive('q.secret')).text()).toBe('q.secret');
    expect(textsOf(crossed)).toEqual(['q.open']);
  });

  it('staticBridge forwards its list, and never asks for demand', async () => {
    const connector = { staticBridge: true, staticallyIncludedDestinations: 'listed' };
    const { a, b } = await bridged(connector);
    await subscribe(b.mq, 'wanted');
    for (const queue of ['wanted', 'listed']) await a.mq.send(queue, queue);
    await eventually(() => b.depth('listed')).toBe(1);
    expect([a.depth('wanted'), a.consumers('wanted')]).toEqual([1, 0]);
  });

  it('passes on neither advisories nor the demand of a browser', async () => {
    const { a, b, crossed } = await bridged();
    await a.mq.send('stays', 'here');
    const { bodies } = await subscribe(b.mq, 'topic://>', { selector: 'plain = true' });
    await browse(b.mq, 'stays');
    await untilHeard(a, b);
    await a.mq.send('topic://news', 'news', { properties: { plain: true } });
    await eventually(() => bodies).toEqual(['news']);
    expect(crossed.map(({ destination }) => destination.name)).toEqual(['news']);
  });

  it.each([true, false])('bridgeTempDestinations=%s', async (bridgeTempDestinations) => {
    const { a, b } = await bridged({ bridgeTempDestinations, dynamicallyIncludedDestinations: 'marker' });
    await b.mq.createTemporary();
    await untilHeard(a, b);
    const temporaries = () => Object.keys(a.broker.stats().destinations).filter((name) => name.startsWith('temp-'));
    expect(temporaries()).toHaveLength(bridgeTempDestinations ? 1 : 0);
    await b.mq.close();
    await eventually(temporaries).toEqual([]);
  });

  it.each([
    [true, true, 1],
    [true, false, 0],
    [false, true, 0],
  ])('useVirtualDestSubs=%s on the connector and %s on the far broker', async (near, far, consumers) => {
    const { a, b } = await bridged({ useVirtualDestSubs: near }, {}, { useVirtualDestSubs: far });
    const queue = await subscribe(b.mq, 'Consumer.billing.VirtualTopic.orders');
    await untilHeard(a, b);
    expect(a.consumers('topic://VirtualTopic.orders')).toBe(consumers);
    await queue.close();
    await eventually(() => a.consumers('topic://VirtualTopic.orders')).toBe(0);
  });
});

describe('subscriptions', () => {
  it('conduitSubscriptions merges consumers, drops selectors, and ends with the last of them', async () => {
    const { a, b, crossed } = await bridged();
    const [red, all] = [await subscribe(b.mq, 'topic://t', { selector: 'n = 1' }), await subscribe(b.mq, 'topic://t')];
    await untilHeard(a, b);
    expect(a.consumers('topic://t')).toBe(1);
    await all.close();
    await untilHeard(a, b, 'second-marker');
    for (const n of [0, 1]) await a.mq.send('topic://t', String(n), { properties: { n } });
    await eventually(() => red.bodies).toEqual(['1']);
    expect(textsOf(crossed)).toEqual(['0', '1']);
    await red.close();
    await eventually(() => a.consumers('topic://t')).toBe(0);
  });

  it('sends a topic message across once, however many subscriptions match it', async () => {
    const { a, b, crossed } = await bridged({ conduitSubscriptions: false });
    const consumers = await Promise.all(['t.a', 't.a', 't.>'].map((topic) => subscribe(b.mq, `topic://${topic}`)));
    await untilHeard(a, b);
    await a.mq.sendAll('topic://t.a', labelled(20));
    await eventually(() => consumers.map(({ bodies }) => bodies)).toEqual(Array(3).fill(labelled(20)));
    expect(textsOf(crossed)).toEqual(labelled(20));
  });

  it.each([
    [false, 5],
    [true, 10],
  ])('decreaseNetworkConsumerPriority=%s leaves a local consumer %i of 10', async (decrease, share) => {
    const { a, b } = await bridged({ decreaseNetworkConsumerPriority: decrease });
    // A broker passes over a consumer whose prefetch is full, whatever its priority.
    const roomy = { prefetch: 10 };
    const [near, far] = [await subscribe(a.mq, 'work', roomy), await subscribe(b.mq, 'work', roomy)];
    await untilHeard(a, b);
    await a.mq.sendAll('work', labelled(10));
    await eventually(() => [near.bodies.length, far.bodies.length]).toEqual([share, 10 - share]);
  });

  it.each([
    [false, 2],
    [true, 1],
  ])('suppressDuplicateQueueSubscriptions=%s gives a consumer with two routes %i', async (suppress, count) => {
    const connector = { networkTTL: 2, suppressDuplicateQueueSubscriptions: suppress };
    const [a, b, c] = await network([[1, 2], [2], []], connector);
    await subscribe(c.mq, 'work');
    await until(() => b.consumers('work') === 1);
    await untilHeard(a, b, 'marker-of-b');
    await untilHeard(a, c, 'marker-of-c');
    await eventually(() => a.consumers('work')).toBe(count);
  });

  it('takes up a suppressed route when the better one is lost', async () => {
    const { a: b, b: c, proxy } = await bridged({ networkTTL: 2 });
    const direct = await owned(startFaultProxy(c.uri));
    const connector = { uri: toEach(b, direct), networkTTL: 2, suppressDuplicateQueueSubscriptions: true };
    const a = await bundled({ networkConnectors: [connector] });
    await until(() => c.broker.stats().connections === 3 && proxy.links.length === 1);
    const { bodies } = await subscribe(c.mq, 'work');
    await subscribe(c.mq, 'topic://marker');
    await until(() => a.consumers('topic://marker') === 2);
    await a.mq.send('work', 'direct');
    await eventually(() => [bodies, a.depth('work'), b.enqueued('work')]).toEqual([['direct'], 0, 0]);
    await direct.close();
    await a.mq.send('work', 'around');
    await eventually(() => [bodies, b.enqueued('work')]).toEqual([['direct', 'around'], 1]);
  });
});

describe('durable subscribers', () => {
  async function subscribeAndRestart(connector, clientIds) {
    const b = await bundled();
    const options = { name: 'a', dataDir: scratchDirectory(), networkConnectors: [{ uri: toEach(b), ...connector }] };
    const before = await bundled(options);
    const clients = await Promise.all(clientIds.map((clientId) => clientOf(b, { clientId })));
    const consumers = await Promise.all(clients.map((client) => subscribe(client, 'topic://t', { durable: 'd' })));
    await until(() => before.consumers('topic://t') === clientIds.length);
    await Promise.all([...consumers.map(({ close }) => close()), before.mq.close()]);
    await before.broker.stop();
    const a = await bundled(options);
    await untilHeard(a, b);
    return { a, b, clients };
  }

  it.each([false, true])('dynamicOnly=%s, when a bridge starts while its subscriber is away', async (dynamicOnly) => {
    const { a, b, clients } = await subscribeAndRestart({ dynamicOnly }, ['reader']);
    await a.mq.sendAll('topic://t', labelled(3));
    expect(a.consumers('topic://t')).toBe(dynamicOnly ? 0 : 1);
    await eventually(() => [a.depth('topic://t'), b.depth('topic://t')]).toEqual(dynamicOnly ? [3, 0] : [0, 3]);
    const { bodies } = await subscribe(clients[0], 'topic://t', { durable: 'd' });
    await eventually(() => bodies).toEqual(labelled(3));
  });

  it('keeps forwarding for one when another unsubscribes after a restart', async () => {
    const { a, clients } = await subscribeAndRestart({}, ['leaves', 'stays']);
    await clients[0].unsubscribe('d');
    await eventually(() => a.consumers('topic://t')).toBe(1);
    await a.mq.send('topic://t', 'still');
    const { bodies } = await subscribe(clients[1], 'topic://t', { durable: 'd' });
    await eventually(() => bodies).toEqual(['still']);
  });

  it('keeps what is published while the bridge is down, and lets no live subscriber put it out of order', async () => {
    const { a, b, proxy } = await bridged({ prefetchSize: 1 });
    const { bodies } = await subscribe(await clientOf(b, { clientId: 'reader' }), 'topic://t', { durable: 'd' });
    await subscribe(b.mq, 'topic://t');
    await untilHeard(a, b);
    proxy.refuse();
    proxy.links[0].cut();
    await until(() => a.consumers('topic://t') === 0);
    await a.mq.sendAll('topic://t', labelled(100));
    proxy.heal();
    await until(() => a.consumers('topic://t') === 2);
    await a.mq.send('topic://t', '100');
    await eventually(() => bodies).toEqual(labelled(101));
  });
});

describe('sending', () => {
  it('prefetchSize bounds what is unconfirmed', async () => {
    const { a, proxy, crossed } = await bridged({ prefetchSize: 3, staticallyIncludedDestinations: 'work,marker' });
    proxy.hold('toClient');
    await a.mq.sendAll('work', labelled(10));
    await a.mq.send('marker', 'marker');
    await eventually(() => textsOf(crossed)).toEqual([...labelled(3), 'marker']);
    proxy.release('toClient');
    await eventually(() => a.depth('work')).toBe(0);
  });

  it.each([
    [true, 2],
    [false, 1],
  ])('alwaysSyncSend=%s keeps %i of a persistent and a transient message until confirmed', async (sync, kept) => {
    const { a, b, proxy } = await bridged({ alwaysSyncSend: sync, staticallyIncludedDestinations: 'work' });
    proxy.hold('toClient');
    for (const persistent of [false, true]) await a.mq.send('work', String(persistent), { persistent });
    await until(() => b.depth('work') === 2);
    expect(a.depth('work')).toBe(kept);
  });

  it('name lets two connectors reach one broker, and a repeated one is reported', async () => {
    const b = await bundled({ name: 'b' });
    const connector = (name) => ({ name, uri: toEach(b), staticallyIncludedDestinations: name });
    const a = await bundled({ name: 'a', networkConnectors: ['one', 'two', 'two'].map(connector) });
    for (const queue of ['one', 'two']) await a.mq.send(queue, queue);
    await eventually(() => [b.depth('one'), b.depth('two')]).toEqual([1, 1]);
    await eventually(() => a.warnings).toEqual([expect.stringContaining('two_b_inbound_a is bridged already')]);
  });
});

describe('how far things travel', () => {
  it.each([
    [{}, 0, 0],
    [{ networkTTL: 2 }, 1, 1],
    [{ networkTTL: -1 }, 1, 1],
    [{ consumerTTL: 2 }, 1, 0],
    [{ messageTTL: 2 }, 0, 1],
  ])('%j along a chain of three', async (connector, demandAtFirst, messagesAtLast) => {
    const [a, b, c] = await network([[1], [2], []], { ...connector, staticallyIncludedDestinations: 'pushed' });
    await subscribe(c.mq, 'wanted');
    await until(() => b.consumers('wanted') === 1);
    await untilHeard(a, b);
    expect(a.consumers('wanted')).toBe(demandAtFirst);

    await a.mq.send('pushed', 'from the first');
    await until(() => b.enqueued('pushed') === 1);
    await b.mq.send('pushed', 'from the second');
    await until(async () => (await browse(c.mq, 'pushed')).includes('from the second'));
    expect(c.depth('pushed') - 1).toBe(messagesAtLast);
  });

  it.each([true, false])('replayWhenNoConsumers=%s, after the first broker has restarted', async (replay) => {
    const b = await bundled({ policies: [{ destinations: '>', replayWhenNoConsumers: replay }] });
    const options = { name: 'a', dataDir: scratchDirectory(), networkConnectors: [{ uri: toEach(b), duplex: true }] };
    const before = await bundled(options);
    await before.mq.sendAll('work', labelled(3));
    await b.mq.receive('work');
    await eventually(() => [before.depth('work'), b.depth('work')]).toEqual([0, 3]);
    await Promise.all([b.mq.close(), before.mq.close()]);
    await before.broker.stop();

    const a = await bundled(options);
    const { bodies } = await subscribe(a.mq, 'work');
    await until(() => b.consumers('work') === 1);
    await (await clientOf(b)).send('work', 'new');
    await eventually(() => bodies).toEqual([...(replay ? labelled(3) : []), 'new']);
  });
});
