import {
  type BrokerId,
  ConsumerId,
  ConsumerInfo,
  type Destination,
  formatDestination,
  isTopic,
  type Message,
  NetworkBridgeFilter,
  RemoveSubscriptionInfo,
} from '@steadywire/openwire';
import type { Connection } from '../../clients/connection.ts';
import type { Core } from '../../core.ts';
import { isAdvisory } from '../../routing/advisories.ts';
import type { BridgeFilter, Filter } from '../../routing/filters.ts';
import { covers } from '../../routing/patterns.ts';
import { type BridgeSettings, type Scope, tellsOfDemand } from './scope.ts';
import { Subscription } from './subscription.ts';

const LOWERED_PRIORITY = -5;
const LOWEST_PRIORITY = -128;

/** What a subscription takes from the consumer that it stands for. */
export type Wish = Pick<ConsumerInfo, 'destination'> &
  Partial<Pick<ConsumerInfo, 'selector' | 'subscriptionName' | 'exclusive' | 'priority' | 'networkConsumerPath'>> & {
    /** The brokers that the demand has come through, of which the far broker is the last. */
    readonly brokerPath: BrokerId[];
  };

/** One bridge's end in its own broker. */
export interface NearEnd {
  readonly core: Core;
  readonly local: Connection;
  readonly settings: BridgeSettings;
  readonly scope: Scope;
  readonly farId: BrokerId;
}

/** The priority of the subscription that a wish would get. */
export function priorityOf({ priority = 0, brokerPath }: Wish, settings: BridgeSettings): number {
  if (!settings.decreaseNetworkConsumerPriority) return priority;
  return Math.max(LOWEST_PRIORITY, LOWERED_PRIORITY - (brokerPath.length > 1 ? brokerPath.length + 1 : 0));
}

/** All the subscriptions of one bridge. */
export class Subscriptions {
  readonly #near: NearEnd;
  readonly #byId = new Map<ConsumerId['value'], Subscription>();
  readonly #durables = new Map<string, Subscription>();
  readonly #isAccepted: Filter;
  #lastId = 0;

  /** A message that `isAccepted` turns down stays in its queue. */
  constructor(near: NearEnd, isAccepted: Filter) {
    this.#near = near;
    this.#isAccepted = isAccepted;
  }

  find({ value }: ConsumerId): Subscription | undefined {
    return this.#byId.get(value);
  }

  open(wish: Wish): Subscription {
    const subscription = this.#create(wish);
    subscription.open();
    return subscription;
  }

  /** A durable subscription outlives the bridge, and collects messages for the far broker while that is away. */
  openDurable(wish: Wish & { subscriptionName: string }): void {
    const old = this.#durables.get(wish.subscriptionName);
    const isSame =
      old &&
      formatDestination(old.info.destination) === formatDestination(wish.destination) &&
      old.info.selector === (wish.selector ?? null);
    if (isSame) return;
    old?.abandon();
    const subscription = this.#create(wish);
    this.#durables.set(wish.subscriptionName, subscription);
    subscription.open();
  }

  /** Takes up the durable subscriptions that earlier bridges between these two brokers have left. */
  resumeDurables(): void {
    const { farId, scope } = this.#near;
    for (const { destination, selector, subscriptionName, brokerPath } of this.#storedDurables()) {
      if (subscriptionName === null || !scope.touches(destination)) continue;
      // The far broker may have a new id by now.
      const path = [...(brokerPath ?? []).slice(0, -1), farId];
      this.openDurable({ destination, selector, subscriptionName, brokerPath: path });
    }
  }

  removeDurable(subscriptionName: string): void {
    this.#durables.get(subscriptionName)?.abandon();
    this.#durables.delete(subscriptionName);
    if (!this.#storedDurables().some((info) => info.subscriptionName === subscriptionName)) return;
    this.#near.local.handle(RemoveSubscriptionInfo.create({ subscriptionName }));
  }

  abandonAll(): void {
    // What one gives back must not go to another that is about to leave too.
    this.#near.local.client?.consumers.haltAll();
    for (const subscription of this.#byId.values()) subscription.abandon();
  }

  #storedDurables(): ConsumerInfo[] {
    const { core, local } = this.#near;
    return core.durables.all.filter(({ clientId }) => clientId === local.client?.info.clientId);
  }

  #create(wish: Wish): Subscription {
    const { local, settings, farId } = this.#near;
    const value = ++this.#lastId;
    const connectionId = local.client?.info.connectionId.value ?? '';
    const filter: BridgeFilter = NetworkBridgeFilter.create({
      networkBrokerId: farId,
      messageTtl: settings.messageTTL,
      consumerTtl: settings.consumerTTL,
    });
    filter.admits = (message) => this.#admits(wish, message) && this.#isAccepted(message);
    const info = ConsumerInfo.create({
      ...wish,
      consumerId: ConsumerId.create({ connectionId, sessionId: 1, value }),
      priority: priorityOf(wish, settings),
      prefetchSize: settings.prefetchSize,
      networkSubscription: true,
      additionalPredicate: filter,
    });
    const subscription = new Subscription(local, info, () => this.#byId.delete(value));
    this.#byId.set(value, subscription);
    return subscription;
  }

  /** A wildcard matches more than the bridge may carry. */
  #admits(wish: Wish, { destination }: Message): boolean {
    if (!this.#near.scope.carries(destination)) return false;
    if (isAdvisory(destination)) return isAdvisory(wish.destination) && !tellsOfDemand(destination);
    return !isTopic(destination) || !!wish.subscriptionName || !this.#isTakenDurably(destination);
  }

  /** What a durable subscription takes is left to it, or new messages would overtake its backlog. */
  #isTakenDurably(topic: Destination): boolean {
    for (const { info } of this.#durables.values()) {
      const isTaken = !info.selector && covers(info.destination, topic);
      if (isTaken && this.#near.local.client?.consumers.find(info.consumerId)) return true;
    }
    return false;
  }
}
