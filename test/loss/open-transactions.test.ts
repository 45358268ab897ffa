// What a broker can do between a transaction's first send and its commit.
import { setTimeout as sleep } from 'node:timers/promises';
import { deferred } from '@steadywire/transports';
import { describe, expect, it } from 'vitest';
import { deadLettersOf, open } from '../client/helpers.ts';
import {
  collectJson,
  describeWithActiveMq,
  numbers,
  owned,
  sharedActiveMq,
  startActiveMq,
  subscribe,
  uniqueName,
  until,
} from '../support/vitest.ts';
import {
  drainJson,
  GROUP_COMMIT,
  isAddressedTo,
  isCommit,
  isMessage,
  isPlain,
  MODES,
  openObserver,
  openSender,
  padded,
  publishes,
  WAYS,
} from './helpers.ts';

const POLICIES = `
  <policyEntry queue="tight.>" memoryLimit="100kb" producerFlowControl="true"/>
  <policyEntry queue="swept.>" gcInactiveDestinations="true" inactiveTimeoutBeforeGC="50"/>`;

/** Holds a message in the proxy until the clock that it shares with the broker has passed its expiry. */
const outlive = ({ expiration }) => sleep(Math.max(0, Number(expiration) - Date.now()) + 5);

describeWithActiveMq('a burst on its way to the store', () => {
  const broker = sharedActiveMq({ policies: POLICIES, brokerAttributes: { schedulePeriodForDestinationPurge: 20 } });

  // ActiveMQ dead-letters it outside the transaction, and then takes every earlier send for one that it has stored.
  describe('of which one message expires', () => {
    const [COUNT, EXPIRING] = [40, 6];
    const optionsOf = (index) => (index === EXPIRING ? { ttl: 100 } : {});
    const others = numbers(COUNT).filter((number) => number !== EXPIRING);

    it.each(WAYS)('keeps all the others across a lost link, with $name', async (way) => {
      const [{ mq, proxy, onFrame }, observer] = [await openSender(broker, way), await openObserver(broker)];
      const queue = uniqueName('expiry');
      let [hasExpired, isCut] = [false, false];
      onFrame(async (frame) => {
        if (isMessage(frame) && frame.expiration) {
          await outlive(frame);
          hasExpired = true;
        } else if (hasExpired && !isCut && publishes(frame)) {
          isCut = true;
          await until(async () => (await deadLettersOf(observer, queue)).length > 0);
          proxy.cut();
        }
      });
      await way.send(mq, queue, numbers(COUNT), optionsOf);

      expect(mq.status.counters.interruptions).toBeGreaterThan(0);
      expect(await drainJson(observer, queue)).toEqual(others);
    });

    it.each(MODES)("keeps all the others when it exceeds the queue's memory, with $name", async (mode) => {
      // The broker looks for duplicates only on the connection of a client that says it has returned.
      const [{ mq, onFrame, reconnect }, queue] = [await openSender(broker, mode), uniqueName('tight')];
      await reconnect();
      onFrame((frame) => (isMessage(frame) && frame.expiration ? outlive(frame) : undefined));
      await mode.send(
        mq,
        queue,
        numbers(COUNT).map((number) => padded(number, 3000)),
        optionsOf,
      );

      expect(await drainJson(await openObserver(broker), queue)).toEqual(others);
    });
  });

  // Uncommitted messages do not keep a queue alive. The commit then succeeds, and stores nothing.
  describe('while the broker removes idle queues', () => {
    /** Resolves when a queue that is idle now would be gone. The first witness could go in the same sweep as it. */
    async function sweep(observer) {
      for (const witness of [uniqueName('swept'), uniqueName('swept')]) {
        await (await subscribe(observer, witness)).close();
        await broker.waitForLog(`${witness} Inactive for longer than`);
      }
    }

    async function expectToOutlastSweep({ mq, onFrame }, way, queues) {
      const observer = await openObserver(broker);
      let [written, hasSwept] = [0, false];
      onFrame(async (frame) => {
        if (isMessage(frame)) written++;
        if (hasSwept || !(isCommit(frame) || (isPlain(frame) && written > 1))) return;
        hasSwept = true;
        await sweep(observer);
      });
      await way.send(mq, queues.join(), numbers(10));

      expect(hasSwept).toBe(true);
      for (const queue of queues) expect(await drainJson(observer, queue)).toEqual(numbers(10));
    }

    it.each(WAYS)('is delivered, with $name', async (way) => {
      await expectToOutlastSweep(await openSender(broker, way), way, [uniqueName('swept')]);
    });

    it.each(WAYS)('reaches each queue of a composite, with $name', async (way) => {
      await expectToOutlastSweep(await openSender(broker, way), way, [uniqueName('swept'), uniqueName('swept')]);
    });

    it.each(WAYS)('is delivered to a queue that the client last used before a lost link, with $name', async (way) => {
      const [sender, observer, queue] = [
        await openSender(broker, way),
        await openObserver(broker),
        uniqueName('swept'),
      ];
      await way.send(sender.mq, queue, numbers(10));
      await drainJson(observer, queue);
      await sender.reconnect();
      await expectToOutlastSweep(sender, way, [queue]);
    });
  });

  // A commit shows consumers its persistent messages first.
  it.each(MODES)('keeps its order for a consumer that keeps up, whatever is persistent, with $name', async (mode) => {
    const [{ mq, onFrame }, queue] = [await openSender(broker, mode), uniqueName('mixed')];
    const received = await collectJson(await openObserver(broker), queue);
    const persistence = [...'PNPNPPPPNNNNPPPPNPNN'].map((letter) => letter === 'P');
    let [written, published] = [0, 0];
    onFrame(async (frame) => {
      if (isAddressedTo(frame, queue)) written++;
      if (!publishes(frame)) return;
      await until(() => received.length >= published);
      published = written;
    });
    await mode.send(mq, queue, numbers(persistence.length), (index) => ({ persistent: persistence[index] }));

    await until(() => received.length >= persistence.length);
    expect(received).toEqual(numbers(persistence.length));
  });
});

