import { expect, it } from 'vitest';
import { describeWithActiveMq } from '../support/vitest.ts';
import { planFaults } from './faults.ts';
import { check } from './rules.ts';
import { runChaos } from './run.ts';
import { network } from './topologies/network.ts';
import { uniformWorkload } from './workloads/uniform.ts';

describeWithActiveMq('a network of three brokers under faults', () => {
  it('brings every confirmed message across both bridges', async () => {
    const history = await runChaos({
      topology: network,
      faults: planFaults(1, 10),
      workload: uniformWorkload(2000),
      groupCommit: true,
    });
    expect(check(history, network.rules)).toEqual({});
    expect(new Set([...history.handled, ...history.audited].map(({ site }) => site))).toEqual(new Set(['last']));
  }, 180_000);
});
