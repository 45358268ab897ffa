import { expect, it } from 'vitest';
import { describeWithActiveMq } from '../support/vitest.ts';
import { planFaults } from './faults.ts';
import { check } from './rules.ts';
import { runChaos } from './run.ts';
import { fanout, nested } from './topologies/fanout.ts';
import { uniformWorkload } from './workloads/uniform.ts';

describeWithActiveMq('a fanout under faults', () => {
  it.each([
    ['three brokers', fanout],
    ['two failover pairs', nested],
  ])(
    'leaves every confirmed message, once and in order, with each of %s',
    async (_, topology) => {
      const history = await runChaos({
        topology,
        faults: planFaults(1, 8),
        workload: uniformWorkload(3000),
        groupCommit: true,
      });
      expect(check(history, topology.rules)).toEqual({});
      expect(history.handled.length).toBeGreaterThan(3000);
    },
    180_000,
  );
});
