// A durable subscription on a broker whose memory passes the mark at which its cursors stop caching.
import { deferred } from '@steadywire/transports';
import { expect, it } from 'vitest';
import { open, openThroughProxy } from '../client/helpers.ts';
import { describeWithActiveMq, next, numbers, sharedActiveMq, uniqueName, until } from '../support/vitest.ts';
import { padded } from './helpers.ts';

const [HELD, LATER] = [10, 20];
const ALL = numbers(HELD + LATER);
/** Enough for an adaptive prefetch to reach its full size. */
const WARM_UP = 150;
const durable = 'kept';
const isAboutRepeats = ({ message }) => message.includes('sent a message twice');

describeWithActiveMq('a durable subscriber that gives back messages just before memory runs short', () => {
  const broker = sharedActiveMq({
    storeAttributes: { journalDiskSyncStrategy: 'never' },
    xml: '<systemUsage><systemUsage><memoryUsage><memoryUsage limit="2000000"/></memoryUsage></systemUsage></systemUsage>',
    policies: `<policyEntry queue="ballast.>"><pendingQueuePolicy><vmQueueCursor/></pendingQueuePolicy></policyEntry>
      <policyEntry topic="ranked.>" prioritizedMessages="true"/>
      <policyEntry topic="uncached.>">
        <pendingDurableSubscriberPolicy><storeDurableSubscriberCursor useCache="false"/></pendingDurableSubscriberPolicy>
      </policyEntry>`,
  });

  /** A subscriber whose handler is stuck on the first of `HELD` messages that it has been sent. */
  async function holdMessages(topic, options) {
    const subscriber = await openThroughProxy(broker, '', { clientId: uniqueName() });
    const [publisher, gate, seen] = [await open(broker), deferred(), []];
    const handler = async (message) => {
      if (['warm', 'passing'].includes(message.text())) return;
      await gate.promise;
      seen.push(message.json());
    };
    const warnings = [];
    subscriber.mq.on('warning', (warning) => warnings.push(warning));
    const subscribe = () => subscriber.mq.consume(topic, handler, { ...options, durable });
    const consumer = await subscribe();
    await publisher.sendAll(topic, Array(WARM_UP).fill('warm'));
    await until(() => subscriber.mq.status.counters.acknowledged === WARM_UP);
    await publisher.sendAll(topic, numbers(HELD));
    await until(() => subscriber.mq.status.consumers[0].buffered === HELD - 1);
    await subscriber.mq.send(uniqueName(), 'confirmed after the acknowledgements');
    return { ...subscriber, publisher, consumer, subscribe, seen, warnings, release: () => gate.resolve() };
  }

  /** Publishes the later messages, and runs `work`, while the broker's memory is 80% full. */
  async function whileShortOfMemory(publisher, topic, work) {
    const ballast = uniqueName('ballast');
    await publisher.send(ballast, padded(0, 1_600_000), { persistent: false });
    try {
      await publisher.sendAll(topic, numbers(LATER, HELD));
      await work();
    } finally {
      await (await publisher.receive(ballast)).ack();
    }
  }

  /** Whether all has come, or the broker has begun to send duplicates in the place of the rest. */
  const isDecided = ({ seen, warnings }) => seen.length === ALL.length || warnings.some(isAboutRepeats);

  it.each([
    ['by default', 'cached', {}],
    ['with any prefetch, under useCache="false"', 'uncached', { prefetch: 100 }],
  ])('gets every message after a lost link, %s', async (_, prefix, options) => {
    const topic = `topic://${uniqueName(prefix)}`;
    const rig = await holdMessages(topic, options);
    await rig.block();
    await whileShortOfMemory(rig.publisher, topic, async () => {
      await rig.unblock();
      rig.release();
      await until(() => isDecided(rig));
    });
    expect(rig.seen).toEqual(ALL);
  });

  it.each([
    ['a non-persistent one', 'cached', { persistent: false }],
    ['one of higher priority', 'ranked', { priority: 9 }],
  ])('gets every message after a lost link, when %s comes first', async (_, prefix, options) => {
    const topic = `topic://${uniqueName(prefix)}`;
    const rig = await holdMessages(topic, {});
    await rig.block();
    await rig.publisher.send(topic, 'passing', options);
    await whileShortOfMemory(rig.publisher, topic, async () => {
      await rig.unblock();
      rig.release();
      await until(() => isDecided(rig));
    });
    expect(rig.seen).toEqual(ALL);
  });

  it('gets every message after a close, by default', async () => {
    const topic = `topic://${uniqueName()}`;
    const rig = await holdMessages(topic, {});
    const closing = rig.consumer.close();
    rig.release();
    await closing;
    await whileShortOfMemory(rig.publisher, topic, async () => {
      await rig.subscribe();
      await until(() => isDecided(rig));
    });
    expect(rig.seen).toEqual(ALL);
  });

  it('with a fixed prefetch is warned, and has every message once the broker has restarted', async () => {
    const topic = `topic://${uniqueName()}`;
    const { mq, publisher, block, unblock, cut, release, seen } = await holdMessages(topic, { prefetch: 100 });
    await block();
    await whileShortOfMemory(publisher, topic, async () => {
      const warning = next(mq, 'warning');
      await unblock();
      expect((await warning).message).toContain('useCache="false"');
      await until(() => mq.status.counters.suppressed === HELD);
      // The duplicates that were dropped must not pass for their originals, which are still unhandled.
      await cut();
      release();
      await until(() => seen.includes(HELD));
    });
    expect(seen).toEqual(numbers(seen.length));
    await broker.restart();
    await until(() => seen.length === ALL.length);
    expect(seen).toEqual(ALL);
  });
});
