import { startBroker } from 'steadywire/broker';
import { describe, expect, it } from 'vitest';
import { open } from '../client/helpers.ts';
import { fanoutTo, proxiesTo } from '../fanout/sites.ts';
import { collect, eventually, numbered, owned, shared, uniqueName, until } from '../support/vitest.ts';
import { apiCases } from './api-cases.ts';
import { statusOf } from './helpers.ts';
import { prefetchCases } from './prefetch-cases.ts';

describe('a worker on the bundled broker', () => {
  const broker = shared(() => startBroker());
  apiCases(broker);
  prefetchCases(broker);

  it('counts no failed send for a retry that the broker cannot schedule', async () => {
    const mq = await open(await owned(startBroker({ schedulerSupport: false })));
    await mq.send('jobs', 'job');
    await mq.consume('jobs', (message) => (message.deliveryCount === 1 ? message.retry({ delay: 1 }) : undefined));
    await eventually(() => mq.status.counters).toMatchObject({ acknowledged: 1, retried: 1, sent: 1, failed: 0 });
  });

  it('resizes its prefetch on each member of a fanout, and restores that size when a member is back', async () => {
    const [proxy] = await proxiesTo(broker);
    const { mq } = fanoutTo([proxy, await owned(startBroker())], 'minAckCount=1');
    const [queue, sizes] = [uniqueName(), []];
    proxy.onFrame(({ decode }) => {
      const { kind, prefetch, prefetchSize } = decode();
      if (kind === 'ConsumerInfo' || kind === 'ConsumerControl') sizes.push(prefetch ?? prefetchSize);
    });
    await until(() => mq.status.members?.every(({ state }) => state === 'connected'));
    const bodies = await collect(mq, queue);
    await mq.sendAll(queue, numbered(300), { persistent: false });
    await until(() => bodies.length === 300);
    const { prefetch } = statusOf(mq);
    expect(prefetch).toBeGreaterThan(20);
    await eventually(() => sizes.at(-1)).toBe(prefetch);
    sizes.length = 0;
    proxy.cut();
    expect(await until(() => sizes[0])).toBeGreaterThanOrEqual(prefetch);
  });
});
