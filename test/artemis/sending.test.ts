import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it } from 'vitest';
import {
  browse,
  collect,
  describeWithArtemis,
  failureOf,
  next,
  numbered,
  sharedArtemis,
  uniqueName,
  until,
} from '../support/vitest.ts';
import { fill, open, openProxied, take } from './support.ts';

const ANN = { username: 'ann', password: 'secret' };
const limited = (policy) => ({ 'max-size-bytes': '32K', 'address-full-policy': policy });
const padded = (count, first = 1) => numbered(count, first).map((number) => number.padEnd(1000));

describeWithArtemis('sending to Artemis', () => {
  const broker = sharedArtemis({
    users: [ANN],
    acceptor: { useKeepAlive: false },
    rights: { 'shut.#': { consume: 'users' }, 'fixed.#': { send: 'users', consume: 'users' } },
    addressSettings: {
      'block.#': limited('BLOCK'),
      'fail.#': limited('FAIL'),
      'missing.#': { 'auto-create-queues': false, 'auto-create-addresses': false },
    },
  });

  /** Sends until the address is full. Gives the texts, and the promise of the send that waits. */
  async function fillUp(client, queue) {
    const texts = [];
    const isFull = () => broker.log.some((line) => line.includes('AMQ222183') && line.includes(queue));
    for (;;) {
      const [text] = padded(1, texts.length + 1);
      texts.push(text);
      let isSent = false;
      const waiting = client.send(queue, text).then(() => (isSent = true));
      await until(() => isSent || isFull());
      if (!isSent) return { texts, waiting };
    }
  }

  it.each([
    ['shut', 'NOT_AUTHORIZED'],
    ['fixed', 'NOT_AUTHORIZED'],
    ['missing', 'INVALID_DESTINATION'],
  ])('rejects a send to a %s queue with %s, in a transaction or not', async (prefix, code) => {
    const [client, queue] = [await open(broker.uri, ANN), `${prefix}.${uniqueName()}`];
    await collect(client, uniqueName());
    const [before, refusal, after] = await Promise.all([
      client.send('fine', 'x'),
      failureOf(client.send(queue, 'x')),
      client.send('fine', 'x'),
    ]);
    expect([before.id, refusal, after.id]).toMatchObject([
      expect.any(String),
      { code, outcome: 'refused' },
      expect.any(String),
    ]);
    const rollback = await failureOf(client.transaction((tx) => tx.send(queue, 'x')));
    expect(rollback).toMatchObject({ code: 'TRANSACTION_ROLLED_BACK', cause: { code } });
  });

  it('rejects a send to a missing topic, whose id Artemis keeps, and its resend too', async () => {
    const [{ client, proxy }, topic] = [await openProxied(broker, ANN), `topic://missing.${uniqueName()}`];
    expect(await failureOf(client.send(topic, 'x'))).toMatchObject({ code: 'INVALID_DESTINATION', outcome: 'refused' });
    proxy.onFrame(({ decode }) => {
      if (decode().kind !== 'ExceptionResponse') return 'forward';
      proxy.onFrame(undefined);
      return 'cut';
    });
    expect(await failureOf(client.send(topic, 'x'))).toMatchObject({ code: 'INVALID_DESTINATION', outcome: 'unknown' });
  });

  it('pipelines on one link, even with group commit', async () => {
    const [{ client, proxy, frames }, queue] = [await openProxied(broker, { ...ANN, groupCommit: true }), uniqueName()];
    // The first batch of a connection waits for its transaction to begin.
    await fill(client, uniqueName(), numbered(2));
    frames.toBroker.length = 0;
    proxy.hold('toClient');
    const sent = fill(client, queue, numbered(100));
    await until(() => frames.toBroker.filter(({ kind }) => kind === 'Message').length === 100);
    proxy.release();
    await sent;
    expect([await browse(client, queue), proxy.linkCount]).toEqual([numbered(100), 1]);
  });

  it('says exactly which sends a full address refused', async () => {
    const [client, queue, texts] = [await open(broker.uri, ANN), `fail.${uniqueName()}`, padded(60)];
    const results = await Promise.allSettled(texts.map((text) => client.send(queue, text)));
    const refusals = results
      .filter(({ status }) => status === 'rejected')
      .map(({ reason }) => `${reason.code} ${reason.outcome}`);
    expect(new Set(refusals)).toEqual(new Set(['BROKER_FULL refused']));
    expect(await browse(client, queue)).toEqual(texts.filter((_, index) => results[index].status === 'fulfilled'));
  });

  it('leaves nothing of a send that an address refused while an operator had blocked it', async () => {
    const [client, queue] = [await open(broker.uri, ANN), uniqueName()];
    const manage = (operation) =>
      client.request('activemq.management', '[]', {
        properties: { _AMQ_ResourceName: `address.${queue}`, _AMQ_OperationName: operation },
      });
    await client.send(queue, 'before');
    await manage('block');
    expect(await failureOf(client.send(queue, 'refused'))).toMatchObject({ code: 'BROKER_FULL', outcome: 'refused' });
    await manage('unblock');
    await client.send(queue, 'after');
    expect(await browse(client, queue)).toEqual(['before', 'after']);
  });

  it('refuses a send to two queues of one address, of which Artemis would drop the second', async () => {
    const refusal = await failureOf((await open(broker.uri, ANN)).send('twice::a,twice::b', 'x'));
    expect(refusal).toMatchObject({ code: 'UNSUPPORTED', outcome: 'not-sent' });
  });

  it('stores a blocked send that a transaction of the same client makes room for', async () => {
    const [client, queue] = [await open(broker.uri, ANN), `block.${uniqueName()}`];
    const { texts, waiting } = await fillUp(client, queue);
    await client.transaction(async (tx) => {
      for (const _ of texts.slice(1)) await tx.ack(await client.receive(queue));
    });
    await waiting;
    expect(await browse(client, queue)).toEqual(texts.slice(-1));
  });

  it('keeps a blocked send of a transaction out of the queue if that rolls back, and in it if not', async () => {
    const [client, queue] = [await open(broker.uri, ANN), `block.${uniqueName()}`];
    await collect(client, uniqueName());
    const { texts } = await fillUp(await open(broker.uri, ANN), queue);
    await failureOf(client.transaction((tx) => tx.send(queue, 'abandoned'), { timeout: 200 }));
    const committed = client.transaction((tx) => tx.send(queue, 'committed'));
    await client.send(uniqueName(), 'meanwhile');
    expect(await take(client, queue, texts.length + 1)).toEqual([...texts, 'committed']);
    await committed;
    expect(await browse(client, queue)).toEqual([]);
  });

  it('confirms no send that is only waiting for room, and so loses none with the link', async () => {
    const { client, proxy } = await openProxied(broker, ANN);
    const [queues, texts] = [numbered(8).map(() => `block.${uniqueName()}`), padded(100)];
    const confirmed = new Map(queues.map((queue) => [queue, []]));
    // The completion of a send to an open queue is what makes Artemis answer a blocked one.
    const sends = texts.flatMap((text) =>
      queues.flatMap((queue) => [
        client.send(queue, text).then(() => confirmed.get(queue).push(text)),
        client.send('busy', text),
      ]),
    );
    await Promise.all(sends.filter((_, index) => index % 2));
    const other = await open(broker.uri, ANN);
    for (const queue of queues)
      expect(await browse(other, queue)).toEqual(expect.arrayContaining([...confirmed.get(queue)]));
    const resumed = next(client, 'resumed');
    proxy.cut();
    await resumed;
    const taken = await Promise.all(queues.map((queue) => take(client, queue, texts.length)));
    await Promise.all(sends);
    for (const each of taken) expect(each).toEqual(texts);
  });

  it('keeps an idle link to an acceptor that sends no keep-alives', async () => {
    const query = '?wireFormat.maxInactivityDuration=1000&wireFormat.maxInactivityDurationInitalDelay=1000';
    const { client, proxy } = await openProxied(broker, ANN, query);
    const { linkCount } = proxy;
    await sleep(2500);
    await fill(client, uniqueName(), ['x']);
    expect(proxy.linkCount).toBe(linkCount);
  });
});
