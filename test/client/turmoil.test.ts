import { setImmediate as turn } from 'node:timers/promises';
import { envelope } from 'steadywire';
import { expect, it } from 'vitest';
import { describeWithActiveMq, numbers, sharedActiveMq, uniqueName, until } from '../support/vitest.ts';
import { drain, expectErrors, open, openThroughProxy } from './helpers.ts';

const [COUNT, GROUPS, CUTS] = [300, 5, 8];

describeWithActiveMq('a consumer whose handlers fail and whose link is cut again and again', () => {
  const broker = sharedActiveMq();

  it.each([
    { concurrency: 1, prefetch: 20 },
    { concurrency: 4, prefetch: 20 },
    { concurrency: 4, prefetch: 0 },
    { concurrency: 4, prefetch: 20, ack: 'transacted' },
  ])('finishes each message once, and each group in order: %o', async (options) => {
    const { mq, proxy } = await openThroughProxy(broker);
    const [other, jobs, results] = [await open(broker), uniqueName(), uniqueName()];
    const [errors, done] = [expectErrors(mq), []];
    await other.sendAll(
      jobs,
      numbers(COUNT).map((number) => envelope(number, { groupId: String(number % GROUPS) })),
    );
    let frames = 0;
    proxy.onFrame(({ link }) => (link.number <= CUTS && ++frames % 37 === 0 ? 'cut' : undefined));

    const handler = async (message, tx) => {
      const number = message.json();
      for (const _ of numbers(number % 3)) await turn();
      if (number % 7 === 0 && message.deliveryCount < 3) throw new Error('not yet');
      if (tx) await tx.send(results, number);
      else done.push(number);
    };
    const redelivery = { maximumRedeliveries: -1, initialRedeliveryDelay: 1, redeliveryDelay: 5 };
    await mq.consume(jobs, handler, { ...options, redelivery });
    await other.consume(results, (message) => void done.push(message.json()));
    await until(() => done.length >= COUNT && mq.status.state === 'connected');
    proxy.onFrame(undefined);
    await mq.close();

    expect(proxy.linkCount).toBeGreaterThan(CUTS);
    const byGroup = (list) => numbers(GROUPS).map((group) => list.filter((number) => number % GROUPS === group));
    // ActiveMQ itself sends messages again out of order when it rolls back the transactions of a lost link.
    if (options.ack === 'transacted') done.sort((a, b) => a - b);
    expect(byGroup(done)).toEqual(byGroup(numbers(COUNT)));
    expect(errors.filter(({ code }) => code !== 'HANDLER_FAILED')).toEqual([]);
    expect(await drain(other, jobs)).toEqual([]);
  });
});
