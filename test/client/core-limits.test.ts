// How the sends of one client share its link and its memory, and how they end.
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { describe, expect, it } from 'vitest';
import {
  drainJson,
  exchangeOf,
  FILLER,
  FULL_QUEUES,
  GROUP_COMMIT,
  isAddressedTo,
  isCommit,
  isPlain,
  isResponse,
  MODES,
  openSender,
} from '../loss/helpers.ts';
import {
  describeWithActiveMq,
  eventually,
  failureOf,
  numbers,
  sharedActiveMq,
  uniqueName,
  until,
} from '../support/vitest.ts';
import { open, openThroughProxy } from './helpers.ts';

const MIB = 2 ** 20;

setFlagsFromString('--expose-gc');
const collectGarbage = runInNewContext('gc');

function bytesHeld() {
  // The first collection only schedules the freeing of buffers.
  collectGarbage();
  collectGarbage();
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  return heapUsed + arrayBuffers;
}

/** Makes `count` calls, `atOnce` at a time, and gives the codes that they ended with. */
async function codesOf(count, atOnce, call) {
  const codes = new Set();
  for (let first = 0; first < count; first += atOnce) {
    const results = await Promise.allSettled(numbers(atOnce, first).map(call));
    for (const { reason } of results) codes.add(reason?.code ?? 'resolved');
  }
  return [...codes];
}

