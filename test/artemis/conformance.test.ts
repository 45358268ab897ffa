import { beforeEach } from 'vitest';
import { CLIENTS } from '../conformance/clients.ts';
import { deliveryCases } from '../conformance/delivery-cases.ts';
import { routingCases } from '../conformance/routing-cases.ts';
import { describeWithArtemis, owned, sharedArtemis } from '../support/vitest.ts';

/** The cases that describe Classic alone, by how their titles start, with what Artemis does. */
const CLASSIC_ONLY = {
  'removes a temporary queue': 'a send creates it again',
  'copies a virtual topic': 'a message keeps the name of the topic',
  'has the destinations that were declared': 'the case declares them in a way that only Classic has',
  'holds a delayed message back': 'it sets no scheduledJobId',
  'repeats a scheduled message': 'it has no schedule',
  'serves one exclusive consumer': 'exclusive is a setting of the queue',
  'delivers by priority where the policy says so': 'it always heeds priority',
  'dead-letters a persistent message that expires': 'expiry has an address and no cause',
  'dead-letters a message that its consumer gives up on': 'it has no individual dead-letter strategy',
  'makes a producer wait for a full queue': 'it counts memory differently',
};

describeWithArtemis('conformance on Artemis', () => {
  const broker = sharedArtemis();
  const open = (login) => owned(CLIENTS.Steadywire(undefined, broker.uri, login));
  beforeEach(({ task, skip }) => {
    const [, reason] = Object.entries(CLASSIC_ONLY).find(([title]) => task.name.startsWith(title)) ?? [];
    if (reason) skip(reason);
  });
  routingCases(open);
  deliveryCases(open);
});
