import {
  type BrokerId,
  type ConsumerId,
  type ConsumerInfo,
  type Destination,
  DestinationInfo,
  DestinationOperation,
  formatDestination,
  formatId,
  isTemporary,
  isTopic,
  type Message,
  subjectOf,
} from '@steadywire/openwire';
import { getOrAdd } from '../../collections.ts';
import { VIRTUAL_CONSUMER_TOPICS } from '../../routing/advisories.ts';
import { isDurable } from '../../routing/durables.ts';
import { covers, isPattern, membersOf } from '../../routing/patterns.ts';
import type { Subscription } from './subscription.ts';
import { type NearEnd, priorityOf, type Subscriptions, type Wish } from './subscriptions.ts';

/** Ends one piece of demand. */
type Withdraw = () => void;

/**
 * A far subscriber has a durable subscription of its own here, named after it. Its unsubscribing thus ends exactly
 * that one, even after both brokers have restarted.
 */
function durableNameFor({ clientId, subscriptionName }: Pick<ConsumerInfo, 'clientId' | 'subscriptionName'>): string {
  return `NC-DS_${clientId?.length ?? 0}_${clientId ?? ''}_${subscriptionName}`;
}

/** Follows the far broker's advisories, and keeps subscriptions here for the consumers that they tell of. */
export class Demand {
  readonly #near: NearEnd;
  readonly #subscriptions: Subscriptions;
  /** By far consumer or temporary destination. */
  readonly #current = new Map<string, readonly Withdraw[]>();
  readonly #conduits = new Map<string, { readonly subscription: Subscription; users: number }>();

  constructor(near: NearEnd, subscriptions: Subscriptions) {
    this.#near = near;
    this.#subscriptions = subscriptions;
  }

  /** Subscribes to what is forwarded before any advisory has come. */
  start(): void {
    const { scope, settings, farId } = this.#near;
    if (!settings.dynamicOnly) this.#subscriptions.resumeDurables();
    for (const destination of scope.static) {
      if (scope.touches(destination)) this.#subscriptions.open({ destination, brokerPath: [farId] });
    }
  }

  hear(advisory: Message): void {
    const subject = subjectOf(advisory);
    // A consumer of a virtual topic's queue is announced twice under one id.
    const role = advisory.destination.name.startsWith(VIRTUAL_CONSUMER_TOPICS) ? 'virtual' : 'plain';
    const keyOf = (id: ConsumerId): string => `${role} ${formatId(id)}`;
    if (subject?.kind === 'ConsumerInfo') {
      this.#consumerAdded(keyOf(subject.consumerId), subject);
    } else if (subject?.kind === 'RemoveInfo' && subject.objectId.kind === 'ConsumerId') {
      this.#withdraw(keyOf(subject.objectId));
    } else if (subject?.kind === 'RemoveSubscriptionInfo') {
      this.#subscriptions.removeDurable(durableNameFor(subject));
    } else if (subject?.kind === 'DestinationInfo' && isTemporary(subject.destination)) {
      if (subject.operationType === DestinationOperation.add) this.#temporaryAdded(subject);
      else this.#withdraw(formatDestination(subject.destination));
    }
  }

  withdrawAll(): void {
    for (const key of this.#current.keys()) this.#withdraw(key);
  }

  #withdraw(key: string): void {
    const withdrawals = this.#current.get(key) ?? [];
    this.#current.delete(key);
    for (const withdraw of withdrawals) withdraw();
  }

