import type { Destination, Message } from '@steadywire/openwire';
import type { DestinationPolicy } from '../config/index.ts';
import type { MessageManager } from '../messages/message-manager.ts';
import { hasExpired, type MessageContainer, type MessageEntry, type MessageReference } from '../messages/reference.ts';
import { startTimer } from '../timers.ts';
import type { BrokerConsumer, Delivery, Source } from './consumer.ts';
import { RoundRobinDispatchPolicy } from './dispatch-policy.ts';
import type { FilteredQueue } from './filters.ts';
import { MessageGroupMap } from './message-groups.ts';
import { PendingMessages } from './pending-messages.ts';

/** What a queue needs of the broker. */
export interface QueueContext {
  readonly messages: MessageManager;
  /** Takes over an expired message, and must release it in the end. */
  onExpired(entry: MessageEntry): void;
}

export interface QueueOptions {
  readonly destination: Destination;
  readonly owner: string | null;
  readonly policy: DestinationPolicy;
  /** Each subscription to a topic has a queue of its own, whose role is `durable` or `non-durable`. */
  readonly role: 'queue' | 'durable' | 'non-durable';
  /** How many messages may wait before the oldest is dropped. */
  readonly capacity?: number;
}

/** Hands each of its messages to one consumer, and keeps it until that is acknowledged. */
export class Queue implements MessageContainer, Source, FilteredQueue {
  readonly destination: Destination;
  readonly owner: string | null;
  readonly policy: DestinationPolicy;
  readonly role: QueueOptions['role'];
  readonly usage = { memory: 0, store: 0 };
  readonly counts = { enqueued: 0, dequeued: 0, expired: 0, depth: 0 };
  readonly #context: QueueContext;
  readonly #capacity: number;
  readonly #pending: PendingMessages;
  readonly #dispatchPolicy: RoundRobinDispatchPolicy;
  readonly #groups = new MessageGroupMap<BrokerConsumer>(() => this.#pending.rewind());
  #sweep: NodeJS.Timeout | undefined;
  #reconsideration: NodeJS.Timeout | undefined;
  /** `requested` means that a dispatch was asked for during another, which then makes one more round. */
  #state: 'idle' | 'dispatching' | 'requested' | 'destroyed' = 'idle';

  constructor(context: QueueContext, options: QueueOptions) {
    this.#context = context;
    this.destination = options.destination;
    this.owner = options.owner;
    this.policy = options.policy;
    this.role = options.role;
    this.#capacity = options.capacity ?? Number.POSITIVE_INFINITY;
    this.#pending = new PendingMessages(this.policy.prioritizedMessages);
    this.#dispatchPolicy = new RoundRobinDispatchPolicy(this.policy.allConsumersExclusiveByDefault);
  }

  get consumers(): readonly BrokerConsumer[] {
    return this.#dispatchPolicy.all;
  }

  /** How many messages are out with consumers. */
  get inFlight(): number {
    return this.#dispatched().length;
  }

  get hasLocalConsumers(): boolean {
    return this.consumers.some(({ info }) => !info.networkSubscription);
  }

  put(reference: MessageReference): void {
    this.counts.enqueued++;
    this.counts.depth++;
    this.#pending.push(reference);
    if (reference.expiresAt > 0) this.#sweepFromNowOn();
    this.dispatch();
    if (this.#pending.size > this.#capacity) this.#discard(this.#pending.take(this, () => true) as MessageReference);
  }

  attach(consumer: BrokerConsumer): void {
    this.#dispatchPolicy.add(consumer);
    consumer.sources.add(this);
  }

  detach(consumer: BrokerConsumer, unacknowledged: readonly Delivery[]): void {
    this.#dispatchPolicy.remove(consumer);
    this.#groups.release(consumer);
    // With `replayWhenNoConsumers`, a bridge may now take the messages that it skipped, so every cursor is reset.
    this.#pending.rewind(this.policy.replayWhenNoConsumers ? undefined : consumer);
    this.putBack(unacknowledged);
  }

  putBack(deliveries: readonly Delivery[]): void {
    if (this.role !== 'non-durable' && deliveries.length > 0) this.#pending.putBack(deliveries);
    this.dispatch();
  }

  dispatch(): void {
    if (this.#state === 'destroyed') {
      for (const reference of this.#pending.extract(() => true)) this.#discard(reference);
    } else if (this.#state !== 'idle') {
      this.#state = 'requested';
    } else {
      do {
        this.#state = 'dispatching';
        this.#dispatchPolicy.takeTurns(this.#pending, this.#serve);
      } while (this.#isRequested());
      if (this.#state === 'dispatching') this.#state = 'idle';
    }
  }

  entryOf({ reference }: Delivery): MessageEntry | undefined {
    return this.role === 'non-durable' ? undefined : { reference, container: this };
  }

  settled(): void {
    this.counts.dequeued++;
    if (this.role !== 'non-durable') this.counts.depth--;
  }

  /** What a browser sees: the messages that are out with consumers, then those that wait. */
  snapshot(): MessageReference[] {
    // As in ActiveMQ, a browse expires what it passes over, so that the depth agrees with what it shows.
    this.#expireDue();
    return this.#dispatched()
      .sort((a, b) => a.order - b.order)
      .map(({ reference }) => reference)
      .concat(this.#pending.toArray());
  }

  /** Tests skipped messages again after a delay, for a filter whose result depends on the time. */
  reconsiderAfter(milliseconds: number): void {
    this.#reconsideration ??= startTimer(milliseconds, () => {
      this.#reconsideration = undefined;
      this.#pending.rewind();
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

  #dispatched(): Delivery[] {
    return this.consumers.flatMap((consumer) => consumer.unacknowledged).filter(({ source }) => source === this);
  }

  #expireDue(): void {
    for (const reference of this.#pending.extract(({ expiresAt }) => hasExpired(expiresAt))) this.#expire(reference);
  }

  #isRequested(): boolean {
    return this.#state === 'requested';
  }

  readonly #serve = (consumer: BrokerConsumer): boolean => {
    let message: Message | undefined;
    const reference = this.#pending.take(consumer, (candidate) => {
      message = undefined;
      if (hasExpired(candidate.expiresAt)) return true;
      message = this.#context.messages.load(candidate, this);
      if (!message) return false;
      if (this.role !== 'queue') return true;
      message.redeliveryCounter = this.#pending.redeliveryOf(candidate)?.redeliveries ?? 0;
      return this.#groups.allows(message, consumer) && (consumer.filter?.(message, this) ?? true);
    });
    if (!reference) return false;
    const redelivery = this.#pending.takeRedelivery(reference);
    if (message) {
      message.groupFirstForConsumer = this.role === 'queue' && this.#groups.assign(message, consumer);
      consumer.deliver(this, reference, message, redelivery);
      // A non-durable subscription never redelivers, so the message's space is freed at dispatch.
      if (this.role === 'non-durable') this.#discard(reference);
    } else {
      this.#expire(reference);
    }
    return true;
  };

  #discard(reference: MessageReference): void {
    this.counts.depth--;
    this.#context.messages.release(reference, this);
  }

  #expire(reference: MessageReference): void {
    this.counts.expired++;
    this.counts.dequeued++;
    this.counts.depth--;
    if (this.role === 'non-durable') this.#context.messages.release(reference, this);
    else this.#context.onExpired({ reference, container: this });
  }

  #sweepFromNowOn(): void {
    const period = this.policy.expireMessagesPeriod;
    if (this.#sweep || period === 0 || this.#state === 'destroyed') return;
    this.#sweep = setInterval(() => this.#expireDue(), period).unref();
  }
}
