// A consumer that gave back a hoard takes the remainder just before it leaves. That must have no other effect.
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it } from 'vitest';
import { open, openThroughProxy, record } from '../client/helpers.ts';
import { describeWithActiveMq, numbered, numbers, sharedActiveMq, uniqueName, until } from '../support/vitest.ts';
import { backlog, statusOf } from './helpers.ts';

/** A handler that makes its consumer hoard, and give back. Later messages go to `afterwards`. */
function hoarder(mq, afterwards) {
  let phase = 'fast';
  return async (message) => {
    const { prefetch } = statusOf(mq);
    if (phase === 'fast' && prefetch > 160) {
      await until(() => statusOf(mq).buffered >= 150);
      // What makes it slow.
      await sleep(300);
      phase = 'slow';
    } else if (phase === 'over' || (phase === 'slow' && prefetch < 4)) {
      phase = 'over';
      await afterwards(message);
    }
  };
}

describeWithActiveMq('a consumer that closes after giving back a hoard', () => {
  const broker = sharedActiveMq({ policies: '<policyEntry queue="ranked.>" prioritizedMessages="true"/>' });

  it('never shows the broker a demand beyond its selector', async () => {
    const [{ mq, proxy }, selector] = [await openThroughProxy(broker), "kind = 'a'"];
    const queue = await backlog(mq, 600, { properties: { kind: 'a' } });
    const consumers = record(proxy, 'ConsumerInfo');
    const close = () => consumer.close();
    const consumer = await mq.consume(queue, hoarder(mq, close), { selector });
    await consumer.closed;
    await mq.send(uniqueName(), 'confirmed after the consumer has left');

    const ofQueue = consumers.filter(({ destination }) => destination.name === queue);
    expect(ofQueue.map(({ prefetchSize }) => prefetchSize)).toContain(0);
    expect(new Set(ofQueue.map((info) => info.selector))).toEqual(new Set([selector]));
  });

  it('uses no try of the remainder, though its failed messages came out of order', async () => {
    const [mq, queue, failed] = [await open(broker), uniqueName('ranked'), []];
    for (const priority of numbers(10)) await mq.sendAll(queue, numbered(50), { persistent: false, priority });
    // The last of one priority and the first of the next, which the broker numbered earlier.
    const failTwo = async (message) => {
      if (failed.length === 0 && message.text() !== '50') return;
      await message.nack();
      if (failed.push(message.id) === 2) await consumer.close();
    };
    const redelivery = { nonBlocking: true, initialRedeliveryDelay: 600_000 };
    const consumer = await mq.consume(queue, hoarder(mq, failTwo), { redelivery });
    await consumer.closed;

    const observer = await open(broker);
    const counts = [];
    await observer.consume(queue, ({ deliveryCount }) => void counts.push(deliveryCount));
    await until(() => counts.length >= 200);
    expect(counts.filter((count) => count > 1).length).toBeLessThan(50);
  });
});
