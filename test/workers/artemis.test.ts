import { describeWithArtemis, sharedArtemis } from '../support/vitest.ts';
import { apiCases } from './api-cases.ts';
import { prefetchCases } from './prefetch-cases.ts';

describeWithArtemis('a worker on Artemis', () => {
  const broker = sharedArtemis();
  // It takes a reply to a queue that has gone, and may requeue a lost link's messages after the client is back.
  const traits = { deadLetters: 'DLQ', keepsCause: false, keepsOrder: false, refusesOrphans: false };
  apiCases(broker, traits);
  prefetchCases(broker, traits);
});
