import type { Destination, Message } from '@steadywire/openwire';
import type { DestinationPolicy } from '../config/index.ts';
import type { Custody } from '../custody/custody.ts';
import { type Held, type Hold, type Holder, hasExpired } from '../custody/held.ts';
import { startTimer } from '../timers.ts';
import { Backlog } from './backlog.ts';
import type { Consumer, Delivery, Source } from './consumer.ts';
import { Groups } from './groups.ts';
import { Roster } from './roster.ts';

/** What a queue needs of the broker. */
export interface QueueContext {
  readonly custody: Custody;
  readonly deadLetters: { expire(hold: Hold): void };
}

export interface QueueOptions {
  readonly destination: Destination;
  readonly owner: string | null;
  readonly policy: DestinationPolicy;
  /** A topic gives each subscription a queue of its own: `durable`, or `live` if it ends with its consumer. */
  readonly role: 'queue' | 'durable' | 'live';
  /** How many messages may wait before the oldest is dropped. */
  readonly capacity?: number;
}

/** Hands each of its messages to one consumer, and keeps it until that is acknowledged. */
export class Queue implements Holder, Source {
  readonly destination: Destination;
  readonly owner: string | null;
  readonly policy: DestinationPolicy;
  readonly role: QueueOptions['role'];
  readonly usage = { memory: 0, store: 0 };
  readonly counts = { enqueued: 0, dequeued: 0, depth: 0 };
  readonly #context: QueueContext;
  readonly #capacity: number;
  readonly #backlog: Backlog;
  readonly #roster: Roster;
  readonly #groups = new Groups<Consumer>(() => this.#backlog.rewind());
  #sweep: NodeJS.Timeout | undefined;
  #reconsideration: NodeJS.Timeout | undefined;
  /** `disturbed` is a dispatch that was asked for during another, which then makes one more round. */
  #state: 'idle' | 'dispatching' | 'disturbed' | 'destroyed' = 'idle';

  constructor(context: QueueContext, options: QueueOptions) {
    this.#context = context;
    this.destination = options.destination;
    this.owner = options.owner;
    this.policy = options.policy;
    this.role = options.role;
    this.#capacity = options.capacity ?? Number.POSITIVE_INFINITY;
    this.#backlog = new Backlog(this.policy.prioritizedMessages);
    this.#roster = new Roster(this.policy.allConsumersExclusiveByDefault);
  }

  get consumers(): readonly Consumer[] {
    return this.#roster.all;
  }

  put(held: Held): void {
    this.counts.enqueued++;
    this.counts.depth++;
    this.#backlog.push(held);
    if (held.expiresAt > 0) this.#sweepFromNowOn();
    this.dispatch();
    if (this.#backlog.size > this.#capacity) this.#discard(this.#backlog.take(this, () => true) as Held);
  }

  attach(consumer: Consumer): void {
    this.#roster.add(consumer);
    consumer.sources.add(this);
  }

  detach(consumer: Consumer, unacknowledged: readonly Delivery[]): void {
    this.#roster.remove(consumer);
    this.#groups.release(consumer);
    // With a consumer fewer, a bridge may now replay what it has passed over.
    this.#backlog.rewind(this.policy.replayWhenNoConsumers ? undefined : consumer);
    this.putBack(unacknowledged);
  }

  putBack(deliveries: readonly Delivery[]): void {
    if (this.role !== 'live' && deliveries.length > 0) this.#backlog.putBack(deliveries);
    this.dispatch();
  }

  dispatch(): void {
    if (this.#state === 'destroyed') {
      for (const held of this.#backlog.extract(() => true)) this.#discard(held);
    } else if (this.#state !== 'idle') {
      this.#state = 'disturbed';
    } else {
      do {
        this.#state = 'dispatching';
        this.#roster.takeTurns(this.#backlog, this.#serve);
      } while (this.#isDisturbed());
      if (this.#state === 'dispatching') this.#state = 'idle';
    }
  }

  holdOf({ held }: Delivery): Hold | undefined {
    return this.role === 'live' ? undefined : { held, holder: this };
  }

  settled(): void {
    this.counts.dequeued++;
    if (this.role !== 'live') this.counts.depth--;
  }

  /** What a browser sees: the messages that are out with consumers, then those that wait. */
  snapshot(): Held[] {
    const out = this.consumers.flatMap((consumer) => consumer.unacknowledged).filter(({ source }) => source === this);
    return out
      .sort((a, b) => a.order - b.order)
      .map(({ held }) => held)
      .concat(this.#backlog.toArray());
  }

  /** Puts what has been passed over to the consumers again, since a filter's answer will have changed by then. */
  reconsiderAfter(milliseconds: number): void {
    this.#reconsideration ??= startTimer(milliseconds, () => {
      this.#reconsideration = undefined;
      this.#backlog.rewind();
      this.dispatch();
    });
  }

  /** Stops the timers, and leaves the messages as they are. */
  stop(): void {
    clearInterval(this.#sweep);
    clearTimeout(this.#reconsideration);
  }

  /** Drops the messages, and any that come later. */
  destroy(): void {
    this.stop();
    this.#state = 'destroyed';
    for (const consumer of this.consumers) consumer.sources.delete(this);
    this.dispatch();
  }

  #isDisturbed(): boolean {
    return this.#state === 'disturbed';
  }

  readonly #serve = (consumer: Consumer): boolean => {
    let message: Message | undefined;
    const held = this.#backlog.take(consumer, (candidate) => {
      message = undefined;
      if (hasExpired(candidate.expiresAt)) return true;
      message = this.#context.custody.load(candidate, this);
      if (!message) return false;
      if (this.role !== 'queue') return true;
      message.redeliveryCounter = this.#backlog.historyOf(candidate)?.redeliveries ?? 0;
      return this.#groups.allows(message, consumer) && (consumer.filter?.(message, this) ?? true);
    });
    if (!held) return false;
    const history = this.#backlog.takeHistory(held);
    if (message) {
      message.groupFirstForConsumer = this.role === 'queue' && this.#groups.assign(message, consumer);
      consumer.deliver(this, held, message, history);
      // It will never be delivered again, so its room is free already.
      if (this.role === 'live') this.#discard(held);
    } else {
      this.#expire(held);
    }
    return true;
  };

  #discard(held: Held): void {
    this.counts.depth--;
    this.#context.custody.release(held, this);
  }

  #expire(held: Held): void {
    this.counts.dequeued++;
    this.counts.depth--;
    if (this.role === 'live') this.#context.custody.release(held, this);
    else this.#context.deadLetters.expire({ held, holder: this });
  }

  #sweepFromNowOn(): void {
    const period = this.policy.expireMessagesPeriod;
    if (this.#sweep || period === 0 || this.#state === 'destroyed') return;
    this.#sweep = setInterval(() => {
      for (const held of this.#backlog.extract(({ expiresAt }) => hasExpired(expiresAt))) this.#expire(held);
    }, period).unref();
  }
}
