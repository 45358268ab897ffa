import { startBroker } from 'steadywire/broker';
import { describe } from 'vitest';
import { consumingCases } from '../fanout/consuming-cases.ts';
import { LOGIN, publishingCases } from '../fanout/publishing-cases.ts';
import { ARTEMIS, start } from '../support/broker-kinds.ts';
import { describeWithArtemis, shared, sharedArtemis } from '../support/vitest.ts';

describeWithArtemis('a fanout over Artemis', () => {
  const brokers = [
    shared(() => start(ARTEMIS, ARTEMIS.forwarding.options)),
    shared(() => start(ARTEMIS)),
    shared(() => startBroker()),
  ];
  const strict = sharedArtemis({ persistent: false, users: [LOGIN], rights: { '#': { createAddress: 'users' } } });

  describe('publishing', () => publishingCases(brokers, strict, ARTEMIS));
  describe('consuming', () => consumingCases(brokers, ARTEMIS));
});
