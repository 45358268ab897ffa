import type { BrokerId, ConsumerInfo, Message, NetworkBridgeFilter } from '@steadywire/openwire';
import { messageFilter } from '@steadywire/selector';
import type { DestinationPolicy } from '../config/index.ts';

/** What a bridge's filter needs of a queue, to decide whether a message may be replayed. */
export interface FilteredQueue {
  readonly policy: DestinationPolicy;
  readonly hasLocalConsumers: boolean;
  reconsiderAfter(milliseconds: number): void;
}

/** Whether a consumer wants a message. `queue` is given for a queue's message, and not for a topic's. */
export type Filter = (message: Message, queue?: FilteredQueue) => boolean;

/** A bridge in this process can narrow it further, with `admits`. */
export type BridgeFilter = ReturnType<typeof NetworkBridgeFilter.create> & { admits?: Filter };

/** The filter by which a bridge's subscription names its remote broker. */
export function bridgeFilterOf({ additionalPredicate }: ConsumerInfo): BridgeFilter | null {
  return additionalPredicate?.kind === 'NetworkBridgeFilter' ? (additionalPredicate as BridgeFilter) : null;
}

/** Whether a message has been through a broker. */
export function hasVisited({ brokerPath }: Message, broker: BrokerId | null): boolean {
  return !!brokerPath?.some(({ value }) => value === broker?.value);
}

function mayReplay(message: Message, queue: FilteredQueue): boolean {
  const { replayWhenNoConsumers, replayDelay } = queue.policy;
  if (!replayWhenNoConsumers || queue.hasLocalConsumers) return false;
  const wait = message.brokerInTime + replayDelay - Date.now();
  if (wait > 0) queue.reconsiderAfter(wait);
  return wait <= 0;
}

/**
 * Keeps a message from a broker that it has been through, and from more hops than the bridge allows.
 * `route` is the brokers that the demand has come through, starting with the consumer's own.
 */
function acrossBridge({ networkBrokerId, messageTtl }: BridgeFilter, route: readonly BrokerId[]): Filter {
  const hasHopsLeft = ({ brokerPath }: Message, hops: number): boolean =>
    messageTtl < 0 || (brokerPath?.length ?? 0) + hops <= messageTtl;
  return (message, queue) => {
    if (!hasVisited(message, networkBrokerId)) return hasHopsLeft(message, 1);
    // A replay is exempt from the TTL, so a message that could never reach the consumer would bounce for ever.
    const canArrive = hasVisited(message, route[0] ?? networkBrokerId) || hasHopsLeft(message, route.length);
    return canArrive && !!queue && mayReplay(message, queue);
  };
}

/** A consumer's selector, noLocal and bridge filter in one. Undefined if it takes everything. */
export function filterFor(info: ConsumerInfo): Filter | undefined {
  const filters: Filter[] = [];
  const bridge = bridgeFilterOf(info);
  if (bridge?.admits) filters.push(bridge.admits);
  if (bridge) filters.push(acrossBridge(bridge, info.brokerPath ?? []));
  if (info.noLocal) filters.push(({ producerId }) => producerId.connectionId !== info.consumerId.connectionId);
  if (info.selector) filters.push(messageFilter(info.selector));
  if (filters.length <= 1) return filters[0];
  return (message, queue) => filters.every((filter) => filter(message, queue));
}
