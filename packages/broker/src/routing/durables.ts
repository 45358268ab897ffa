import {
  type ConsumerInfo,
  type Destination,
  decodeFrame,
  encodeFrame,
  isTopic,
  RemoveSubscriptionInfo,
} from '@steadywire/openwire';
import type { BrokerConsumer } from '../delivery/consumer.ts';
import { filterFor } from '../delivery/filters.ts';
import { Queue, type QueueContext } from '../delivery/queue.ts';
import { type Done, refuse } from '../refusal.ts';
import type { User } from '../security.ts';
import type { Advisories } from './advisories.ts';
import type { Destinations } from './destinations.ts';
import { membersOf } from './patterns.ts';
import type { PolicyFor } from './policies.ts';
import type { TopicSubscription } from './topic.ts';

const PREFIX = 'durable:';
const MAX_DURABLES = 100_000;

interface Durable extends TopicSubscription {
  readonly info: ConsumerInfo;
}

function ownerOf(clientId: string | null, subscriptionName: string | null): string {
  return PREFIX + JSON.stringify([clientId, subscriptionName]);
}

function isSameSubscription(a: ConsumerInfo, b: ConsumerInfo): boolean {
  return (
    a.destination.name === b.destination.name && (a.selector ?? '') === (b.selector ?? '') && a.noLocal === b.noLocal
  );
}

export interface DurableParts {
  readonly queueContext: QueueContext;
  readonly policyFor: PolicyFor;
  readonly destinations: Destinations;
  readonly advisories: Advisories;
}

/** The subscriptions that go on collecting a topic's messages while their consumers are away. */
export class DurableSubscriptions {
  readonly #parts: DurableParts;
  readonly #byOwner = new Map<string, Durable>();

  constructor(parts: DurableParts) {
    this.#parts = parts;
  }

  /** Every subscription, as its consumer last described it. */
  get all(): ConsumerInfo[] {
    return [...this.#byOwner.values()].map(({ info }) => info);
  }

  /** The subscriptions that have no consumer, each with how many messages wait for it. */
  get offline(): { info: ConsumerInfo; depth: number }[] {
    const idle = [...this.#byOwner.values()].filter(({ queue }) => queue.consumers.length === 0);
    return idle.map(({ info, queue }) => ({ info, depth: queue.counts.depth }));
  }

  /** Rebuilds a subscription from the store. Undefined if the owner is of another kind. */
  recover(owner: string, record: Uint8Array): Queue | undefined {
    if (!owner.startsWith(PREFIX)) return undefined;
    return this.#create(owner, decodeFrame(Buffer.from(record)) as ConsumerInfo).queue;
  }

  /** Attaches a consumer. A changed topic, selector or noLocal starts the subscription afresh. */
  activate(consumer: BrokerConsumer, user: User, done: Done): void {
    const { info } = consumer;
    if (!membersOf(info.destination).every(({ kind }) => kind === 'topic')) {
      refuse('INVALID_DESTINATION', 'A durable subscription needs a topic that is not temporary');
    }
    const owner = ownerOf(info.clientId, info.subscriptionName);
    const old = this.#byOwner.get(owner);
    if (old && isSameSubscription(old.info, info)) {
      this.#checkIdle(old);
      old.filter = consumer.filter;
      old.queue.attach(consumer);
      done();
      return;
    }
    if (!old && this.#byOwner.size >= MAX_DURABLES) {
      refuse('BROKER_FULL', `The broker has its limit of ${MAX_DURABLES} durable subscriptions`);
    }
    const bytes = encodeFrame(info);
    if (old) this.#delete(owner, old, user);
    const durable = this.#create(owner, info);
    durable.queue.attach(consumer);
    this.#parts.queueContext.messages.record({ type: 'declare', owner, bytes }, (error) => {
      if (error && this.#byOwner.get(owner) === durable) this.#forget(owner, durable);
      done(error);
    });
  }

  unsubscribe(clientId: string | null, subscriptionName: string | null, user: User): void {
    const owner = ownerOf(clientId, subscriptionName);
    const durable = this.#byOwner.get(owner);
    if (!durable) {
      const name = `clientID: ${clientId} and subscriptionName: ${subscriptionName}`;
      refuse('INVALID_DESTINATION', `No durable subscription exists for ${name}`);
    }
    this.#delete(owner, durable, user);
    const info = RemoveSubscriptionInfo.create({ clientId, subscriptionName });
    this.#parts.advisories.durableRemoved(durable.info.destination, info);
  }

  #checkIdle({ queue, info }: Durable): void {
    if (queue.consumers.length === 0) return;
    const name = `client: ${info.clientId} and subscriptionName: ${info.subscriptionName}`;
    refuse('BROKER_ERROR', `Durable consumer is in use for ${name}`);
  }

  #create(owner: string, info: ConsumerInfo): Durable {
    const topics = membersOf(info.destination);
    const policy = this.#parts.policyFor(topics[0] as Destination);
    const queue = new Queue(this.#parts.queueContext, {
      destination: info.destination,
      owner,
      policy,
      role: 'durable',
    });
    const durable = { info, topics, queue, filter: filterFor(info) };
    this.#byOwner.set(owner, durable);
    this.#parts.destinations.addSubscription(durable);
    return durable;
  }

  #delete(owner: string, durable: Durable, user: User): void {
    for (const topic of durable.topics) user.check('read', topic);
    this.#checkIdle(durable);
    this.#forget(owner, durable);
    this.#parts.queueContext.messages.record({ type: 'drop', owner });
  }

  #forget(owner: string, durable: Durable): void {
    this.#byOwner.delete(owner);
    this.#parts.destinations.removeSubscription(durable);
  }
}

/** Whether a consumer asks for a durable subscription. */
export function isDurable({ subscriptionName, destination }: ConsumerInfo): boolean {
  return subscriptionName !== null && isTopic(destination);
}