// ActiveMQ stores it, but does not count it. A subscriber that reads from the store then skips a later message.
describeWithActiveMq('a burst to a topic, of which one message expires before it could be committed', () => {
  it.each([
    ['alone', ''],
    ['in a composite', 'orders,'],
  ])('costs a durable subscriber no later message under group commit, with the topic %s', async (_, others) => {
    const [broker, topic] = [await owned(startActiveMq()), `topic://${uniqueName()}`];
    const [subscriber, seen] = [await open(broker, '', { clientId: uniqueName() }), []];
    const holds = { 0: deferred(), 3: deferred() };
    const handle = (message) => {
      seen.push(message.json());
      return holds[message.json()]?.promise;
    };
    const subscribeDurably = () => subscriber.consume(topic, handle, { durable: 'kept', prefetch: 1 });
    await (await subscribeDurably()).close();
    await subscriber.sendAll(topic, [0, 1]);
    // A backlog that is found at the start is read from the store, as is all that follows until it is drained.
    await broker.restart();
    await subscribeDurably();
    await until(() => seen.includes(0));

    const { mq, onFrame } = await openSender(broker, GROUP_COMMIT);
    let expiration = 0;
    onFrame((frame) => {
      if (isMessage(frame)) expiration ||= frame.expiration;
      return publishes(frame) ? outlive({ expiration }) : undefined;
    });
    await GROUP_COMMIT.send(mq, others + topic, ['brief', 2, 3], (index) => (index === 0 ? { ttl: 300 } : {}));
    holds[0].resolve();
    await until(() => seen.includes(3));
    // The next acknowledgement would make the broker count again.
    await GROUP_COMMIT.send(mq, topic, [4, 5]);
    holds[3].resolve();
    await until(() => seen.includes(5));

    expect(seen).toEqual(numbers(6));
  });
});
