import {
  ConsumerInfo,
  type Destination,
  DestinationInfo,
  DestinationOperation,
  encodeMap,
  formatDestination,
  isTopic,
  java,
  Message,
  RemoveInfo,
  type RemoveSubscriptionInfo,
} from '@steadywire/openwire';
import type { BrokerConfig } from '../config/index.ts';
import type { BrokerConsumer } from '../delivery/consumer.ts';
import { bridgeFilterOf } from '../delivery/filters.ts';
import type { BrokerIdentity } from '../identity.ts';
import type { MessageManager } from '../messages/message-manager.ts';
import type { BrokerStatus } from '../status.ts';
import type { Destinations } from './destinations.ts';
import { overlaps } from './patterns.ts';
import { queuesFor, type TopicSubscription } from './topic.ts';
import type { VirtualTopics } from './virtual-topics.ts';

const PREFIX = 'ActiveMQ.Advisory.';
const KIND_NAMES = { queue: 'Queue', topic: 'Topic', 'temp-queue': 'TempQueue', 'temp-topic': 'TempTopic' };
const ANY_ADVISORY: Destination = { kind: 'topic', name: `${PREFIX}>` };

/** This many advisories may wait for a subscriber even when memory is full. */
const ALWAYS_WAITING = 1000;

/** The prefixes of the advisory topics about consumers, and about consumers that stand for a virtual topic. */
export const CONSUMER_TOPICS = `${PREFIX}Consumer.`;
export const VIRTUAL_CONSUMER_TOPICS = `${PREFIX}VirtualDestination.Consumer.`;
/** The advisory topics about temporary destinations. */
export const TEMPORARY_TOPICS = [PREFIX + KIND_NAMES['temp-queue'], PREFIX + KIND_NAMES['temp-topic']];

type Subject = Message['dataStructure'];

export function isAdvisory({ kind, name }: Destination): boolean {
  return kind === 'topic' && name.includes(PREFIX);
}

/** How a destination is written after `CONSUMER_TOPICS`, such as `Queue.orders`. */
export function consumerSubjectOf(destination: Destination): string {
  return `${isTopic(destination) ? 'Topic' : 'Queue'}.${destination.name.replaceAll(',', '&sbquo;')}`;
}

function consumerTopicOf(destination: Destination, prefix: string = CONSUMER_TOPICS): Destination {
  return { kind: 'topic', name: prefix + consumerSubjectOf(destination) };
}

export interface AdvisoryParts {
  readonly config: Pick<BrokerConfig, 'advisorySupport' | 'useVirtualDestSubs'>;
  readonly identity: BrokerIdentity;
  readonly status: BrokerStatus;
  readonly messages: MessageManager;
  readonly destinations: Destinations;
  readonly virtualTopics: VirtualTopics;
}

/** Publishes an advisory as each consumer or destination comes or goes. A new subscriber is told of those that exist. */
export class Advisories {
  readonly #parts: AdvisoryParts;
  readonly #subscriptions = new Set<TopicSubscription>();
  readonly #consumers = new Set<BrokerConsumer>();
  readonly #consumerCounts = new Map<string, number>();

