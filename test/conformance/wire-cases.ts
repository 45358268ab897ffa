// What takes exact commands to stage: replays, each kind of acknowledgement and limits.
import { ConsumerControl, encodeMap } from '@steadywire/openwire';
import { expect, it, vi } from 'vitest';
import { eventually, owned, uniqueName } from '../support/vitest.ts';
import { textOf, WirePeer } from '../support/wire-peer.ts';
import { CLASSIC } from './traits.ts';

export function wireCases(broker, traits = CLASSIC) {
  const logIn = (info) => owned(WirePeer.logIn(broker.uri, { ...traits.login(), ...info }));

  async function staged(count, consumerFields) {
    const [peer, queue] = [await logIn(), `own-dlq.${uniqueName('acks')}`];
    for (let n = 1; n <= count; n++) await peer.send(queue, `${n}`);
    const consumerId = await peer.consume(queue, consumerFields);
    async function browse(name) {
      await using reader = await WirePeer.logIn(broker.uri);
      return await reader.browse(name);
    }
    const left = async () => {
      if (!traits.browsesInFlight) await peer.removeConsumers();
      return browse(queue);
    };
    return { peer, queue, consumerId, browse, left, dead: () => browse(traits.ownDeadLetters(queue)) };
  }

  it('consumes a range by a standard ack, and one message by an individual ack', async () => {
    const { peer, left } = await staged(5);
    const got = await peer.take(5);
    await peer.ack('standard', got.slice(1, 3));
    await peer.ack('individual', got.slice(4));
    await peer.ack('redelivered', got.slice(0, 1));
    expect(await left()).toEqual(['1', '4']);
  });

  it('refuses a standard ack that miscounts, and ignores an individual ack that is repeated', async () => {
    const { peer, left } = await staged(3);
    const got = await peer.take(3);
    await expect(peer.ack('standard', got, { messageCount: 2 })).rejects.toThrow(/Unmatched acknowledge/);
    for (const _ of 'twice') await peer.ack('individual', got.slice(0, 1));
    expect(await left()).toEqual(['2', '3']);
  });

  it('widens the prefetch by a delivered ack or a ConsumerControl, and consumes nothing', async () => {
    const { peer, left, consumerId } = await staged(5, { prefetchSize: 2 });
    const got = await peer.take(2);
    await peer.ack('delivered', got.slice(0, 1));
    expect(textOf(await peer.next())).toBe('3');
    await peer.request(ConsumerControl.create({ consumerId, destination: got[0].destination, prefetch: 3 }));
    expect(textOf(await peer.next())).toBe('4');
    expect([await left(), peer.inbox]).toEqual([['1', '2', '3', '4', '5'], []]);
  });

  it('dead-letters a range by a poison ack', async () => {
    const { peer, left, dead } = await staged(3);
    await peer.ack('poison', (await peer.take(3)).slice(0, 2));
    expect([await left(), await dead()]).toEqual([['3'], ['1', '2']]);
  });

  it('dead-letters a message that expired at its consumer', async () => {
    const { peer, queue, browse, dead } = await staged(0);
    let expiration = 0;
    for (let ttl = 100; Date.now() >= expiration; ttl *= 2) {
      expiration = Date.now() + ttl;
      await peer.send(queue, 'late', { expiration });
      await browse(queue);
    }
    const got = await peer.take(1);
    await eventually(Date.now).toBeGreaterThan(expiration);
    await peer.ack('expired', got);
    await eventually(dead).toContain('late');
  });

  it.each([false, true])(
    'dead-letters a message that has expired when it arrives (transacted: %s)',
    async (isTransacted) => {
      const { peer, queue, left, dead } = await staged(0);
      const transaction = isTransacted ? await peer.begin() : undefined;
      await peer.send(queue, 'late', { expiration: 1, transactionId: transaction?.transactionId });
      await transaction?.commit();
      await eventually(dead).toEqual(['late']);
      expect(await left()).toEqual([]);
    },
  );

  it('drops the oldest messages of a slow topic subscriber, where the policy says so', async () => {
    const [peer, topic] = [await logIn(), { kind: 'topic', name: `lossy.${uniqueName('t')}` }];
    await peer.consume(topic, { prefetchSize: 2 });
    for (let n = 1; n <= 10; n++) {
      await peer.send(topic, `${n}`);
      if (n === 2) await eventually(() => peer.inbox.filter(({ message }) => message)).toHaveLength(2);
    }
    const texts = [];
    while (texts.at(-1) !== '10') {
      const dispatch = await peer.next();
      texts.push(textOf(dispatch));
      await peer.ack('standard', [dispatch]);
    }
    expect(texts).toEqual(['1', '2', '8', '9', '10']);
  });

  it('frees a message group at a negative sequence, and marks the first message of each run', async () => {
    const { peer, queue } = await staged(0);
    const firsts = [];
    for (const groupSequence of [1, 2, -1, 1]) {
      await peer.send(queue, 'x', { groupId: 'g', groupSequence });
      firsts.push((await peer.next()).message.groupFirstForConsumer);
    }
    expect(firsts).toEqual([true, false, false, true]);
  });

  it('repeats a scheduled message without end at -1', async () => {
    const [peer, topic] = [await logIn(), { kind: 'topic', name: uniqueName('beat') }];
    await peer.consume(topic);
    const schedule = Object.entries({ AMQ_SCHEDULED_PERIOD: 100, AMQ_SCHEDULED_REPEAT: -1 });
    await peer.send(topic, 'tick', { marshalledProperties: encodeMap(schedule) });
    expect((await peer.take(3)).map(textOf)).toEqual(['tick', 'tick', 'tick']);
  });

  it('fails the commit of a transaction in which a send failed', async () => {
    const [peer, queue] = [await logIn(), uniqueName('doomed')];
    const { transactionId, commit } = await peer.begin();
    peer.link.write(peer.message(queue, 'good', { transactionId }));
    peer.link.write(peer.message({ kind: 'temp-queue', name: 'ID:nobody:1' }, 'bad', { transactionId }));
    expect((await peer.next('ConnectionError')).exception.className).toMatch(/DestinationDoesNotExist/);
    await expect(commit()).rejects.toThrow(/roll(ed )?back/i);
    expect(await peer.browse(queue)).toEqual([]);
  });

  it.each(['the link', 'the broker'])('suppresses the replay of consumed sends after losing %s', async (lost) => {
    const { peer, queue } = await staged(2);
    await peer.ack('standard', await peer.take(2));
    if (!traits.endsOldConnection) await peer.leave();
    if (lost === 'the broker') await broker.restart();
    const again = await logIn({ id: peer.id, failoverReconnect: true });
    await peer.closed;
    for (const sequence of [1, 2, 3]) await again.send(queue, `${sequence}`, { sequence });
    expect(await again.browse(queue)).toEqual(['3']);
  });
}

