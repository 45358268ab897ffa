import { expect, it } from 'vitest';
import { open } from '../client/helpers.ts';
import { collect, describeWithArtemis, eventually, sharedArtemis, uniqueName } from '../support/vitest.ts';
import { apiCases } from './api-cases.ts';
import { prefetchCases } from './prefetch-cases.ts';

describeWithArtemis('a worker on Artemis', () => {
  const broker = sharedArtemis({
    acceptor: { virtualTopicConsumerWildcards: 'Consumer.*.>;2' },
    addressSettings: { 'latest.#': { 'default-last-value-queue': true } },
  });
  // It takes a reply to a queue that has gone, and may requeue a lost link's messages after the client is back.
  const traits = { deadLetters: 'DLQ', keepsCause: false, keepsOrder: false, refusesOrphans: false };
  apiCases(broker, { ...traits, namesEachQueue: false });
  prefetchCases(broker, traits);

  it('schedules no copy on a last-value queue, where it would replace a newer value', async () => {
    const [mq, queue, properties] = [await open(broker), `latest.${uniqueName()}`, { _AMQ_LVQ_NAME: 'price' }];
    await mq.send(queue, 'old', { properties });
    const first = await mq.receive(queue);
    await first.retry({ delay: 1 });
    await mq.send(queue, 'new', { properties });
    const all = [await mq.receive(queue), await mq.receive(queue)];
    expect(all.map((each) => each.text()).sort()).toEqual(['new', 'old']);
    expect(all.map(({ id }) => id)).toContain(first.id);
  });

  it('retries a message from one queue of a multicast address for that queue alone', async () => {
    const [mq, address, counts] = [await open(broker), uniqueName(), []];
    const other = await collect(mq, `${address}::${address}1`);
    await mq.consume(`${address}::${address}2`, (message) =>
      counts.push(message.deliveryCount) === 1 ? message.retry({ delay: 1 }) : undefined,
    );
    await mq.send(`topic://${address}`, 'job');
    await eventually(() => [counts, other]).toEqual([[1, 2], ['job']]);
  });
});
