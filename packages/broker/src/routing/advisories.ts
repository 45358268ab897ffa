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
import type { Core } from '../core.ts';
import type { Consumer } from '../delivery/consumer.ts';
import { bridgeFilterOf } from './filters.ts';
import { overlaps } from './patterns.ts';
import { type Feed, queuesFor } from './topic.ts';

const PREFIX = 'ActiveMQ.Advisory.';
const KIND_NAMES = { queue: 'Queue', topic: 'Topic', 'temp-queue': 'TempQueue', 'temp-topic': 'TempTopic' };
const ANY_ADVISORY: Destination = { kind: 'topic', name: `${PREFIX}>` };

/** So many may wait for a subscriber even when memory is full. */
const ALWAYS_WAITING = 1000;

/** What the topics start with that tell of consumers, and of consumers that stand for a virtual topic. */
export const CONSUMER_TOPICS = `${PREFIX}Consumer.`;
export const VIRTUAL_CONSUMER_TOPICS = `${PREFIX}VirtualDestination.Consumer.`;
/** The topics that tell of temporary destinations. */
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

/** Tells subscribers of the consumers and destinations that come and go, and new subscribers of those that exist. */
export class Advisories {
  readonly #core: Core;
  readonly #feeds = new Set<Feed>();
  readonly #consumers = new Set<Consumer>();
  readonly #consumerCounts = new Map<string, number>();

  constructor(core: Core) {
    this.#core = core;
  }

  subscribe(feed: Feed): void {
    if (!this.#core.config.advisorySupport || !feed.topics.some((topic) => overlaps(topic, ANY_ADVISORY))) return;
    this.#feeds.add(feed);
    for (const { destination } of this.#core.destinations.all()) this.destinationChanged(destination, 'add', [feed]);
    for (const { info } of this.#consumers) this.#announceConsumer(info, [feed]);
  }

  unsubscribe(feed: Feed): void {
    this.#feeds.delete(feed);
  }

  destinationChanged(destination: Destination, change: 'add' | 'remove', feeds?: Iterable<Feed>): void {
    if (this.#feeds.size === 0 || isAdvisory(destination)) return;
    const brokerPath = this.#core.destinations.origins.get(formatDestination(destination)) ?? null;
    const subject = DestinationInfo.create({ destination, operationType: DestinationOperation[change], brokerPath });
    this.#publish({ kind: 'topic', name: PREFIX + KIND_NAMES[destination.kind] }, subject, undefined, feeds);
  }

  consumerAdded(consumer: Consumer): void {
    if (isAdvisory(consumer.info.destination)) return;
    this.#consumers.add(consumer);
    this.#count(consumer.info.destination, 1);
    this.#announceConsumer(consumer.info);
  }

  consumerRemoved(consumer: Consumer): void {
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

  #announceConsumer(info: ConsumerInfo, feeds?: Iterable<Feed>): void {
    const subject = ConsumerInfo.create(info);
    // A Java subscriber would choke on any other kind of predicate.
    subject.additionalPredicate = bridgeFilterOf(info);
    this.#publish(consumerTopicOf(info.destination), subject, info.destination, feeds);
    const topic = this.#virtualTopicOf(info.destination);
    if (!topic) return;
    const forTopic = ConsumerInfo.create({ ...subject, destination: topic });
    this.#publish(consumerTopicOf(topic, VIRTUAL_CONSUMER_TOPICS), forTopic, topic, feeds);
  }

  /** The topic that a consumer of this queue counts as demand for. */
  #virtualTopicOf(queue: Destination): Destination | undefined {
    return this.#core.config.useVirtualDestSubs ? this.#core.virtualTopics.topicOf(queue) : undefined;
  }

  #count(destination: Destination, change: number): void {
    const key = formatDestination(destination);
    const count = (this.#consumerCounts.get(key) ?? 0) + change;
    if (count > 0) this.#consumerCounts.set(key, count);
    else this.#consumerCounts.delete(key);
  }

  #publish(topic: Destination, subject: Subject, consumed?: Destination, feeds: Iterable<Feed> = this.#feeds): void {
    const interested = [...feeds].filter(({ topics }) => topics.some((each) => overlaps(each, topic)));
    const { id, config, custody, uri, isStopping } = this.#core;
    if (interested.length === 0 || isStopping) return;
    const properties = {
      originBrokerId: id.value,
      originBrokerName: config.name,
      originBrokerURL: uri,
      consumerCount: consumed && java.int(this.#consumerCounts.get(formatDestination(consumed)) ?? 0),
    };
    const messageId = this.#core.nextMessageId();
    const message = Message.create('none', {
      messageId,
      producerId: messageId.producerId,
      destination: topic,
      type: 'Advisory',
      timestamp: Date.now(),
      dataStructure: subject,
      marshalledProperties: encodeMap(Object.entries(properties)),
    });
    // Nothing can make an advisory wait, so a subscriber that has reached its limit goes without.
    const holders = queuesFor(interested, message).filter(
      (queue) => queue.counts.depth < ALWAYS_WAITING || !custody.space.limitReached(queue, false),
    );
    custody.transfer({ add: [{ message, holders }] }, () => {});
  }
}
