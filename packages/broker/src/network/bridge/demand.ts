import {
  type BrokerId,
  type ConsumerId,
  type ConsumerInfo,
  covers,
  type Destination,
  DestinationInfo,
  DestinationOperation,
  formatDestination,
  formatId,
  isPattern,
  isTemporary,
  isTopic,
  type Message,
  subjectOf,
} from '@steadywire/openwire';
import { getOrAdd } from '../../collections.ts';
import { VIRTUAL_CONSUMER_TOPICS } from '../../routing/advisories.ts';
import { isDurable } from '../../routing/durables.ts';
import { membersOf } from '../../routing/patterns.ts';
import type { RouteTable } from '../../routing/route-table.ts';
import type { DemandSubscription } from './subscription.ts';
import { type DemandRequest, type DemandSubscriptions, type LocalEnd, priorityOf } from './subscriptions.ts';

/** Cancels the forwarding for one remote consumer or temporary destination. */
type Cancel = () => void;

/**
 * Each remote durable subscriber has a durable subscription of its own here, named after it. When it unsubscribes,
 * exactly that one is removed, even after both brokers have restarted.
 */
function durableNameFor({ clientId, subscriptionName }: Pick<ConsumerInfo, 'clientId' | 'subscriptionName'>): string {
  return `NC-DS_${clientId?.length ?? 0}_${clientId ?? ''}_${subscriptionName}`;
}

/** Follows the remote broker's advisories, and keeps a local subscription for the consumers that they report. */
export class DemandTracker {
  readonly #localEnd: LocalEnd;
  readonly #subscriptions: DemandSubscriptions;
  readonly #routes: RouteTable;
  readonly #ownId: BrokerId;
  /** By remote consumer or temporary destination. */
  readonly #current = new Map<string, readonly Cancel[]>();
  readonly #conduits = new Map<string, { readonly subscription: DemandSubscription; users: number }>();

  constructor(localEnd: LocalEnd, subscriptions: DemandSubscriptions, routes: RouteTable, ownId: BrokerId) {
    this.#localEnd = localEnd;
    this.#subscriptions = subscriptions;
    this.#routes = routes;
    this.#ownId = ownId;
  }

  /** Subscribes to what is forwarded before any advisory has come. */
  start(): void {
    const { scope, settings, remoteId } = this.#localEnd;
    if (!settings.dynamicOnly) this.#subscriptions.resumeDurables();
    for (const destination of scope.static) {
      if (scope.touches(destination)) this.#subscriptions.open({ destination, brokerPath: [remoteId] });
    }
  }

  onAdvisory(advisory: Message): void {
    const subject = subjectOf(advisory);
    // A consumer of a virtual topic's queue is announced twice under one id.
    const role = advisory.destination.name.startsWith(VIRTUAL_CONSUMER_TOPICS) ? 'virtual' : 'plain';
    const keyOf = (id: ConsumerId): string => `${role} ${formatId(id)}`;
    if (subject?.kind === 'ConsumerInfo') {
      this.#consumerAdded(keyOf(subject.consumerId), subject);
    } else if (subject?.kind === 'RemoveInfo' && subject.objectId.kind === 'ConsumerId') {
      this.#cancel(keyOf(subject.objectId));
    } else if (subject?.kind === 'RemoveSubscriptionInfo') {
      this.#subscriptions.removeDurable(durableNameFor(subject));
    } else if (subject?.kind === 'DestinationInfo' && isTemporary(subject.destination)) {
      if (subject.operationType === DestinationOperation.add) this.#temporaryAdded(subject);
      else this.#cancel(formatDestination(subject.destination));
    }
  }

  cancelAll(): void {
    for (const key of this.#current.keys()) this.#cancel(key);
  }

  #cancel(key: string): void {
    const cancellations = this.#current.get(key) ?? [];
    this.#current.delete(key);
    for (const cancel of cancellations) cancel();
  }

