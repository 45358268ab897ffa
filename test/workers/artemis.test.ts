import { describeWithArtemis, sharedArtemis } from '../support/vitest.ts';
import { apiCases } from './api-cases.ts';
import { prefetchCases } from './prefetch-cases.ts';

describeWithArtemis('a worker on Artemis', () => {
  const broker = sharedArtemis();
  // It takes a reply to a queue that has gone, and counts a new prefetch on top of what it has already dispatched.
  const traits = { deadLetters: 'DLQ', keepsCause: false, refusesOrphans: false, topicLimit: 70 };
  apiCases(broker, traits);
  prefetchCases(broker, traits);
});
