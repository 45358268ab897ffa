import type { WaitOptions } from '../wait.ts';

/** Where a broker's Jolokia agent is, and its login. The client's own login is never sent there. */
export interface JolokiaOptions {
  /** Such as `http://localhost:8161/api/jolokia`, or for Artemis `http://localhost:8161/console/jolokia`. */
  readonly url: string;
  /** The console's user. */
  readonly username?: string | undefined;
  /** That user's password. */
  readonly password?: string | undefined;
  /** Certificates to trust for `https:`, in PEM. */
  readonly ca?: string | Buffer | undefined;
}

/** The options of `stats`. `timeout` covers the whole call, and defaults to 30,000. */
export interface StatsOptions extends WaitOptions {
  /** Whether to list each destination's `subscriptions`. */
  readonly consumers?: boolean | undefined;
  /** Asks this Jolokia agent, and not the broker that the client is connected to. */
  readonly jolokia?: string | JolokiaOptions | undefined;
}

/** One consumer, or one durable subscription. What the broker does not tell is null. */
export interface SubscriptionStats {
  /** The JMS client id of its connection. */
  readonly clientId: string | null;
  /** The user that it logged in as. */
  readonly user: string | null;
  /** Where it connects from. */
  readonly address: string | null;
  /** The name of its durable subscription, if it is one. */
  readonly durable: string | null;
  /** False for a durable subscription whose consumer is away. */
  readonly active: boolean;
  /** Its selector, if it has one. */
  readonly selector: string | null;
  /** How many messages the broker may send it ahead. */
  readonly prefetch: number | null;
  /** Messages that it has been sent, and has not acknowledged. */
  readonly inFlight: number | null;
  /** On a topic, the messages kept for it, those in flight included. */
  readonly depth: number | null;
}

/** One queue or topic on one broker. What the broker does not tell is null. Totals count from the broker's start. */
export interface DestinationStats {
  /** Such as `queue://orders`. */
  readonly destination: string;
  /** The broker's name, and its address too if another broker of a fanout has that name. */
  readonly broker: string;
  /** What gave the figures. */
  readonly source: 'plugin' | 'jolokia' | 'management' | 'advisories';
  /** Messages that it holds, those in flight included. */
  readonly depth: number | null;
  /** How many consumers it has. */
  readonly consumers: number;
  /** Messages that are out with consumers, and not yet acknowledged. */
  readonly inFlight: number | null;
  /** Messages taken in. */
  readonly enqueued: number | null;
  /** Messages acknowledged, expired or dead-lettered. */
  readonly dequeued: number | null;
  /** Messages that expired. */
  readonly expired: number | null;
  /** On Artemis, the part of `depth` that is not yet due. */
  readonly scheduled?: number;
  /** With the option `consumers`: its consumers and durable subscriptions. */
  readonly subscriptions?: readonly SubscriptionStats[];
}
