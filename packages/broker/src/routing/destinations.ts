import { type BrokerId, type Destination, formatDestination, isTemporary, isTopic } from '@steadywire/openwire';
import type { Core } from '../core.ts';
import type { Consumer } from '../delivery/consumer.ts';
import { Queue } from '../delivery/queue.ts';
import { MissingDestination, refuse } from '../refusal.ts';
import type { User } from '../security.ts';
import { isAdvisory } from './advisories.ts';
import { covers, isPattern, membersOf } from './patterns.ts';
import { type Feed, Topic } from './topic.ts';

const MAX_DESTINATIONS = 100_000;
const MAX_NAME_CHARACTERS = 20_000_000;

/** The queues and topics that exist, each joined to the consumers and feeds that match it. */
export class Destinations {
  /** Rises whenever a destination comes or goes. */
  version = 0;
  readonly feeds = new Set<Feed>();
  /** By name, the brokers through which each temporary destination that belongs elsewhere became known here. */
  readonly origins = new Map<string, readonly BrokerId[]>();
  readonly #core: Core;
  readonly #byName = new Map<string, Queue | Topic>();
  /** Consumers that may match queues yet to come. */
  readonly #watchers = new Map<Consumer, readonly Destination[]>();
  #nameCharacters = 0;

  constructor(core: Core) {
    this.#core = core;
  }

  all(): (Queue | Topic)[] {
    return [...this.#byName.values()];
  }

  find(destination: Destination): Queue | Topic | undefined {
    return this.#byName.get(formatDestination(destination));
  }

  /** Finds a destination, or creates it if the user may. The broker itself is no user. */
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
    if (!isTemporary(destination)) this.#core.custody.record({ type: 'declare', owner: name, bytes: new Uint8Array() });
    else if (brokerPath) this.origins.set(name, brokerPath);
    return this.restore(destination);
  }

  /** Brings a destination into being without telling the store, as for one that the store knows of. */
  restore(destination: Destination): Queue | Topic {
    const name = formatDestination(destination);
    const owner = isTemporary(destination) ? null : name;
    const created = isTopic(destination) ? this.#createTopic(destination) : this.#createQueue(destination, owner);
    this.#byName.set(name, created);
    this.#nameCharacters += name.length;
    this.version++;
    this.#core.advisories.destinationChanged(destination, 'add');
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
    if (!isTemporary(destination)) this.#core.custody.record({ type: 'drop', owner: name });
    this.#core.advisories.destinationChanged(destination, 'remove');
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
  watch(consumer: Consumer): void {
    const patterns = membersOf(consumer.info.destination);
    if (patterns.some(isPattern) || patterns.some(isTemporary)) this.#watchers.set(consumer, patterns);
    for (const queue of this.queuesMatching(patterns)) queue.attach(consumer);
  }

  unwatch(consumer: Consumer): void {
    this.#watchers.delete(consumer);
  }

  addFeed(feed: Feed): void {
    this.feeds.add(feed);
    for (const topic of this.matching(feed.topics)) if (topic instanceof Topic) topic.feeds.add(feed);
  }

  removeFeed(feed: Feed): void {
    this.feeds.delete(feed);
    for (const topic of this.matching(feed.topics)) if (topic instanceof Topic) topic.remove(feed);
    feed.queue.destroy();
  }

  /** Checks that a user may consume from a destination, and creates the parts of it that a consumer brings about. */
  prepareToRead(destination: Destination, user: User): void {
    const members = membersOf(destination);
    for (const member of members) user.check('read', member);
    for (const member of members) {
      if (isAdvisory(member) || isTemporary(member)) continue;
      if (!isPattern(member) || this.#core.virtualTopics.isConsumerQueue(member)) this.open(member, user);
    }
  }

  stop(): void {
    for (const each of this.#byName.values()) if (each instanceof Queue) each.stop();
    for (const { queue } of this.feeds) queue.stop();
  }

  #createQueue(destination: Destination, owner: string | null): Queue {
    const policy = this.#core.policyFor(destination);
    const queue = new Queue(this.#core, { destination, owner, policy, role: 'queue' });
    for (const [consumer, patterns] of this.#watchers) {
      if (patterns.some((pattern) => covers(pattern, destination))) queue.attach(consumer);
    }
    return queue;
  }

  #createTopic(destination: Destination): Topic {
    const topic = new Topic(destination);
    for (const feed of this.feeds) {
      if (feed.topics.some((pattern) => covers(pattern, destination))) topic.feeds.add(feed);
    }
    return topic;
  }
}
