// Where dead letters came from. Classic says so in a header. Artemis hides it from OpenWire, but lets a selector test it.
import { type Message, selector as quoted } from '@steadywire/client';
import { isArtemis } from '@steadywire/transports';
import { checkDestination } from '../common/destination.ts';
import type { CliSession } from '../common/session.ts';
import type { ReceiveFlags } from './flags.ts';
import type { Route } from './sinks.ts';

/** Letters of other origins are held unacknowledged, so the prefetch is how many of them a replay can get past. */
const ORIGIN_PREFETCH = 100_000;
const ROUTING_TYPES = { topic: 0, queue: 1 };

/** Which messages a purge or a replay takes. */
export interface Choice {
  /** For the broker. */
  readonly selector: string | undefined;
  readonly prefetch: number | undefined;
  /** For what the broker then sends. */
  isWanted(message: Message): boolean;
}

export function isOnArtemis({ client }: CliSession): boolean {
  const { broker } = client.status;
  return broker !== undefined && isArtemis(broker);
}

/** A letter that was restored from a dump, or moved from another broker, has its origin in OpenWire's header alone. */
function artemisSelector(origin: string): string {
  const address = origin.replace(/^.*?:\/\//, '');
  // A topic's letter must not pass for that of a queue with the same name, which the replay would create.
  const other = ROUTING_TYPES[origin.startsWith('topic://') ? 'queue' : 'topic'];
  const isSameKind = `(_AMQ_ORIG_ROUTING_TYPE IS NULL OR _AMQ_ORIG_ROUTING_TYPE <> ${other})`;
  return `(${quoted`__HDR_ORIG_DESTINATION = ${origin} OR _AMQ_ORIG_ADDRESS = ${address}`} AND ${isSameKind})`;
}

export function choose(session: CliSession, { origin: given, selector, prefetch }: ReceiveFlags): Choice {
  if (given === undefined) return { selector, prefetch, isWanted: () => true };
  const origin = checkDestination(given);
  if (isOnArtemis(session)) {
    const byOrigin = artemisSelector(origin);
    return { selector: selector ? `${byOrigin} AND (${selector})` : byOrigin, prefetch, isWanted: () => true };
  }
  // Classic would test a selector on the first page alone.
  return {
    selector,
    prefetch: prefetch ?? ORIGIN_PREFETCH,
    isWanted: ({ originalDestination }) => originalDestination === origin,
  };
}

/** Where a dead letter goes back to. */
export function replayRoute(session: CliSession, { origin, includeTopics }: ReceiveFlags): Route {
  return ({ originalDestination }) => {
    const isHidden = originalDestination === undefined && isOnArtemis(session);
    const destination = isHidden && origin ? checkDestination(origin) : originalDestination;
    if (!destination)
      return { refusal: `it has no original destination${isHidden ? '; on Artemis, name it with --origin' : ''}` };
    if (!destination.startsWith('topic://') || includeTopics) return { destination };
    return { refusal: `every subscriber of ${destination} would get it again; --include-topics allows that` };
  };
}
