import { it } from 'vitest';
import { open } from '../client/helpers.ts';
import { collect, describeWithArtemis, eventually, sharedArtemis, uniqueName } from '../support/vitest.ts';
import { apiCases } from './api-cases.ts';
import { prefetchCases } from './prefetch-cases.ts';

describeWithArtemis('a worker on Artemis', () => {
  const broker = sharedArtemis({ acceptor: { virtualTopicConsumerWildcards: 'Consumer.*.>;2' } });
  // It takes a reply to a queue that has gone, and may requeue a lost link's messages after the client is back.
  const traits = { deadLetters: 'DLQ', keepsCause: false, keepsOrder: false, refusesOrphans: false };
  apiCases(broker, { ...traits, namesEachQueue: false });
  prefetchCases(broker, traits);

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
