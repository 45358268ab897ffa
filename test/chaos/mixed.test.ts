import { expect, it } from 'vitest';
import { ACTIVEMQ_VERSION, describeWithActiveMq } from '../support/vitest.ts';
import { reportViolations } from './report.ts';
import { runChaos } from './run.ts';
import { runOptionsFor, settle } from './settings.ts';
import { FEATURES } from './workloads/mixed.ts';

const TIMEOUT = 180_000;

describeWithActiveMq('chaos with every feature in the workload', () => {
  it.each([
    { configuration: 'stock', mode: 'default', roundTrip: 2 },
    { configuration: 'smallHeap', mode: 'group-commit', roundTrip: 0 },
  ])('finds no violation on $configuration, in $mode mode', { timeout: TIMEOUT }, async (choices) => {
    const settings = settle({ seed: 4, faults: 15, broker: ACTIVEMQ_VERSION, features: FEATURES, ...choices });
    const options = runOptionsFor(settings);
    const history = await runChaos(options);

    expect.soft(reportViolations(history, options.topology.rules, settings)).toBeUndefined();
    const reached = new Set([...history.handled, ...history.audited].map(({ place }) => place));
    expect(reached).toEqual(new Set(Object.keys(history.places)));
    expect(history.strikes).toHaveLength(settings.faults);
    expect(history.strikes.map(({ kind }) => kind)).toContain('kill');
    expect(history.browses.flat()).not.toEqual([]);
    expect(history.failed).not.toEqual([]);
  });
});