  constructor(parts: AdvisoryParts) {
    this.#parts = parts;
    parts.destinations.on('change', (destination, change) => this.#destinationChanged(destination, change));
  }

  subscribe(subscription: TopicSubscription): void {
    if (!this.#parts.config.advisorySupport || !subscription.topics.some((topic) => overlaps(topic, ANY_ADVISORY)))
      return;
    this.#subscriptions.add(subscription);
    for (const { destination } of this.#parts.destinations.all())
      this.#destinationChanged(destination, 'add', [subscription]);
    for (const { info } of this.#consumers) this.#announceConsumer(info, [subscription]);
  }

  unsubscribe(subscription: TopicSubscription): void {
    this.#subscriptions.delete(subscription);
  }

  #destinationChanged(
    destination: Destination,
    change: 'add' | 'remove',
    subscriptions?: Iterable<TopicSubscription>,
  ): void {
    if (this.#subscriptions.size === 0 || isAdvisory(destination)) return;
    const brokerPath = this.#parts.destinations.origins.get(formatDestination(destination)) ?? null;
    const subject = DestinationInfo.create({ destination, operationType: DestinationOperation[change], brokerPath });
    this.#publish({ kind: 'topic', name: PREFIX + KIND_NAMES[destination.kind] }, subject, undefined, subscriptions);
  }

  consumerAdded(consumer: BrokerConsumer): void {
    if (isAdvisory(consumer.info.destination)) return;
    this.#consumers.add(consumer);
    this.#count(consumer.info.destination, 1);
    this.#announceConsumer(consumer.info);
  }

  consumerRemoved(consumer: BrokerConsumer): void {
    if (!this.#consumers.delete(consumer)) return;
    const { destination, consumerId } = consumer.info;
    this.#count(destination, -1);
    const subject = RemoveInfo.create({ objectId: consumerId });
    this.#publish(consumerTopicOf(destination), subject, destination);
    const topic = this.#virtualTopicOf(destination);
    if (topic) this.#publish(consumerTopicOf(topic, VIRTUAL_CONSUMER_TOPICS), subject, topic);
  }

  durableRemoved(topic: Destination, info: RemoveSubscriptionInfo): void {
    this.#publish(consumerTopicOf(topic), info, topic);
  }

  #announceConsumer(info: ConsumerInfo, subscriptions?: Iterable<TopicSubscription>): void {
    const subject = ConsumerInfo.create(info);
    // A Java subscriber would choke on any other kind of predicate.
    subject.additionalPredicate = bridgeFilterOf(info);
    this.#publish(consumerTopicOf(info.destination), subject, info.destination, subscriptions);
    const topic = this.#virtualTopicOf(info.destination);
    if (!topic) return;
    const forTopic = ConsumerInfo.create({ ...subject, destination: topic });
    this.#publish(consumerTopicOf(topic, VIRTUAL_CONSUMER_TOPICS), forTopic, topic, subscriptions);
  }

  /** The topic that a consumer of this queue counts as demand for. */
  #virtualTopicOf(queue: Destination): Destination | undefined {
    return this.#parts.config.useVirtualDestSubs ? this.#parts.virtualTopics.topicOf(queue) : undefined;
  }

  #count(destination: Destination, change: number): void {
    const key = formatDestination(destination);
    const count = (this.#consumerCounts.get(key) ?? 0) + change;
    if (count > 0) this.#consumerCounts.set(key, count);
    else this.#consumerCounts.delete(key);
  }

  #publish(
    topic: Destination,
    subject: Subject,
    consumed?: Destination,
    subscriptions: Iterable<TopicSubscription> = this.#subscriptions,
  ): void {
    const interested = [...subscriptions].filter(({ topics }) => topics.some((each) => overlaps(each, topic)));
    const { identity, status, messages } = this.#parts;
    if (interested.length === 0 || status.isStopping) return;
    const properties = {
      originBrokerId: identity.id.value,
      originBrokerName: identity.name,
      originBrokerURL: identity.uri,
      consumerCount: consumed && java.int(this.#consumerCounts.get(formatDestination(consumed)) ?? 0),
    };
    const messageId = identity.nextMessageId();
    const message = Message.create('none', {
      messageId,
      producerId: messageId.producerId,
      destination: topic,
      type: 'Advisory',
      timestamp: Date.now(),
      brokerInTime: Date.now(),
      dataStructure: subject,
      marshalledProperties: encodeMap(Object.entries(properties)),
    });
    // An advisory has no producer to block, so a subscriber that has reached its limit misses it.
    const containers = queuesFor(interested, message).filter(
      (queue) => queue.counts.depth < ALWAYS_WAITING || !messages.systemUsage.limitReached(queue, false),
    );
    messages.update({ add: [{ message, containers }] }, () => {});
  }
}