export function limitCases(broker, traits = CLASSIC) {
  // A seat comes free a moment after its link has closed.
  const logIn = (info) => vi.waitFor(() => owned(WirePeer.logIn(broker.uri, info)), 20_000);

  it('tells a client of the cluster, and asks it to rebalance unless it has just moved', async () => {
    for (const failoverReconnect of [false, true]) {
      const client = await logIn({ manageable: true, faultTolerant: true, failoverReconnect });
      expect(await client.next('ConnectionControl')).toMatchObject({
        connectedBrokers: expect.stringMatching(`^tcp://[^,]+:${new URL(broker.uri).port}$`),
        rebalanceConnection: !failoverReconnect,
      });
    }
  });

  it('turns away a connection beyond maximumConnections', async () => {
    for (const _ of [1, 2, 3]) await logIn();
    await expect(WirePeer.open(broker.uri)).rejects.toMatchObject({ code: expect.stringMatching(/^CONNECT/) });
  });

  it("refuses sends once several queues together fill the broker's memory", async () => {
    const peer = await logIn();
    let taken = 0;
    const filling = async () => {
      for (; taken < 100; taken++) await peer.send(`spread.${taken % 8}`, 'x'.repeat(1020), { persistent: false });
    };
    await expect(filling()).rejects.toThrow(/ResourceAllocationException/);
    expect(taken).toBeGreaterThanOrEqual(traits.smallRoom[0]);
    expect(taken).toBeLessThanOrEqual(traits.smallRoom[1]);
  });
}
