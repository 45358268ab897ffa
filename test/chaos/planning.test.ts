import { describe, expect, it } from 'vitest';
import { planFaults } from './faults.ts';
import { brokersFor, MODES, runOptionsFor, settle } from './settings.ts';
import { planSweep } from './sweep.ts';
import { FEATURES } from './workloads/mixed.ts';

function drawn(seed) {
  const settings = settle({ seed, faults: 20 });
  const { workload, faults } = runOptionsFor(settings);
  const traits = workload.streams.map(({ nextTraits }) => Array.from({ length: 100 }, nextTraits));
  return JSON.stringify({ ...settings, seed: 0, faults, workload, traits });
}

describe('a seed', () => {
  it('fixes the faults', () => {
    expect(planFaults(1, 50)).toEqual(planFaults(1, 50));
    expect(planFaults(1, 50)).not.toEqual(planFaults(2, 50));
  });

  it('fixes the brokers and the workload', () => {
    expect(drawn(1)).toBe(drawn(1));
    expect(drawn(1)).not.toBe(drawn(2));
  });

  it('draws the same for the rest when a flag fixes one choice', () => {
    const settings = settle({ seed: 5, faults: 20 });
    expect(settle({ seed: 5, faults: 20, roundTrip: 7 })).toEqual({ ...settings, roundTrip: 7 });
    expect(settle(settings)).toEqual(settings);
  });
});

describe('a sweep', () => {
  const total = (runs) => runs.reduce((sum, { faults }) => sum + faults, 0);

  it('shares its faults among every version, configuration and mode, and has each feature on and off', () => {
    const runs = planSweep({ seed: 1, faults: 1000 });
    const cells = new Set(runs.map(({ broker, configuration, mode }) => `${broker} ${configuration} ${mode}`));
    expect(total(runs)).toBe(1000);
    expect(cells.size).toBe(brokersFor({}).length * MODES.length);
    for (const feature of FEATURES) {
      expect(new Set(runs.map(({ features }) => features.includes(feature))).size).toBe(2);
    }
  });

  it('keeps to what is fixed, and splits many faults into several workloads', () => {
    const fixed = { broker: '5.19', configuration: 'stock', mode: 'default' };
    const runs = planSweep({ seed: 1, faults: 149, ...fixed });
    expect(runs).toMatchObject([fixed, fixed, fixed]);
    expect(total(runs)).toBe(149);
    expect(new Set(runs.map(({ seed }) => seed)).size).toBe(3);
  });

  it('takes a sample when the faults are few', () => {
    expect(planSweep({ seed: 1, faults: 25 }).map(({ faults }) => faults)).toEqual([12, 13]);
  });

  it('refuses a version that no configuration has', () => {
    expect(() => planSweep({ seed: 1, faults: 25, broker: '4' })).toThrow('No broker 4');
  });
});