  /** The path with the far broker added, or undefined if the demand has been here before, or has come too far. */
  #extend(brokerPath: readonly BrokerId[] | null): BrokerId[] | undefined {
    const { core, settings, farId } = this.#near;
    const path = brokerPath ?? [];
    if (settings.consumerTTL >= 0 && path.length >= settings.consumerTTL) return undefined;
    return path.some(({ value }) => value === core.id.value) ? undefined : [...path, farId];
  }

  #consumerAdded(key: string, info: ConsumerInfo): void {
    const { scope, settings } = this.#near;
    const brokerPath = this.#extend(info.brokerPath);
    const members = membersOf(info.destination).filter((member) => !isTemporary(member) && scope.touches(member));
    if (!brokerPath || info.browser || members.length === 0 || this.#current.has(key)) return;
    const common = {
      brokerPath,
      selector: settings.conduitSubscriptions ? null : info.selector,
      exclusive: info.exclusive,
      priority: info.priority,
      networkConsumerPath: [...(info.networkConsumerPath ?? []), info.consumerId],
    };
    if (isDurable(info)) {
      this.#durableAdded(info, { ...common, destination: info.destination });
      return;
    }
    const withdrawals = members.map((destination) => this.#contend({ ...common, destination }, info));
    this.#current.set(key, withdrawals);
  }

  #durableAdded(info: ConsumerInfo, wish: Wish): void {
    // Not every client tells ActiveMQ's advisories its id. Those that do not cannot be told apart, and so share one.
    const shared = { subscriptionName: `NC-DS_shared_${info.destination.name}`, selector: null };
    const own = { subscriptionName: durableNameFor(info) };
    this.#subscriptions.openDurable({ ...wish, ...(info.clientId === null ? shared : own) });
  }

  /** Meets a wish, or with `suppressDuplicateQueueSubscriptions` does so only while its route is the best. */
  #contend(wish: Wish, info: ConsumerInfo): Withdraw {
    const { core, settings } = this.#near;
    const isQueue = !isTopic(wish.destination);
    // Each bridge further on keeps its own share of a queue.
    const isShared = settings.conduitSubscriptions && !(isQueue && info.networkSubscription);
    const use = (): Withdraw => this.#meet(wish, isShared);
    if (!isQueue || !settings.suppressDuplicateQueueSubscriptions) return use();
    const consumer = `${formatId(info.networkConsumerPath?.[0] ?? info.consumerId)} ${wish.destination.name}`;
    return core.rivals.offer(consumer, { priority: priorityOf(wish, settings), hops: wish.brokerPath.length, use });
  }

  /** Subscribes for a wish, unless a static subscription or a shared one meets it already. */
  #meet(wish: Wish, isShared: boolean): Withdraw {
    const { scope, settings } = this.#near;
    const isMet = settings.conduitSubscriptions && scope.static.some((pattern) => covers(pattern, wish.destination));
    if (isMet) return () => {};
    if (!isShared) {
      const subscription = this.#subscriptions.open(wish);
      return () => subscription.close();
    }
    // The path is advertised with the subscription, and decides how much further the demand travels.
    const key = [formatDestination(wish.destination), ...wish.brokerPath.map(({ value }) => value)].join('\n');
    const conduit = getOrAdd(this.#conduits, key, () => ({ subscription: this.#subscriptions.open(wish), users: 0 }));
    conduit.users++;
    return () => {
      if (--conduit.users > 0) return;
      this.#conduits.delete(key);
      conduit.subscription.close();
    };
  }

  /** Only its owner can read a temporary destination, so that it exists is demand enough. One bridge carries it. */
  #temporaryAdded({ destination, brokerPath: cameBy }: DestinationInfo): void {
    const { core, local, scope, settings } = this.#near;
    const key = formatDestination(destination);
    const brokerPath = this.#extend(cameBy);
    if (!brokerPath || !isPlain(destination) || !scope.carries(destination) || this.#current.has(key)) return;
    const change = (operationType: number): void =>
      local.handle(DestinationInfo.create({ destination, operationType, brokerPath }));
    const use = (): Withdraw => {
      change(DestinationOperation.add);
      const subscription = this.#subscriptions.open({ destination, brokerPath });
      return () => {
        subscription.abandon();
        change(DestinationOperation.remove);
      };
    };
    // A change of route empties the destination, so a route that works is kept even when a shorter one turns up.
    const isInReach = settings.messageTTL < 0 || brokerPath.length <= settings.messageTTL;
    this.#current.set(key, [core.rivals.offer(key, { priority: Number(isInReach), hops: 0, use })]);
  }
}

/** A pattern or a list could match the temporary destinations of this broker's own clients. */
function isPlain(destination: Destination): boolean {
  return !isPattern(destination) && membersOf(destination)[0] === destination;
}
