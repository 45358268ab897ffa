import { AckType, ConsumerControl, ConsumerInfo, MessageAck } from '@steadywire/openwire';
import { Identity, socketEndpoint } from '@steadywire/transports';
import { parseUri } from 'steadywire/uri';
import { expect, it, onTestFinished } from 'vitest';
import { DirectTransport } from '../../packages/transports/src/direct/direct-transport.ts';
import {
  browse,
  collect,
  describeWithArtemis,
  eventually,
  failureOf,
  next,
  numbered,
  owned,
  shared,
  sharedArtemis,
  startArtemisPeer,
  uniqueName,
  until,
} from '../support/vitest.ts';
import { fill, manage, open, openProxied, take } from './support.ts';

const AT_ONCE = { initialRedeliveryDelay: 0, redeliveryDelay: 0 };
const dispatches = (frames) => frames.toClient.filter(({ message }) => message);

describeWithArtemis('consuming from Artemis', () => {
  const broker = sharedArtemis();
  const peer = shared(startArtemisPeer);

  it('names the product, and not the version of its OpenWire library', async () => {
    const { status } = await open(broker.uri);
    expect(status.broker).toMatchObject({ product: 'ActiveMQ Artemis', version: undefined });
  });

  it('reads a message from another protocol, which has no producer', async () => {
    const queue = uniqueName();
    await (await (await owned(peer.connect(broker.uri))).session('auto')).send(queue, 'from core');
    expect(await take(await open(broker.uri), queue, 1)).toEqual(['from core']);
  });

  it('reads compressed text, whose stream Artemis leaves unfinished', async () => {
    const [client, queue, text] = [await open(`${broker.uri}?jms.useCompression=true`), uniqueName(), 'é'.repeat(5000)];
    await client.send(queue, text);
    expect(await take(client, queue, 1)).toEqual([text]);
  });

  it('waits for a message with one pull, and takes no more than it asked for', async () => {
    const [{ client, frames }, queue] = [await openProxied(broker), uniqueName()];
    for (let poll = 0; poll < 3; poll++) expect(await client.receive(queue, { timeout: 0 })).toBeUndefined();
    expect(await client.receive(queue, { timeout: 200 })).toBeUndefined();
    expect(frames.toBroker.filter(({ kind }) => kind === 'MessagePull').length).toBeLessThan(10);
    expect(await client.receive(queue, { timeout: 0 })).toBeUndefined();
    const waiting = client.receive(queue);
    await fill(client, queue, numbered(5));
    expect((await waiting).text()).toBe('1');
    expect(await take(await open(broker.uri), queue, 4)).toEqual(numbered(4, 2));
  });

  it('renews a pull only once it knows that the old one has brought nothing', async () => {
    const [{ client, proxy }, other, queue] = [await openProxied(broker), await open(broker.uri), uniqueName()];
    const written = [];
    let isEmpty = false;
    proxy.onFrame(async ({ direction, decode }) => {
      const { kind, message } = decode();
      if (direction === 'toBroker') written.push(kind);
      if (direction === 'toBroker' || kind !== 'MessageDispatch') return;
      if (message) {
        await until(() => written.includes('ConnectionControl') || written.includes('MessagePull'));
      } else if (!isEmpty) {
        isEmpty = true;
        // Before 2.42 the empty pull still has its credit, so the first of these comes behind the empty dispatch.
        await fill(other, queue, numbered(2));
        written.length = 0;
      }
    });
    expect((await client.receive(queue)).text()).toBe('1');
    await client.send(uniqueName(), 'behind any further pull');
    expect(await take(other, queue, 1)).toEqual(['2']);
  });

  it('keeps to a prefetch that grows and shrinks, whatever is unacknowledged', async () => {
    const [other, queue, identity, held] = [await open(broker.uri), uniqueName(), new Identity(), []];
    await fill(other, queue, numbered(12));
    const transport = new DirectTransport(socketEndpoint(parseUri(broker.uri)), identity, {
      groupCommit: false,
      maxCacheSize: 1,
    });
    onTestFinished(() => transport.close());
    await transport.on('command', ({ message }) => message && held.push(message)).connect();
    const consumer = { consumerId: identity.newConsumerId(), destination: { kind: 'queue', name: queue } };
    const request = (command) =>
      new Promise((resolve) => transport.send({ ...command, responseRequired: true }, resolve));
    const resize = (prefetch) => request(ConsumerControl.create({ ...consumer, prefetch }));
    const acknowledge = ({ messageId }) =>
      request(
        MessageAck.create({ ...consumer, ackType: AckType.individual, lastMessageId: messageId, messageCount: 1 }),
      );
    const waiting = async () => (await browse(other, queue)).length;

    await request(ConsumerInfo.create({ ...consumer, prefetchSize: 2 }));
    await until(() => held.length === 2);
    await resize(5);
    await until(() => held.length >= 5);
    await resize(2);
    for (const message of held.slice(0, 3)) await acknowledge(message);
    expect([held.length, await waiting()]).toEqual([5, 7]);
    await acknowledge(held[3]);
    await until(() => held.length >= 6);
    expect([await take(other, queue, 6), held.length]).toEqual([numbered(6, 7), 6]);
  });

  it('does not stall when the broker takes away the credit of a prefetch that has grown', async () => {
    const [{ client, proxy }, queue] = [await openProxied(broker), uniqueName()];
    await fill(client, queue, numbered(2));
    let controls = 0;
    proxy.onFrame(({ decode }) => (decode().kind === 'ConsumerControl' && ++controls === 1 ? 'drop' : undefined));
    const stream = client.messages(queue);
    await stream.next();
    expect((await stream.next()).value.text()).toBe('2');
    await stream.return();
  });

  it('gives a consumer that reads on what an idle one has no room for', async () => {
    const [client, queue] = [await open(broker.uri), uniqueName()];
    await fill(client, queue, numbered(4));
    const idle = client.messages(queue);
    await idle.next();
    expect(await take(client, queue, 3)).toEqual(numbered(3, 2));
    await idle.return();
  });

  it.each([0, 2])('acknowledges to each member of a composite, with a prefetch of %i', async (prefetch) => {
    const [client, a, b] = [await open(broker.uri), uniqueName(), uniqueName()];
    await fill(client, a, numbered(10));
    await fill(client, b, numbered(10, 11));
    await client.send(`${a},${b}`, '21');
    expect(await browse(client, `${a},${b}`)).toHaveLength(22);
    const texts = await take(client, `${a},${b}`, 22, { prefetch });
    expect(texts.sort()).toEqual([...numbered(21), '21'].sort());
    expect([...(await browse(client, a)), ...(await browse(client, b))]).toEqual([]);
  });

  it('does not count what a composite consumer only prefetched as delivered', async () => {
    const [{ client, frames }, a, b] = [await openProxied(broker), uniqueName(), uniqueName()];
    await fill(client, a, numbered(2));
    const stream = client.messages(`${a},${b}`);
    await stream.next();
    await client.send(b, '3');
    await until(() => dispatches(frames).length === 3);
    await stream.return();
    const counts = [];
    for (const queue of [a, a, b]) counts.push((await client.receive(queue)).deliveryCount);
    expect(counts).toEqual([2, 1, 1]);
  });

  it('acknowledges no unhandled message in a range that follows a rollback', async () => {
    const [client, queue] = [await open(broker.uri), uniqueName()];
    await fill(client, queue, numbered(5));
    const receive = () => client.receive(queue, { prefetch: 10, redelivery: AT_ONCE });
    const [first, second, third] = [await receive(), await receive(), await receive()];
    await failureOf(client.transaction((tx) => tx.ack(second).then(() => Promise.reject(new Error('no')))));
    const held = [third];
    while (held.at(-1).text() !== '2') held.push(await receive());
    await Promise.all([first.ack(), held.at(-1).ack()]);
    await client.close();
    expect(await browse(await open(broker.uri), queue)).toEqual(['3', '4', '5']);
  });

  it('lets a transaction read more than the prefetch, and keeps to the prefetch afterwards', async () => {
    const [{ client, frames }, queue] = [await openProxied(broker), uniqueName()];
    await fill(client, queue, numbered(20));
    await client.transaction(async (tx) => {
      for (let count = 0; count < 10; count++) await tx.ack(await client.receive(queue, { prefetch: 2 }));
    });
    await until(() => dispatches(frames).length >= 12);
    expect(await take(await open(broker.uri), queue, 8)).toEqual(numbered(8, 13));
  });

  it('commits an acknowledgement whose consumer has been closed since', async () => {
    const [client, queue] = [await open(broker.uri), uniqueName()];
    await fill(client, queue, numbered(2));
    await client.transaction(async (tx) => {
      const stream = client.messages(queue);
      await tx.ack((await stream.next()).value);
      await stream.return();
    });
    expect(await browse(client, queue)).toEqual(['2']);
  });

  it('delivers a message once more, not twice, after its commit is refused', async () => {
    const [client, queue, results] = [await open(broker.uri), uniqueName(), uniqueName()];
    const properties = { _AMQ_DUPL_ID: 'taken' };
    await client.send(results, 'earlier', { properties });
    await fill(client, queue, numbered(2));
    const receive = () => client.receive(queue, { prefetch: 1, redelivery: AT_ONCE });
    const forward = (options) =>
      client.transaction(async (tx) => {
        const message = await receive();
        await tx.ack(message);
        await tx.send(results, message.text(), options);
      });
    expect(await failureOf(forward({ properties }))).toMatchObject({ code: 'TRANSACTION_ROLLED_BACK' });
    await forward({});
    await forward({});
    expect(await browse(client, results)).toEqual(['earlier', '1', '2']);
    expect(await browse(client, queue)).toEqual([]);
  });

  it('refuses by name what Artemis would ignore', async () => {
    const client = await open(broker.uri, { clientId: uniqueName() });
    const refusal = (word) => ({ code: 'UNSUPPORTED', message: expect.stringContaining(word) });
    const consume = (destination, options) => failureOf(client.consume(destination, () => {}, options));
    expect(await consume('a', { exclusive: true })).toMatchObject(refusal('exclusive'));
    expect(await consume('topic://a,b', { durable: 'both' })).toMatchObject(refusal('durable'));
    const schedule = { period: 1000, repeat: 2 };
    expect(await failureOf(client.send('a', 'x', { schedule }))).toMatchObject(refusal('schedule'));
  });

  it('reports a selector that Artemis cannot read', async () => {
    const refusal = failureOf((await open(broker.uri)).consume(uniqueName(), () => {}, { selector: 'a = = 1' }));
    expect(await refusal).toMatchObject({ code: 'INVALID_SELECTOR' });
  });

  it('skips only its own messages with noLocal, whatever the client id and selector', async () => {
    const [client, topic] = [await open(broker.uri, { clientId: uniqueName() }), `topic://${uniqueName()}`];
    const seen = await collect(client, topic, { noLocal: true, selector: 'JMSPriority = 4 OR JMSPriority = 5' });
    await client.send(topic, 'own');
    await (await open(broker.uri)).send(topic, 'other');
    await eventually(() => seen).toEqual(['other']);
  });

  it('counts a browsed message as a first delivery', async () => {
    const [client, queue] = [await open(broker.uri), uniqueName()];
    await client.send(queue, 'x');
    expect(await browse(client, queue, (message) => message.deliveryCount)).toEqual([1]);
  });

  it('holds a delayed message back until it is due', async () => {
    const [client, queue, start] = [await open(broker.uri), uniqueName(), Date.now()];
    await client.send(queue, 'tomorrow', { delay: 86_400_000 });
    await client.send(queue, 'soon', { delay: 200 });
    expect(await take(client, queue, 1)).toEqual(['soon']);
    expect(Date.now() - start).toBeGreaterThanOrEqual(200);
  });

  it('shows where a dead letter came from', async () => {
    const [client, queue] = [await open(broker.uri), uniqueName()];
    await client.send(queue, 'bad');
    await (await client.receive(queue, { redelivery: { maximumRedeliveries: 0 } })).nack(new Error('too bad'));
    const letter = await client.receive('DLQ');
    await letter.ack();
    expect(letter.originalDestination).toBe(`queue://${queue}`);
    expect(letter.properties.dlqDeliveryFailureCause).toContain('too bad');
  });

  it.each([
    ['queue', (name) => name, {}],
    ['durable subscription', (name) => `topic://${name}`, { durable: 'kept' }],
  ])('shows a %s each retry of a dead letter, before and after a lost link', async (_, form, options) => {
    const [{ client, proxy }, name] = [await openProxied(broker, { clientId: uniqueName() }), uniqueName()];
    const operator = await open(broker.uri);
    let tries = 0;
    await client.consume(form(name), (message) => (++tries < 4 ? message.deadLetter('not yet') : undefined), options);
    await operator.send(form(name), 'again');
    for (const round of [1, 2, 3]) {
      await eventually(() => browse(operator, 'DLQ')).toEqual(['again']);
      expect(tries).toBe(round);
      if (round > 1) await Promise.all([next(client, 'resumed'), proxy.cut()]);
      await manage(operator, 'queue.DLQ', 'retryMessages');
      await until(() => tries > round);
    }
    expect([await browse(operator, 'DLQ'), client.status.counters.suppressed]).toEqual([[], 0]);
  });

  it("keeps a closed topic consumer's queue until the connection ends", async () => {
    const [client, other, topic] = [await open(broker.uri), await open(broker.uri), `topic://${uniqueName()}`];
    await (await client.consume(topic, () => {})).close();
    await fill(client, topic, numbered(3));
    const depth = async () => (await other.stats(topic)).reduce((sum, row) => sum + row.depth, 0);
    await eventually(depth).toBe(3);
    await client.close();
    await eventually(depth).toBe(0);
  });

  it("does not take a subscriber's message for a dead letter because another rejected its copy", async () => {
    const [client, topic] = [await open(broker.uri, { clientId: uniqueName() }), `topic://${uniqueName()}`];
    for (const durable of ['rejects', 'away']) await (await client.consume(topic, () => {}, { durable })).close();
    await client.send(topic, 'bad');
    await client.consume(topic, (message) => message.deadLetter('too bad'), { durable: 'rejects' });
    await (await client.receive('DLQ')).ack();
    const origins = [];
    await client.consume(topic, (message) => void origins.push(message.originalDestination), { durable: 'away' });
    await eventually(() => origins).toEqual([undefined]);
  });

  it('reads each queue of a multicast address as address::queue', async () => {
    const [client, address] = [await open(broker.uri), uniqueName()];
    const [first, second] = [
      await collect(client, `${address}::${address}1`),
      await collect(client, `${address}::${address}2`),
    ];
    await client.send(`topic://${address}`, 'both');
    await eventually(() => [first, second]).toEqual([['both'], ['both']]);
  });

  it('keeps a durable consumer and replies when the broker still holds the old connection', async () => {
    const { client, proxy } = await openProxied(broker, { clientId: uniqueName() });
    const [other, topic, service] = [await open(broker.uri), `topic://${uniqueName()}`, uniqueName()];
    const seen = await collect(client, topic, { durable: 'kept' });
    await other.consume(service, (request) => request.reply(request.text()).then(() => {}));
    await client.request(service, 'before');
    const [old] = proxy.links;
    const [reaction, resumed] = [
      Promise.race([next(client, 'retrying'), next(client, 'resumed')]),
      next(client, 'resumed'),
    ];
    old.cutClientSide();
    await reaction;
    await fill(other, topic, numbered(3));
    old.cut();
    await resumed;
    // The broker may requeue what the old connection had after the new one has subscribed.
    await eventually(() => seen.toSorted()).toEqual(numbered(3));
    expect((await client.request(service, 'after')).text()).toBe('after');
  });
});
