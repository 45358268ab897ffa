import {
  type BrokerId,
  covers,
  type Destination,
  formatDestination,
  isPattern,
  isTemporary,
  isTopic,
} from '@steadywire/openwire';
import { EventEmitter } from 'eventemitter3';
import type { BrokerConsumer } from '../delivery/consumer.ts';
import { Queue, type QueueContext } from '../delivery/queue.ts';
import { MissingDestination, refuse } from '../refusal.ts';
import type { User } from '../security.ts';
import { membersOf } from './patterns.ts';
import type { PolicyFor } from './policies.ts';
import { Topic, type TopicSubscription } from './topic.ts';

/** Destinations live in the heap, outside `limits.memory`, so their number and their names' total length are capped. */
const MAX_DESTINATIONS = 100_000;
const MAX_NAME_CHARACTERS = 20_000_000;

export interface DestinationEvents {
  change: [destination: Destination, change: 'add' | 'remove'];
}

/** The queues and topics that exist, each joined to the consumers and subscriptions that match it. */
export class Destinations extends EventEmitter<DestinationEvents> {
  /** Rises whenever a destination comes or goes. */
  version = 0;
  readonly subscriptions = new Set<TopicSubscription>();
  /** The `brokerPath` of each temporary destination that a bridge has brought from another broker, by name. */
  readonly origins = new Map<string, readonly BrokerId[]>();
  readonly #queueContext: QueueContext;
  readonly #policyFor: PolicyFor;
  readonly #byName = new Map<string, Queue | Topic>();
  /** Consumers that may match queues yet to come. */
  readonly #watchers = new Map<BrokerConsumer, readonly Destination[]>();
  #nameCharacters = 0;

  constructor(queueContext: QueueContext, policyFor: PolicyFor) {
    super();
    this.#queueContext = queueContext;
    this.#policyFor = policyFor;
  }

  all(): (Queue | Topic)[] {
    return [...this.#byName.values()];
  }

  find(destination: Destination): Queue | Topic | undefined {
    return this.#byName.get(formatDestination(destination));
  }

  /** Finds a destination, or creates it if the user may. Without a user, no right or limit is checked. */
  open(destination: Destination, user?: User): Queue | Topic {
    const found = this.find(destination);
    if (found) return found;
    if (isTemporary(destination)) throw new MissingDestination(formatDestination(destination));
    return this.create(destination, user);
  }

  create(destination: Destination, user?: User, brokerPath?: readonly BrokerId[] | null): Queue | Topic {
    user?.check('admin', destination);
    if (user && this.#byName.size >= MAX_DESTINATIONS) {
      refuse('BROKER_FULL', `The broker has its limit of ${MAX_DESTINATIONS} destinations`);
    }
    if (user && this.#nameCharacters >= MAX_NAME_CHARACTERS) {
      refuse('BROKER_FULL', `The broker's destinations have their limit of ${MAX_NAME_CHARACTERS} characters in names`);
    }
    const name = formatDestination(destination);
    if (!isTemporary(destination))
      this.#queueContext.messages.record({ type: 'declare', owner: name, bytes: new Uint8Array() });
    else if (brokerPath) this.origins.set(name, brokerPath);
    return this.restore(destination);
  }

  /** Creates a destination without writing to the store, as for one that is recovered from it. */
  restore(destination: Destination): Queue | Topic {
    const name = formatDestination(destination);
    const owner = isTemporary(destination) ? null : name;
    const created = isTopic(destination) ? this.#createTopic(destination) : this.#createQueue(destination, owner);
    this.#byName.set(name, created);
    this.#nameCharacters += name.length;
    this.version++;
    this.emit('change', destination, 'add');
    return created;
  }

  /** Deletes a destination with its messages. */
  remove(destination: Destination): void {
    const name = formatDestination(destination);
    const found = this.#byName.get(name);
    if (!found) return;
    this.#byName.delete(name);
    this.#nameCharacters -= name.length;
    this.version++;
    if (found instanceof Queue) found.destroy();
    if (!isTemporary(destination)) this.#queueContext.messages.record({ type: 'drop', owner: name });
    this.emit('change', destination, 'remove');
    this.origins.delete(name);
  }

  /** The destinations that match any of these names or patterns. */
  matching(patterns: readonly Destination[]): (Queue | Topic)[] {
    if (!patterns.some(isPattern)) return patterns.flatMap((each) => this.find(each) ?? []);
    return this.all().filter(({ destination }) => patterns.some((pattern) => covers(pattern, destination)));
  }

  queuesMatching(patterns: readonly Destination[]): Queue[] {
    return this.matching(patterns).filter((each) => each instanceof Queue);
  }

  /** Attaches a consumer to the queues that it names, now and as they come. */
  watch(consumer: BrokerConsumer): void {
    const patterns = membersOf(consumer.info.destination);
    if (patterns.some(isPattern) || patterns.some(isTemporary)) this.#watchers.set(consumer, patterns);
    for (const queue of this.queuesMatching(patterns)) queue.attach(consumer);
  }

  unwatch(consumer: BrokerConsumer): void {
    this.#watchers.delete(consumer);
  }

  addSubscription(subscription: TopicSubscription): void {
    this.subscriptions.add(subscription);
    for (const topic of this.matching(subscription.topics))
      if (topic instanceof Topic) topic.subscriptions.add(subscription);
  }

  removeSubscription(subscription: TopicSubscription): void {
    this.subscriptions.delete(subscription);
    for (const topic of this.matching(subscription.topics)) if (topic instanceof Topic) topic.remove(subscription);
    subscription.queue.destroy();
  }

  stop(): void {
    for (const each of this.#byName.values()) if (each instanceof Queue) each.stop();
    for (const { queue } of this.subscriptions) queue.stop();
  }

  #createQueue(destination: Destination, owner: string | null): Queue {
    const policy = this.#policyFor(destination);
    const queue = new Queue(this.#queueContext, { destination, owner, policy, role: 'queue' });
    for (const [consumer, patterns] of this.#watchers) {
      if (patterns.some((pattern) => covers(pattern, destination))) queue.attach(consumer);
    }
    return queue;
  }

  #createTopic(destination: Destination): Topic {
    const topic = new Topic(destination);
    for (const subscription of this.subscriptions) {
      if (subscription.topics.some((pattern) => covers(pattern, destination))) topic.subscriptions.add(subscription);
    }
    return topic;
  }
}
