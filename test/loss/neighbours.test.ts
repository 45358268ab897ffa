// What one client's bursts may cost the broker's other clients.
import { createClient } from 'steadywire';
import { describe, expect, it } from 'vitest';
import {
  ACTIVEMQ_VERSION,
  describeWithActiveMq,
  numbers,
  owned,
  sharedActiveMq,
  uniqueName,
  until,
} from '../support/vitest.ts';
import { drainJson, isCommit, MODES, openObserver, openSender, padded, publishes } from './helpers.ts';

const isRefusal = ({ kind }) => kind === 'ConnectionError' || kind === 'ExceptionResponse';

/** A client that halves its batches needs no more tries to find a size that the broker takes. */
const MOST_PUSH_BACKS = 3;

/**
 * Sends bursts until five batches in a row have been committed, or five plain sends where there are no batches.
 * Resolves with the bodies, and with how often the broker pushed back meanwhile.
 */
async function sendUntilSteady(broker, mode, queue, size) {
  const { mq, onFrame } = await openSender(broker, mode, { cold: true });
  const isStep = mode.groupCommit ? isCommit : publishes;
  // A refusal ends its batch's connection. The refusals of the batch's other messages may still trail the resends.
  const refusedLinks = new Set();
  let [count, steps] = [0, 0];
  onFrame((frame) => {
    if (isStep(frame)) steps++;
    if (!isRefusal(frame) || refusedLinks.has(frame.link)) return;
    refusedLinks.add(frame.link);
    steps = 0;
  });
  await until(async () => {
    await mq.sendAll(
      queue,
      numbers(150, count).map((number) => padded(number, size)),
    );
    count += 150;
    return steps >= 5 || refusedLinks.size > MOST_PUSH_BACKS;
  });
  return { bodies: numbers(count), pushBacks: refusedLinks.size };
}

describeWithActiveMq('a queue with a memory limit, on a broker that refuses what does not fit', () => {
  const broker = sharedActiveMq({
    storeAttributes: { journalDiskSyncStrategy: 'never' },
    policies: '<policyEntry queue="tight.>" memoryLimit="256kb" producerFlowControl="true" expireMessagesPeriod="0"/>',
    xml: '<systemUsage><systemUsage sendFailIfNoSpace="true"/></systemUsage>',
  });

  // Plain sends never fill such a queue, which pages them to disk. Uncommitted ones stay in its memory.
  it.each(MODES)("has room for a neighbour beside a client's first batch, with $name", async (mode) => {
    const [{ mq, onFrame }, neighbour] = [await openSender(broker, mode, { cold: true }), await openObserver(broker)];
    const queue = uniqueName('tight');
    const isFullest = (frame) => isRefusal(frame) || (mode.groupCommit ? isCommit(frame) : publishes(frame));
    let outcome: Promise<string> | undefined;
    onFrame(async (frame) => {
      if (isFullest(frame))
        outcome ??= neighbour.send(queue, -1).then(
          () => 'confirmed',
          ({ code }) => code,
        );
      await outcome;
    });
    await mq.sendAll(
      queue,
      numbers(300).map((number) => padded(number, 1000)),
    );

    expect(await outcome).toBe('confirmed');
    expect((await drainJson(neighbour, queue)).filter((number) => number >= 0)).toEqual(numbers(300));
  });

  it.each(MODES)('is not filled again and again by a long run of bursts, with $name', async (mode) => {
    const queue = uniqueName('tight');
    const { bodies, pushBacks } = await sendUntilSteady(broker, mode, queue, 2000);

    expect(pushBacks).toBeLessThanOrEqual(mode.groupCommit ? MOST_PUSH_BACKS : 0);
    expect(await drainJson(await openObserver(broker), queue)).toEqual(bodies);
  });
});

// 5.17 lacks the setting, and with it 5.19.1 refuses every plain send with a NullPointerException.
if (ACTIVEMQ_VERSION === '6.3') {
  describeWithActiveMq('a broker with maxUncommittedCount', () => {
    const broker = sharedActiveMq({
      storeAttributes: { journalDiskSyncStrategy: 'never' },
      brokerAttributes: { maxUncommittedCount: 50 },
    });

    it.each(MODES)('stores every send, and does not have to refuse batch after batch, with $name', async (mode) => {
      const queue = uniqueName('counted');
      const { bodies, pushBacks } = await sendUntilSteady(broker, mode, queue, 10);

      expect(pushBacks).toBeLessThanOrEqual(mode.groupCommit ? MOST_PUSH_BACKS : 0);
      expect(await drainJson(await openObserver(broker), queue)).toEqual(bodies);
    });
  });
}

describeWithActiveMq('a broker with maximumConnections', () => {
  const LIMIT = 6;
  const broker = sharedActiveMq({ connectorQuery: `maximumConnections=${LIMIT}` });

  describe.each(MODES)('whose clients use $name', (mode) => {
    it('takes them all back after an outage in which each has sends pending', async () => {
      const [senders, queue] = [[], uniqueName('return')];
      for (const _ of numbers(LIMIT - 1)) senders.push(await openSender(broker, mode, { cold: true }));
      await Promise.all(senders.map(({ block }) => block()));
      const bursts = senders.map(({ mq }, index) => mode.send(mq, queue, numbers(10, 10 * index)));

      // One by one, so that the first have every chance to take the places of the last.
      for (const [index, { mq, proxy }] of senders.entries()) {
        proxy.heal();
        await Promise.all([mq.ready({ timeout: 20_000 }), bursts[index]]);
      }
      expect(await drainJson(senders[0].mq, queue)).toEqual(numbers(10 * senders.length));
    });

    it('has room for as many clients as it allows, once their bursts are over', async () => {
      for (const _ of numbers(LIMIT / 2)) {
        const { mq } = await openSender(broker, mode);
        await mode.send(mq, uniqueName('burst'), numbers(10));
      }
      const uri = `failover:(${broker.uri})?maxReconnectDelay=200&warnAfterReconnectAttempts=0`;
      const latecomers = numbers(LIMIT / 2).map(() => owned(createClient(uri, { groupCommit: mode.groupCommit })));
      await Promise.all(latecomers.map((mq) => mq.ready({ timeout: 20_000 })));

      expect(latecomers.map(({ status }) => status.state)).toEqual(latecomers.map(() => 'connected'));
    });
  });
});
