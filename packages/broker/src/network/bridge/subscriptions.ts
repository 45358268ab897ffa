import {
  type BrokerId,
  ConsumerId,
  ConsumerInfo,
  covers,
  type Destination,
  formatDestination,
  isTopic,
  type Message,
  NetworkBridgeFilter,
  RemoveSubscriptionInfo,
} from '@steadywire/openwire';
import type { TransportConnection } from '../../clients/connection.ts';
import type { BridgeFilter, Filter } from '../../delivery/filters.ts';
import { isAdvisory } from '../../routing/advisories.ts';
import type { DurableSubscriptions } from '../../routing/durables.ts';
import { type BridgeScope, type BridgeSettings, isDemandAdvisory } from './scope.ts';
import { DemandSubscription } from './subscription.ts';

const LOWERED_PRIORITY = -5;
const LOWEST_PRIORITY = -128;

/** What a subscription copies from the remote consumer that it stands for. */
export type DemandRequest = Pick<ConsumerInfo, 'destination'> &
  Partial<Pick<ConsumerInfo, 'selector' | 'subscriptionName' | 'exclusive' | 'priority' | 'networkConsumerPath'>> & {
    /** The brokers that the demand has come through, of which the remote broker is the last. */
    readonly brokerPath: BrokerId[];
  };

/** One bridge's end in its own broker. */
export interface LocalEnd {
  readonly local: TransportConnection;
  readonly settings: BridgeSettings;
  readonly scope: BridgeScope;
  readonly remoteId: BrokerId;
}

/** The priority of the subscription for a request. */
export function priorityOf({ priority = 0, brokerPath }: DemandRequest, settings: BridgeSettings): number {
  if (!settings.decreaseNetworkConsumerPriority) return priority;
  return Math.max(LOWEST_PRIORITY, LOWERED_PRIORITY - (brokerPath.length > 1 ? brokerPath.length + 1 : 0));
}

/** All the subscriptions of one bridge. */
export class DemandSubscriptions {
  readonly #localEnd: LocalEnd;
  readonly #byId = new Map<ConsumerId['value'], DemandSubscription>();
  readonly #durables = new Map<string, DemandSubscription>();
  readonly #stored: Pick<DurableSubscriptions, 'all'>;
  readonly #isAccepted: Filter;
  #lastId = 0;

  /** A message that `isAccepted` turns down stays in its queue. */
  constructor(localEnd: LocalEnd, stored: Pick<DurableSubscriptions, 'all'>, isAccepted: Filter) {
    this.#localEnd = localEnd;
    this.#stored = stored;
    this.#isAccepted = isAccepted;
  }

  find({ value }: ConsumerId): DemandSubscription | undefined {
    return this.#byId.get(value);
  }

  open(request: DemandRequest): DemandSubscription {
    const subscription = this.#create(request);
    subscription.open();
    return subscription;
  }

  /** A durable subscription outlives the bridge, and collects messages for the remote broker while that is down. */
  openDurable(request: DemandRequest & { subscriptionName: string }): void {
    const old = this.#durables.get(request.subscriptionName);
    const isSame =
      old &&
      formatDestination(old.info.destination) === formatDestination(request.destination) &&
      old.info.selector === (request.selector ?? null);
    if (isSame) return;
    old?.abandon();
    const subscription = this.#create(request);
    this.#durables.set(request.subscriptionName, subscription);
    subscription.open();
  }

  /** Takes up the durable subscriptions that earlier bridges between these two brokers have left. */
  resumeDurables(): void {
    const { remoteId, scope } = this.#localEnd;
    for (const { destination, selector, subscriptionName, brokerPath } of this.#storedDurables()) {
      if (subscriptionName === null || !scope.touches(destination)) continue;
      // The remote broker may have a new id by now.
      const path = [...(brokerPath ?? []).slice(0, -1), remoteId];
      this.openDurable({ destination, selector, subscriptionName, brokerPath: path });
    }
  }

  removeDurable(subscriptionName: string): void {
    this.#durables.get(subscriptionName)?.abandon();
    this.#durables.delete(subscriptionName);
    if (!this.#storedDurables().some((info) => info.subscriptionName === subscriptionName)) return;
    this.#localEnd.local.handle(RemoveSubscriptionInfo.create({ subscriptionName }));
  }

  abandonAll(): void {
    // All are halted first, so that one's unacknowledged messages do not go to another that is also closing.
    this.#localEnd.local.context?.consumers.haltAll();
    for (const subscription of this.#byId.values()) subscription.abandon();
  }

  #storedDurables(): ConsumerInfo[] {
    const { local } = this.#localEnd;
    return this.#stored.all.filter(({ clientId }) => clientId === local.context?.info.clientId);
  }

  #create(request: DemandRequest): DemandSubscription {
    const { local, settings, remoteId } = this.#localEnd;
    const value = ++this.#lastId;
    const connectionId = local.context?.info.connectionId.value ?? '';
    const filter: BridgeFilter = NetworkBridgeFilter.create({
      networkBrokerId: remoteId,
      messageTtl: settings.messageTTL,
      consumerTtl: settings.consumerTTL,
    });
    filter.admits = (message) => this.#admits(request, message) && this.#isAccepted(message);
    const info = ConsumerInfo.create({
      ...request,
      consumerId: ConsumerId.create({ connectionId, sessionId: 1, value }),
      priority: priorityOf(request, settings),
      prefetchSize: settings.prefetchSize,
      networkSubscription: true,
      additionalPredicate: filter,
    });
    const subscription = new DemandSubscription(local, info, () => this.#byId.delete(value));
    this.#byId.set(value, subscription);
    return subscription;
  }

  /** A wildcard matches more than the bridge may carry. */
  #admits(request: DemandRequest, { destination }: Message): boolean {
    if (!this.#localEnd.scope.carries(destination)) return false;
    if (isAdvisory(destination)) return isAdvisory(request.destination) && !isDemandAdvisory(destination);
    return !isTopic(destination) || !!request.subscriptionName || !this.#isTakenDurably(destination);
  }

  /** A topic that a durable subscription forwards is left to it, or new messages would overtake its backlog. */
  #isTakenDurably(topic: Destination): boolean {
    for (const { info } of this.#durables.values()) {
      const isTaken = !info.selector && covers(info.destination, topic);
      if (isTaken && this.#localEnd.local.context?.consumers.find(info.consumerId)) return true;
    }
    return false;
  }
}