describeWithActiveMq('the limits of a client', () => {
  const broker = sharedActiveMq({ policies: FULL_QUEUES, storeAttributes: { journalDiskSyncStrategy: 'never' } });

  describe('with a backlog to one destination', () => {
    const BODY = 'x'.repeat(1024);
    /** A window of some 64 messages, which the backlog could fill by itself. */
    const WINDOW = 'maxCacheSize=131072';

    function startBacklog(mq, queue, count) {
      const backlog = { confirmed: 0 };
      for (const _ of numbers(count))
        mq.send(queue, BODY).then(
          () => backlog.confirmed++,
          () => {},
        );
      return backlog;
    }

    it.each(MODES)('another destination gets a fair share, with $name', async (mode) => {
      const { mq } = await openSender(broker, mode, { query: WINDOW });
      const backlog = startBacklog(mq, uniqueName('bulk'), 10_000);
      await until(() => backlog.confirmed > 0);
      const before = backlog.confirmed;
      await mode.send(
        mq,
        uniqueName('other'),
        numbers(200).map(() => BODY),
      );

      expect(backlog.confirmed - before).toBeLessThan(5 * 200);
    });

    it.each(MODES)('that is full, another destination goes on, with $name', async (mode) => {
      const [{ mq }, full, other] = [
        await openSender(broker, mode, { query: WINDOW }),
        uniqueName('full'),
        uniqueName('other'),
      ];
      await mq.send(full, FILLER);
      const backlog = startBacklog(mq, full, 1000);
      await mode.send(mq, other, numbers(100));

      expect(await drainJson(mq, other)).toEqual(numbers(100));
      expect(backlog.confirmed).toBe(0);
    });

    it('that is full, another destination still has its sends batched under group commit', async () => {
      const [{ mq, onFrame }, full, other] = [
        await openSender(broker, GROUP_COMMIT, { query: WINDOW }),
        uniqueName('full'),
        uniqueName('other'),
      ];
      await mq.send(full, FILLER);
      startBacklog(mq, full, 1000);
      let roundTrips = 0;
      onFrame((frame) => {
        if (isCommit(frame) || (isPlain(frame) && isAddressedTo(frame, other))) roundTrips++;
      });

      // The full queue may hold up a batch at first, after which sends go plain for a while.
      await eventually(async () => {
        roundTrips = 0;
        await GROUP_COMMIT.send(mq, other, numbers(100));
        return roundTrips;
      }).toBeLessThan(25);
    });
  });

  describe.each(MODES)('whose broker reads nothing, with $name', ({ groupCommit }) => {
    const LIMIT = 2 * MIB;
    const body = () => Buffer.alloc(50_000);

    it.each([
      ['sends to one queue', (mq) => mq.send('q', body(), { timeout: 5 })],
      ['sends to many queues', (mq, index) => mq.send(`q${index % 300}`, body(), { timeout: 5 })],
      ['non-persistent sends', (mq) => mq.send('q', body(), { timeout: 5, persistent: false })],
      ['transactions', (mq) => mq.transaction((tx) => tx.send('q', body()), { timeout: 5 })],
    ])('%s that time out leave no more than maxPendingBytes in memory', async (_, call) => {
      const { mq, proxy } = await openThroughProxy(broker, '', { groupCommit, maxPendingBytes: LIMIT });
      proxy.hold('toBroker');
      const before = bytesHeld();
      expect(await codesOf(1000, 20, (index) => call(mq, index))).not.toContain('resolved');

      // Of 50 MB that were offered. The margin is for compiled code and the like.
      expect(bytesHeld() - before).toBeLessThan(LIMIT + 4 * MIB);
    });
  });

  it.each([
    ['ready', (mq) => mq.ready({ timeout: 1 })],
    ['transaction', (mq) => mq.transaction(() => {}, { timeout: 1 })],
    ['request', (mq) => mq.request('q', 'x', { timeout: 1 })],
    ['send', (mq) => mq.send('q', 'x', { timeout: 1 })],
    ['consume', (mq) => mq.consume('q', () => {}, { timeout: 1 })],
    ['createTemporary', (mq) => mq.createTemporary('queue', { timeout: 1 })],
    ['unsubscribe', (mq) => mq.unsubscribe('subscription', { timeout: 1 })],
  ])('during an outage, calls of %s that time out leave nothing in memory', async (_, call) => {
    const CALLS = 5000;
    const { mq, block } = await openThroughProxy(broker, '', { groupCommit: false, clientId: uniqueName() });
    await block();
    await codesOf(1000, 500, () => call(mq));
    const before = bytesHeld();
    expect(await codesOf(CALLS, 500, () => call(mq))).toEqual(['TIMEOUT']);

    expect((bytesHeld() - before) / CALLS).toBeLessThan(200);
  });

  describe.each(MODES)('whose backlog is at its limit, with $name', ({ groupCommit }) => {
    it.each([{ maxPendingMessages: 100 }, { maxPendingBytes: 100_000 }])(
      'several sendAlls wait for room under %j',
      async (limit) => {
        const [mq, queues] = [
          await open(broker, '', { groupCommit, ...limit }),
          numbers(3).map(() => uniqueName('bulk')),
        ];
        const results = await Promise.all(queues.map((queue) => mq.sendAll(queue, numbers(300))));

        expect(results).toEqual(queues.map(() => ({ count: 300 })));
        for (const queue of queues) expect(await drainJson(mq, queue)).toEqual(numbers(300));
      },
    );

    it('sendAll waits for the room that plain sends hold, while one more send is refused', async () => {
      const [mq, queue] = [await open(broker, '', { groupCommit, maxPendingMessages: 10 }), uniqueName('bulk')];
      const sends = numbers(10).map((number) => mq.send(queue, number));
      const [refusal] = await Promise.all([
        failureOf(mq.send(queue, -1)),
        mq.sendAll(queue, numbers(20, 10)),
        ...sends,
      ]);

      expect(refusal).toMatchObject({ code: 'BACKLOG_FULL', outcome: 'not-sent' });
      expect(await drainJson(mq, queue)).toEqual(numbers(30));
    });
  });

  describe('whose close() runs out of time', () => {
    // The broker refuses whatever follows the removal of the connection.
    it.each(MODES)(
      'waiting sends reject with CLOSED, though a confirmation comes meanwhile, with $name',
      async (mode) => {
        const [{ mq, proxy, onFrame }, queue] = [await openSender(broker, mode, { cold: true }), uniqueName('closing')];
        let [isWritten, removal] = [false, undefined];
        proxy.hold('toClient');
        onFrame((frame) => {
          isWritten ||= isAddressedTo(frame, queue);
          if (frame.kind === 'RemoveInfo' && frame.objectId.kind === 'ConnectionId') {
            removal = exchangeOf(frame);
            proxy.release();
          }
          return isResponse(frame) && exchangeOf(frame) === removal ? 'drop' : 'forward';
        });
        const first = mq.send(queue, 0).catch(() => {});
        await until(() => isWritten);
        const waiting = numbers(2, 1).map((number) =>
          mq.send(queue, number).then(
            () => 'confirmed',
            ({ code }) => code,
          ),
        );
        await Promise.all([mq.close({ timeout: 0 }), first]);

        expect(await Promise.all(waiting)).toEqual(['CLOSED', 'CLOSED']);
      },
    );

    it.each([
      ['warns of a handler that is still running', () => new Promise(() => {}), 0, [expect.stringMatching(/handler/)]],
      ['has no warning if its handlers finish in time', (closing) => closing, 30_000, []],
    ])('it %s', async (_, work, timeout, expected) => {
      const [mq, queue, warnings] = [await open(broker, '', { groupCommit: false }), uniqueName('closing'), []];
      let [hasStarted, isClosing] = [false, false];
      mq.on('warning', ({ message }) => warnings.push(message));
      await mq.consume(queue, () => {
        hasStarted = true;
        return work(until(() => isClosing));
      });
      await Promise.all([mq.send(queue, 0), until(() => hasStarted)]);
      const closed = mq.close({ timeout });
      isClosing = true;
      await closed;

      expect(warnings).toEqual(expected);
    });
  });
});
