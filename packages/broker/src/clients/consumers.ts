import {
  AckType,
  type ConsumerId,
  type ConsumerInfo,
  type Destination,
  formatId,
  isTopic,
  type MessageAck,
  type Throwable,
} from '@steadywire/openwire';
import type { Core } from '../core.ts';
import { Browser } from '../delivery/browser.ts';
import { Consumer, type Delivery, type Outlet } from '../delivery/consumer.ts';
import { Queue } from '../delivery/queue.ts';
import { type Done, refuse } from '../refusal.ts';
import { isAdvisory } from '../routing/advisories.ts';
import { isDurable } from '../routing/durables.ts';
import { membersOf } from '../routing/patterns.ts';
import type { Feed } from '../routing/topic.ts';
import type { User } from '../security.ts';
import type { Transaction } from './transactions.ts';

const MAX_CONSUMERS = 100_000;

function describeCause(cause: Throwable | null): string {
  return [cause?.className, cause?.message].filter(Boolean).join(': ');
}

/** One client's consumers. */
export class Consumers {
  readonly #core: Core;
  readonly #user: User;
  readonly #outlet: Outlet;
  readonly #byId = new Map<string, Consumer>();
  readonly #feeds = new Map<Consumer, Feed>();
  /** The codec gives the same object for an id that repeats, which spares a look-up for each acknowledgement. */
  #last: { id: ConsumerId; consumer: Consumer | undefined } | undefined;

  constructor(core: Core, user: User, outlet: Outlet) {
    this.#core = core;
    this.#user = user;
    this.#outlet = outlet;
  }

  find(id: ConsumerId): Consumer | undefined {
    if (this.#last?.id !== id) this.#last = { id, consumer: this.#byId.get(formatId(id)) };
    return this.#last.consumer;
  }

  add(info: ConsumerInfo, done: Done): void {
    if (this.find(info.consumerId)) {
      done();
      return;
    }
    if (this.#byId.size >= MAX_CONSUMERS) refuse('BROKER_FULL', `A connection may have ${MAX_CONSUMERS} consumers`);
    const { destinations, durables, advisories } = this.#core;
    const consumer = new Consumer(info, this.#outlet);
    destinations.prepareToRead(info.destination, this.#user);
    if (isDurable(info)) {
      durables.activate(consumer, this.#user, (error) => {
        if (error) this.remove(consumer, 0);
        done(error);
      });
    } else if (info.browser) {
      this.#browse(consumer);
    } else {
      destinations.watch(consumer);
      this.#subscribe(consumer, membersOf(info.destination).filter(isTopic));
    }
    this.#byId.set(formatId(info.consumerId), consumer);
    this.#last = undefined;
    advisories.consumerAdded(consumer);
    consumer.wake();
    if (!isDurable(info)) done();
  }

  remove(consumer: Consumer, lastDelivered: number): void {
    if (!this.#byId.delete(formatId(consumer.info.consumerId))) return;
    const { destinations, advisories } = this.#core;
    this.#last = undefined;
    destinations.unwatch(consumer);
    consumer.close(lastDelivered);
    const feed = this.#feeds.get(consumer);
    if (feed) {
      this.#feeds.delete(consumer);
      advisories.unsubscribe(feed);
      destinations.removeFeed(feed);
    }
    advisories.consumerRemoved(consumer);
  }

  haltAll(): void {
    for (const consumer of this.#byId.values()) consumer.halt();
  }

  /** Removes those of one session, or all. */
  removeAll(lastDelivered: number, sessionId?: number | bigint): void {
    const leaving = [...this.#byId.values()].filter(
      ({ info }) => sessionId === undefined || sessionId === info.consumerId.sessionId,
    );
    // What one gives back must not go to another that is about to leave too.
    for (const consumer of leaving) consumer.halt();
    for (const consumer of leaving) this.remove(consumer, lastDelivered);
  }

  /** Lets each take more, starting with one that the link has had no room for. */
  wakeAll(): void {
    for (const [id, consumer] of this.#byId) {
      consumer.wake();
      if (!this.#outlet.isBlocked) continue;
      this.#byId.delete(id);
      this.#byId.set(id, consumer);
      return;
    }
  }

  acknowledge(ack: MessageAck, transaction: Transaction | undefined): void {
    const consumer = this.find(ack.consumerId);
    if (!consumer || ack.ackType === AckType.redelivered) return;
    if (ack.ackType === AckType.delivered) {
      consumer.extendPrefetch(ack.messageCount);
    } else if (ack.ackType === AckType.poison && transaction) {
      refuse('PROTOCOL_ERROR', 'Poison ack cannot be transacted');
    } else if (!(ack.ackType >= AckType.poison && ack.ackType <= AckType.expired)) {
      refuse('PROTOCOL_ERROR', `Unknown acknowledgement type ${ack.ackType}`);
    } else if (transaction && ack.ackType !== AckType.expired) {
      const deliveries = consumer.take(ack);
      transaction.addAcknowledged(consumer, deliveries);
      if (ack.ackType === AckType.individual) consumer.extendPrefetch(deliveries.length);
    } else {
      const deliveries = consumer.take(ack);
      for (const delivery of deliveries) this.#dispose(delivery, ack);
      consumer.settle(deliveries);
    }
    consumer.wake();
  }

  #dispose(delivery: Delivery, { ackType, poisonCause }: MessageAck): void {
    const hold = delivery.source.holdOf(delivery);
    if (!hold) return;
    const { custody, deadLetters } = this.#core;
    if (ackType === AckType.expired) deadLetters.bury(hold);
    else if (ackType === AckType.poison) deadLetters.bury({ ...hold, cause: describeCause(poisonCause) });
    else custody.release(hold.held, hold.holder);
  }

  #browse(consumer: Consumer): void {
    const { custody, destinations } = this.#core;
    // So that it sees what this client has just sent.
    custody.afterWrites(() => {
      const queues = destinations.queuesMatching(membersOf(consumer.info.destination));
      consumer.sources.add(new Browser(custody, consumer, queues));
      consumer.wake();
    });
  }

  #subscribe(consumer: Consumer, topics: readonly Destination[]): void {
    const [destination] = topics;
    if (!destination) return;
    const policy = this.#core.policyFor(destination);
    const limits = [policy.pendingMessageLimit, consumer.info.maximumPendingMessageLimit || -1];
    const capacity = isAdvisory(destination) ? undefined : Math.min(...limits.filter((limit) => limit >= 0));
    const queue = new Queue(this.#core, { destination, owner: null, policy, role: 'live', capacity });
    const feed = { topics, queue, filter: consumer.filter };
    queue.attach(consumer);
    this.#feeds.set(consumer, feed);
    this.#core.destinations.addFeed(feed);
    this.#core.advisories.subscribe(feed);
  }
}
