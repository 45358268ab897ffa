import { describeWithActiveMq, sharedActiveMq } from '../support/vitest.ts';
import { transactionCases } from './transaction-cases.ts';

describeWithActiveMq('transactions', () => transactionCases(sharedActiveMq(), 'temp-queue://ID:nobody:1:1'));
