import { describeWithActiveMq, sharedActiveMq } from '../support/vitest.ts';
import { recoveryCases } from './recovery-cases.ts';

describeWithActiveMq('consumers over an outage', () => {
  const broker = sharedActiveMq();

  recoveryCases(broker);
});
