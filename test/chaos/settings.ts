import { Dice } from './dice.ts';
import { planFaults, planMixedFaults } from './faults.ts';
import type { RunOptions } from './run.ts';
import { ARTEMIS_PREFIX } from './topologies/artemis.ts';
import { CONFIGURATIONS, TOPOLOGIES } from './topologies/index.ts';
import { drawFeatures, type Feature, mixedWorkload } from './workloads/mixed.ts';
import { uniformWorkload } from './workloads/uniform.ts';

export const MODES = ['default', 'group-commit'] as const;
const ROUND_TRIPS = [0, 0, 2, 5, 10, 20];

/** What `npm run chaos` needs to play a run again. Each is one of its flags. */
export interface Settings {
  readonly seed: number;
  readonly faults: number;
  readonly mode: (typeof MODES)[number];
  /** The folder of another build of the client. */
  readonly client?: string;
  // The uniform workload has these two.
  readonly messages?: number;
  readonly topology?: string;
  // A mixed workload has the rest.
  readonly broker?: string;
  readonly configuration?: string;
  readonly roundTrip?: number;
  readonly features?: readonly Feature[];
}

export type Choices = Partial<Settings> & Pick<Settings, 'seed' | 'faults'>;

/** The pairs of version and configuration that the choices leave open. Artemis is among them only if it is named. */
export function brokersFor({ broker, configuration }: Choices): Pick<Settings, 'broker' | 'configuration'>[] {
  const isWanted = (version: string): boolean =>
    broker ? version.startsWith(broker) : configuration !== undefined || !version.startsWith(ARTEMIS_PREFIX);
  const pairs = Object.entries(CONFIGURATIONS)
    .filter(([name]) => name === (configuration ?? name))
    .flatMap(([name, { versions }]) =>
      versions.filter(isWanted).map((each) => ({ broker: each, configuration: name })),
    );
  if (pairs.length === 0)
    throw new Error(`No broker ${broker} is among those of ${configuration ?? 'any configuration'}`);
  return pairs;
}

/** Draws from the seed whatever has not been chosen. */
export function settle(choices: Choices): Settings {
  const { seed, faults, topology, client } = choices;
  if (topology) {
    return {
      seed,
      faults,
      messages: choices.messages ?? 50_000,
      topology,
      mode: choices.mode ?? 'group-commit',
      client,
    };
  }
  return {
    seed,
    faults,
    ...new Dice(seed, 'brokers').pick(brokersFor(choices)),
    mode: choices.mode ?? new Dice(seed, 'mode').pick(MODES),
    roundTrip: choices.roundTrip ?? new Dice(seed, 'round trip').pick(ROUND_TRIPS),
    features: choices.features ?? drawFeatures(seed),
    client,
  };
}

export function runOptionsFor(settings: Settings): RunOptions {
  const { seed, faults, features, broker: version, roundTrip } = settings;
  const groupCommit = settings.mode === 'group-commit';
  if (settings.topology) {
    const workload = uniformWorkload(settings.messages);
    return { topology: TOPOLOGIES[settings.topology], workload, faults: planFaults(seed, faults), groupCommit };
  }
  const scheduler = features.includes('scheduler');
  const topology = CONFIGURATIONS[settings.configuration].topology({ version, roundTrip, scheduler });
  const workload = mixedWorkload(seed, features, topology.terrain);
  return { topology, workload, faults: planMixedFaults(seed, faults), groupCommit };
}

export function flagsFor(settings: Settings): string[] {
  return Object.entries(settings)
    .filter(([, value]) => value !== undefined)
    .flatMap(([name, value]) => [`--${name.replace(/[A-Z]/, '-$&').toLowerCase()}`, String(value) || 'none']);
}

export function commandFor(settings: Settings): string {
  return `npm run chaos -- ${flagsFor(settings).join(' ')}`;
}
