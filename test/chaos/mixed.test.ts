import { expect, it } from 'vitest';
import { ACTIVEMQ_VERSION, describeWithActiveMq } from '../support/vitest.ts';
import { reportViolations } from './report.ts';
import { runChaos } from './run.ts';
import { runOptionsFor, settle } from './settings.ts';

const TIMEOUT = 180_000;

describeWithActiveMq('chaos with a mixed workload', () => {
  it('finds no violation on a stock broker', { timeout: TIMEOUT }, async () => {
    const features = ['priority', 'size', 'durable', 'virtual', 'composite', 'transactions', 'relay'];
    const fixed = { broker: ACTIVEMQ_VERSION, configuration: 'stock', mode: 'default', roundTrip: 2, features };
    const settings = settle({ seed: 1, faults: 15, ...fixed });
    const options = runOptionsFor(settings);
    const history = await runChaos(options);

    expect(reportViolations(history, options.topology.rules, settings)).toBeUndefined();
    const reached = new Set([...history.handled, ...history.audited].map(({ place }) => place));
    expect(reached).toEqual(new Set(Object.keys(history.places)));
    expect(history.strikes).toHaveLength(settings.faults);
  });
});
