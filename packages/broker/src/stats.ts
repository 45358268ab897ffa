import { formatDestination } from '@steadywire/openwire';
import type { Core } from './core.ts';

/** The figures of one queue or topic. A topic's are the sums over the subscriptions that match it. */
export interface DestinationStats {
  /** Messages that wait, or are out with a consumer and not yet acknowledged. */
  readonly depth: number;
  readonly consumers: number;
  /** Messages taken in since the start, those found in the store included. */
  readonly enqueued: number;
  /** Messages acknowledged, expired or dead-lettered since the start. */
  readonly dequeued: number;
}

/** A broker's figures at one moment. */
export interface BrokerStats {
  /** Clients and bridges that are logged in. */
  readonly connections: number;
  /** Bytes of messages held in memory, as counted against `limits.memory`. */
  readonly memoryBytes: number;
  /** Bytes of messages in the journal, as counted against `limits.store`. */
  readonly storeBytes: number;
  /** By name, such as `queue://orders`. */
  readonly destinations: Readonly<Record<string, DestinationStats>>;
}

export function statsOf({ logins, messages, store, destinations }: Core): BrokerStats {
  const entries = destinations.all().map(({ destination, counts: { depth, enqueued, dequeued }, consumers }) => {
    return [formatDestination(destination), { depth, consumers: consumers.length, enqueued, dequeued }];
  });
  return {
    connections: logins.all.length,
    memoryBytes: messages.systemUsage.memory,
    storeBytes: store.bytes,
    destinations: Object.fromEntries(entries),
  };
}
