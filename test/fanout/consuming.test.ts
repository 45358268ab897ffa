import { startBroker } from 'steadywire/broker';
import { CLASSIC } from '../support/broker-kinds.ts';
import { describeWithActiveMq, shared, sharedActiveMq } from '../support/vitest.ts';
import { consumingCases } from './consuming-cases.ts';

describeWithActiveMq('consuming through a fanout', () => {
  const [a, b] = [sharedActiveMq(), sharedActiveMq()];
  const c = shared(() => startBroker());

  consumingCases([a, b, c], CLASSIC);
});
