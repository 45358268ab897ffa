import { describe, expect, it } from 'vitest';
import { BatchSize } from '../src/direct/batch-size.ts';
import { Identity, SendQueue } from '../src/index.ts';
import { DELAYED, KIB, LOST, numberOf, pending, takeAll, useFakeClock } from './fixtures.ts';
import { connected, elapse, quiet, stackOf } from './scripted-peer.ts';

useFakeClock();

describe('BatchSize', () => {
  const grow = (size, milliseconds, now = 0) =>
    Array.from({ length: 5 }, () => {
      size.noteCommitted(size.bytes, milliseconds, now);
      return size.bytes / KIB;
    });

  it.each([
    [0.1, [128, 256, 256, 256, 256]],
    [2, [128, 256, 512, 512, 512]],
    [50, [128, 256, 512, 1024, 1024]],
  ])('doubles from 64 KiB as far as pays when a commit takes %f ms', (milliseconds, sizes) => {
    expect(grow(new BatchSize(), milliseconds)).toEqual(sizes);
  });

  it('does not grow on batches that leave it unused', () => {
    const size = new BatchSize();
    size.noteCommitted(2 * KIB, 50, 0);
    expect(size.bytes).toBe(64 * KIB);
  });

  it('shrinks to a quarter at each push-back, down to 16 KiB, for five minutes', () => {
    const size = new BatchSize();
    grow(size, 50);
    size.notePushBack(512 * KIB, 0);
    expect([size.bytes, size.largestMessage]).toEqual([128 * KIB, 128 * KIB]);
    size.notePushBack(KIB, 0);
    expect(grow(size, 50, 299_999)).toEqual([16, 16, 16, 16, 16]);
    expect([grow(size, 50, 300_000), size.largestMessage]).toEqual([[32, 64, 128, 256, 512], 1024 * KIB]);
  });
});

describe('group commit', () => {
  /** A transport whose second connection is open and idle. `add` makes sends numbered from 1. */
  async function warm(context = {}) {
    const [stack, queue] = [await connected({ groupCommit: true, ...context }), new SendQueue()];
    stack.transport.takeFrom(queue);
    for (let number = 0; number < 8; number++) queue.add(pending(number));
    await quiet();
    stack.peer.received = [];
    const add = (list) =>
      list.map((fields, index) => {
        const send = pending(index + 1, { persistent: true, ...fields });
        queue.add(send);
        return send;
      });
    return { ...stack, add };
  }

  /** The numbers of the messages in order, with those of one transaction in an array. */
  function batchesAt(peer) {
    const groups = new Map();
    for (const message of peer.all('Message').filter(({ content }) => content !== null)) {
      const id = message.transactionId?.value;
      if (id === undefined) groups.set(message, numberOf(message));
      else groups.set(id, [...(groups.get(id) ?? []), numberOf(message)]);
    }
    return [...groups.values()];
  }

  it('reconnects if the credentials function gives no answer for ending a failed batch connection', async () => {
    let isMute = false;
    const credentials = () => (isMute ? new Promise(() => {}) : {});
    const { transport, peer, add } = await warm({ identity: new Identity({ credentials }) });
    peer.hold('ConnectionControl');
    add([{}, {}]);
    await quiet();
    isMute = true;
    [...peer.links].at(-1).destroy(LOST);
    await elapse(9000);
    expect(transport.state).toBe('connected');
    await elapse(1000);
    expect([transport.state, transport.signal.reason.code]).toEqual(['closed', 'TIMEOUT']);
  });

  const [TRANSIENT, TEMPORARY] = [{ persistent: false }, { destination: { kind: 'temp-queue', name: 't' } }];
  const OTHER = { destination: { kind: 'queue', name: 'other' } };
  const LARGE = { bytes: 40 * KIB };

  it.each([
    ['like messages', [{}, {}, {}], [[1, 2, 3]]],
    ['a lone message', [{}], [1]],
    ['two destinations, in turn', [{}, {}, OTHER, OTHER], [[1, 3, 2, 4]]],
    [
      'persistent and other messages',
      [{}, {}, TRANSIENT, TRANSIENT],
      [
        [1, 2],
        [3, 4],
      ],
    ],
    ['rising expiry', [{ expiration: 5 }, { expiration: 5 }, { expiration: 6 }, {}], [[1, 2, 3, 4]]],
    [
      'falling expiry',
      [{}, {}, { expiration: 5 }, { expiration: 6 }],
      [
        [1, 2],
        [3, 4],
      ],
    ],
    ['a scheduled message', [{}, {}, DELAYED, {}, {}], [[1, 2], 3, [4, 5]]],
    ['a temporary destination', [TEMPORARY, TEMPORARY], [1, 2]],
    [
      'more than a batch holds',
      [LARGE, LARGE, LARGE, LARGE],
      [
        [1, 2],
        [3, 4],
      ],
    ],
  ])('batches %s', async (_, list, batches) => {
    const { peer, add } = await warm();
    const sends = add(list);
    await quiet();
    expect([batchesAt(peer), sends.flatMap(({ outcomes }) => outcomes)]).toEqual([
      batches,
      list.map(() => 'confirmed'),
    ]);
  });

  it('resends singly', async () => {
    const [{ transport, peer }, queue] = [await connected({ groupCommit: true }), new SendQueue()];
    const numbers = Array.from({ length: 12 }, (_, index) => index + 1);
    for (const number of numbers) queue.add(pending(number, { persistent: true }));
    for (const send of takeAll(queue)) send.markSent({ brokerId: 'ID:a', isAtomic: true, hasBrokerFailed: false });
    queue.detach(LOST);
    transport.takeFrom(queue);
    await quiet();
    expect(batchesAt(peer)).toEqual(numbers);
  });

  it('opens no second connection for a small backlog, and closes an idle one', async () => {
    const [{ transport, peer }, queue] = [stackOf('pipe://a', { groupCommit: true }), new SendQueue()];
    transport.takeFrom(queue);
    await transport.connect();
    for (const [count, connections] of [
      [7, 1],
      [8, 2],
    ]) {
      for (let number = 0; number < count; number++) queue.add(pending(number));
      await quiet();
      expect(peer.links.size).toBe(connections);
    }
    await elapse(3000);
    expect(peer.links.size).toBe(1);
  });

  it('does not tell observers that a message was confirmed which it could not write', async () => {
    const { transport, add } = await warm();
    const confirmed = [];
    transport.on('response', (command, error) => error ?? confirmed.push(numberOf(command)));
    const sends = add([{}, { bytes: 300 * KIB }, {}]);
    await quiet();
    expect(sends.flatMap(({ outcomes }) => outcomes)).toEqual(['confirmed', 'not-sent', 'confirmed']);
    expect(confirmed).toEqual([1, 3]);
  });
});
