import type { FaultProxy } from '@steadywire/testing';
import type { Client } from 'steadywire';
import type { Rule } from './rules.ts';
import type { Terrain } from './workloads/mixed.ts';

/** One store, and the brokers that serve it. */
export interface Site {
  readonly name: string;
  /** Every link of the clients under test passes through one of these. */
  readonly proxies: readonly FaultProxy[];
  /** For this site's consumer, through the proxies. Without it, the site has none. */
  readonly consumerUri?: string;
  /** Past the proxies, to read the queues afterwards. */
  readonly directUri: string;
  /** Kills or stops the broker that serves, and resolves when the site serves again. */
  restart(how: 'kill' | 'stop'): Promise<void>;
  /** Suspends the broker that serves, until `pause` resolves. */
  freeze(pause: () => Promise<void>): Promise<void>;
  /** What its brokers have warned of, in all their runs. */
  warnings(): string[];
}

/** Running brokers. */
export interface Cluster extends AsyncDisposable {
  readonly sites: readonly Site[];
  /** For the producers, through the proxies. */
  readonly producerUri: string;
  readonly login?: { username?: string; password?: string };
  /** `ActiveMQ.DLQ` by default. */
  readonly deadLetterQueue?: string;
  /** Resolves when no message is on its way between sites. It is called once every send has settled. */
  quiesce?(producers: readonly Client[]): Promise<void>;
}

/** An arrangement of brokers, and what must hold in it. */
export interface Topology {
  readonly rules: readonly Rule[];
  readonly terrain?: Terrain;
  start(): Promise<Cluster>;
}

/** What a run chooses about its brokers, beside their configuration. */
export interface BrokerChoices {
  readonly version: string;
  /** In milliseconds. */
  readonly roundTrip: number;
  /** Whether to turn the scheduler on, where the configuration leaves that open. */
  readonly scheduler: boolean;
}

/** Brokers for a mixed workload. */
export interface Configuration {
  /** The versions of the broker that it runs on. */
  readonly versions: readonly string[];
  topology(choices: BrokerChoices): Topology;
}

/** How long a link may be silent, in milliseconds. The faults are timed against it. */
export const SILENCE_LIMIT = 1000;

/** A proxy's address with that limit, to put in a topology's connection strings. */
export function addressOf({ uri }: FaultProxy): string {
  const limits = ['maxInactivityDuration', 'maxInactivityDurationInitalDelay'];
  return `${uri}?${limits.map((name) => `wireFormat.${name}=${SILENCE_LIMIT}`).join('&')}`;
}

/** A failover string over proxies, with a short back-off. */
export function failoverOver(proxies: readonly FaultProxy[]): string {
  return `failover:(${proxies.map(addressOf).join()})?maxReconnectDelay=100&warnAfterReconnectAttempts=0`;
}
