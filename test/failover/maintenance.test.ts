import { CLASSIC } from '../support/broker-kinds.ts';
import { describeWithActiveMq } from '../support/vitest.ts';
import { maintenanceCases } from './maintenance-cases.ts';

const SMALL =
  '<policyEntry queue="full" memoryLimit="64kb"><pendingQueuePolicy><vmQueueCursor/></pendingQueuePolicy></policyEntry>';

describeWithActiveMq('a maintenance window', () => {
  maintenanceCases(CLASSIC, {
    countingConsumers: { plugins: '<statisticsBrokerPlugin/>' },
    smallQueue: { policies: SMALL },
  });
});
