import { type Destination, isPattern, isTemporary, isTopic } from '@steadywire/openwire';
import { QueueBrowser } from '../delivery/browser.ts';
import type { BrokerConsumer } from '../delivery/consumer.ts';
import { Queue, type QueueContext } from '../delivery/queue.ts';
import type { Done } from '../refusal.ts';
import type { User } from '../security.ts';
import { type Advisories, isAdvisory } from './advisories.ts';
import type { Destinations } from './destinations.ts';
import { type DurableSubscriptions, isDurable } from './durables.ts';
import { membersOf } from './patterns.ts';
import type { PolicyFor } from './policies.ts';
import type { TopicSubscription } from './topic.ts';
import type { VirtualTopics } from './virtual-topics.ts';

export interface RegistryParts {
  readonly queueContext: QueueContext;
  readonly policyFor: PolicyFor;
  readonly destinations: Destinations;
  readonly virtualTopics: VirtualTopics;
  readonly durables: DurableSubscriptions;
  readonly advisories: Advisories;
}

/** Attaches consumers to their queues, topics and durable subscriptions, and detaches them again. */
export class ConsumerRegistry {
  readonly #parts: RegistryParts;
  readonly #nonDurable = new Map<BrokerConsumer, TopicSubscription>();

  constructor(parts: RegistryParts) {
    this.#parts = parts;
  }

  /** Throws if the consumer is refused. `onStored` is called for a durable subscription only, at once or later. */
  attach(consumer: BrokerConsumer, user: User, onStored: Done): void {
    const { destinations, durables } = this.#parts;
    const { info } = consumer;
    const members = membersOf(info.destination);
    this.#prepareToRead(members, user);
    if (isDurable(info)) {
      durables.activate(consumer, user, onStored);
    } else if (info.browser) {
      this.#browse(consumer, members);
    } else {
      destinations.watch(consumer);
      this.#subscribe(consumer, members.filter(isTopic));
    }
  }

  /** Publishes the consumer's advisory and starts to dispatch. Call it once its connection can find it by its id. */
  start(consumer: BrokerConsumer): void {
    this.#parts.advisories.consumerAdded(consumer);
    consumer.wake();
  }

  detach(consumer: BrokerConsumer, lastDelivered: number): void {
    const { destinations, advisories } = this.#parts;
    destinations.unwatch(consumer);
    consumer.close(lastDelivered);
    const subscription = this.#nonDurable.get(consumer);
    if (subscription) {
      this.#nonDurable.delete(consumer);
      advisories.unsubscribe(subscription);
      destinations.removeSubscription(subscription);
    }
    advisories.consumerRemoved(consumer);
  }

  /** Checks that a user may consume from these destinations, and creates those that a consumer creates in ActiveMQ. */
  #prepareToRead(members: readonly Destination[], user: User): void {
    const { destinations, virtualTopics } = this.#parts;
    for (const member of members) user.check('read', member);
    for (const member of members) {
      if (isAdvisory(member) || isTemporary(member)) continue;
      if (!isPattern(member) || virtualTopics.isConsumerQueue(member)) destinations.open(member, user);
    }
  }

  #browse(consumer: BrokerConsumer, members: readonly Destination[]): void {
    const { queueContext, destinations } = this.#parts;
    const { messages } = queueContext;
    // The browser waits for the store, so that it sees what its client has just sent.
    messages.afterWrites(() => {
      consumer.sources.add(new QueueBrowser(messages, consumer, destinations.queuesMatching(members)));
      consumer.wake();
    });
  }

  #subscribe(consumer: BrokerConsumer, topics: readonly Destination[]): void {
    const [destination] = topics;
    if (!destination) return;
    const { queueContext, policyFor, destinations, advisories } = this.#parts;
    const policy = policyFor(destination);
    const limits = [policy.pendingMessageLimit, consumer.info.maximumPendingMessageLimit || -1];
    const capacity = isAdvisory(destination) ? undefined : Math.min(...limits.filter((limit) => limit >= 0));
    const queue = new Queue(queueContext, { destination, owner: null, policy, role: 'non-durable', capacity });
    const subscription = { topics, queue, filter: consumer.filter };
    queue.attach(consumer);
    this.#nonDurable.set(consumer, subscription);
    destinations.addSubscription(subscription);
    advisories.subscribe(subscription);
  }
}