  /** The path plus the remote broker, or undefined if the demand has been here before or exceeds `consumerTTL`. */
  #extend(brokerPath: readonly BrokerId[] | null): BrokerId[] | undefined {
    const { settings, remoteId } = this.#localEnd;
    const path = brokerPath ?? [];
    if (settings.consumerTTL >= 0 && path.length >= settings.consumerTTL) return undefined;
    return path.some(({ value }) => value === this.#ownId.value) ? undefined : [...path, remoteId];
  }

  #consumerAdded(key: string, info: ConsumerInfo): void {
    const { scope, settings } = this.#localEnd;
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
    const cancellations = members.map((destination) => this.#addRoute({ ...common, destination }, info));
    this.#current.set(key, cancellations);
  }

  #durableAdded(info: ConsumerInfo, request: DemandRequest): void {
    // Not every client tells ActiveMQ's advisories its id. Those that do not cannot be told apart, and so share one.
    const shared = { subscriptionName: `NC-DS_shared_${info.destination.name}`, selector: null };
    const own = { subscriptionName: durableNameFor(info) };
    this.#subscriptions.openDurable({ ...request, ...(info.clientId === null ? shared : own) });
  }

  /** Subscribes for a request. With `suppressDuplicateQueueSubscriptions`, only while its route is the best. */
  #addRoute(request: DemandRequest, info: ConsumerInfo): Cancel {
    const { settings } = this.#localEnd;
    const isQueue = !isTopic(request.destination);
    // A remote bridge's demand for a queue joins no conduit, so that it keeps its own share of the messages.
    const isShared = settings.conduitSubscriptions && !(isQueue && info.networkSubscription);
    const use = (): Cancel => this.#subscribe(request, isShared);
    if (!isQueue || !settings.suppressDuplicateQueueSubscriptions) return use();
    const consumer = `${formatId(info.networkConsumerPath?.[0] ?? info.consumerId)} ${request.destination.name}`;
    return this.#routes.add(consumer, {
      priority: priorityOf(request, settings),
      hops: request.brokerPath.length,
      use,
    });
  }

  /** Subscribes for a request, unless a static subscription or a conduit covers it already. */
  #subscribe(request: DemandRequest, isShared: boolean): Cancel {
    const { scope, settings } = this.#localEnd;
    const isCovered =
      settings.conduitSubscriptions && scope.static.some((pattern) => covers(pattern, request.destination));
    if (isCovered) return () => {};
    if (!isShared) {
      const subscription = this.#subscriptions.open(request);
      return () => subscription.close();
    }
    // The path is advertised with the subscription, and decides how much further the demand travels.
    const key = [formatDestination(request.destination), ...request.brokerPath.map(({ value }) => value)].join('\n');
    const conduit = getOrAdd(this.#conduits, key, () => ({
      subscription: this.#subscriptions.open(request),
      users: 0,
    }));
    conduit.users++;
    return () => {
      if (--conduit.users > 0) return;
      this.#conduits.delete(key);
      conduit.subscription.close();
    };
  }

  /** Only its owner can read a temporary destination, so its existence counts as demand. One bridge forwards it. */
  #temporaryAdded({ destination, brokerPath: cameBy }: DestinationInfo): void {
    const { local, scope, settings } = this.#localEnd;
    const key = formatDestination(destination);
    const brokerPath = this.#extend(cameBy);
    if (!brokerPath || !isPlain(destination) || !scope.carries(destination) || this.#current.has(key)) return;
    const change = (operationType: number): void =>
      local.handle(DestinationInfo.create({ destination, operationType, brokerPath }));
    const use = (): Cancel => {
      change(DestinationOperation.add);
      const subscription = this.#subscriptions.open({ destination, brokerPath });
      return () => {
        subscription.abandon();
        change(DestinationOperation.remove);
      };
    };
    // A change of route empties the destination, so a route that works is kept even when a shorter one turns up.
    const isInReach = settings.messageTTL < 0 || brokerPath.length <= settings.messageTTL;
    this.#current.set(key, [this.#routes.add(key, { priority: Number(isInReach), hops: 0, use })]);
  }
}

/** A pattern or a list could match the temporary destinations of this broker's own clients. */
function isPlain(destination: Destination): boolean {
  return !isPattern(destination) && membersOf(destination)[0] === destination;
}
