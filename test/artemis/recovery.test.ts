import { describe } from 'vitest';
import { acknowledgingCases } from '../client/acknowledging-cases.ts';
import { backlogCases } from '../client/backlog-cases.ts';
import { recoveryCases } from '../client/recovery-cases.ts';
import { transactionCases } from '../client/transaction-cases.ts';
import { ARTEMIS, start } from '../support/broker-kinds.ts';
import { describeWithArtemis, shared } from '../support/vitest.ts';

describeWithArtemis('a client of Artemis', () => {
  const addressSettings = { missing: { 'auto-create-queues': false, 'auto-create-addresses': false } };
  const broker = shared(() => start(ARTEMIS, { addressSettings }));

  describe('settling messages', () => acknowledgingCases(broker));
  describe('transactions', () => transactionCases(broker, 'missing'));
  describe('consumers over an outage', () => recoveryCases(broker));
  describe('two slow consumers on a large backlog', () => backlogCases(broker, 50_000));
});
