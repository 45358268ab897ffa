import { describeWithActiveMq, startActiveMq, startActiveMqPair } from '../support/vitest.ts';
import { failoverCases } from './failover-cases.ts';

describeWithActiveMq('mq-send when its broker is killed midway', () => {
  failoverCases(startActiveMqPair, startActiveMq);
});
