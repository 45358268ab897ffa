import { covers, type Destination, isTemporary } from '@steadywire/openwire';
import type { NetworkConnectorConfig } from '../../config/index.ts';
import {
  CONSUMER_TOPICS,
  consumerSubjectOf,
  TEMPORARY_TOPICS,
  VIRTUAL_CONSUMER_TOPICS,
} from '../../routing/advisories.ts';
import { overlaps, parseDestination } from '../../routing/patterns.ts';

/** What a connector says of each of its bridges. */
export type BridgeSettings = Omit<NetworkConnectorConfig, 'uri'>;

/** ActiveMQ discards advisories that a subscriber has no room for, and a lost one is demand that is never met. */
export const ADVISORY_PREFETCH = 32_766;

/** Whether a topic carries the advisories from which bridges learn of demand. They are never passed on. */
export function isDemandAdvisory({ kind, name }: Destination): boolean {
  if (kind !== 'topic') return false;
  return (
    name.startsWith(CONSUMER_TOPICS) || name.startsWith(VIRTUAL_CONSUMER_TOPICS) || TEMPORARY_TOPICS.includes(name)
  );
}

/** The destinations that a bridge may carry. */
export class BridgeScope {
  /** Those that are forwarded whether or not there is demand. */
  readonly static: readonly Destination[];
  readonly #settings: BridgeSettings;
  readonly #excluded: readonly Destination[];
  /** Undefined if everything is included. */
  readonly #included: readonly Destination[] | undefined;

  constructor(settings: BridgeSettings) {
    this.#settings = settings;
    this.#excluded = settings.excludedDestinations.map(parseDestination);
    this.static = settings.staticallyIncludedDestinations.map(parseDestination);
    const dynamic = settings.dynamicallyIncludedDestinations.map(parseDestination);
    this.#included = dynamic.length > 0 ? [...dynamic, ...this.static] : undefined;
  }

  /** Whether a message that was sent to this destination may cross. */
  carries(destination: Destination): boolean {
    return this.#allows(destination, covers);
  }

  /** Whether any of the messages that match this name or pattern may cross. */
  touches(pattern: Destination): boolean {
    return this.#allows(pattern, overlaps);
  }

  /** The remote broker's advisory topics for these destinations, as one composite topic. */
  get advisories(): Destination {
    const { useVirtualDestSubs, bridgeTempDestinations } = this.#settings;
    const subjects = this.#included?.filter((each) => !isTemporary(each)).map(consumerSubjectOf) ?? ['>'];
    const prefixes = useVirtualDestSubs ? [CONSUMER_TOPICS, VIRTUAL_CONSUMER_TOPICS] : [CONSUMER_TOPICS];
    const topics = prefixes.flatMap((prefix) => subjects.map((subject) => prefix + subject));
    return { kind: 'topic', name: [...new Set(topics), ...(bridgeTempDestinations ? TEMPORARY_TOPICS : [])].join() };
  }

  #allows(destination: Destination, matches: typeof covers): boolean {
    if (isTemporary(destination)) return this.#settings.bridgeTempDestinations;
    if (this.#excluded.some((pattern) => covers(pattern, destination))) return false;
    return this.#included?.some((pattern) => matches(pattern, destination)) ?? true;
  }
}
