import {
  type Destination,
  formatId,
  formatSequenceId,
  isComposite,
  isTopic,
  type Message,
  type MessageId,
  type TransactionId,
} from '@steadywire/openwire';
import type { Subscription } from './subscription.ts';

/** How a delivery ends. All but `committed` must still be told to the broker. */
export type Verdict = 'acknowledged' | 'rejected' | 'expired' | 'committed';

/**
 *     expired <- ready -> handling -> acknowledged
 *                  ^         |------> transacted -> committed, or on rollback as for a failure
 *                  |         |------> rejected (dead-lettered)
 *                  '-- delayed <-'
 */
export type DeliveryState = 'ready' | 'handling' | 'delayed' | 'transacted' | Verdict;

/** What a transaction needs of a delivery. After `enlist`, call exactly one of the other three methods. */
export interface TransactedDelivery {
  /** Whether the link or the consumer that delivered it is gone, so that it cannot be acknowledged. */
  readonly isStale: boolean;
  /** Makes the acknowledgement part of a transaction. */
  enlist(transactionId: TransactionId): void;
  /** The transaction has committed. */
  commit(): void;
  /** Uses up one try: the message is delivered again after a delay, or dead-lettered. */
  fail(cause: unknown): void;
  /** Has the message delivered again at once, ahead of the others, without using up a try. */
  putBack(): void;
}

/**
 * One message's passage through this client. It outlives a lost link: it is then stale, and if the broker sends
 * the message again, the new copy is bound to it and carries on from the same state.
 */
export class Delivery implements TransactedDelivery {
  #onCommit: (() => void) | undefined;
  readonly #destination: Destination;
  readonly #origin: Destination | null;
  /** An operator's retry of a dead letter keeps the id, but is a new arrival with a new time. */
  readonly #resentAt: number;
  readonly #countOnArrival: number;
  state: DeliveryState = 'ready';
  subscription: Subscription;
  /** As the broker last sent it, which is how it must be acknowledged. */
  messageId: MessageId;
  /** Dropped as soon as it is not needed, since a delivery may be remembered for long. */
  message: Message | undefined;
  /** Whether the link that delivered it is gone, so that nothing can be said of it to the broker. */
  isStale = false;
  /** How often it has been handed over: by the broker's count when first seen, and by our own since. */
  count: number;
  /** How many tries it has used up. One that a lost link cut short is not among them. */
  failures: number;
  /** Why it is to be dead-lettered. */
  rejection: string | undefined;

  constructor(subscription: Subscription, message: Message) {
    this.#destination = message.destination;
    this.#origin = message.originalDestination;
    this.#resentAt = message.originalDestination ? message.brokerInTime : 0;
    this.subscription = subscription;
    this.messageId = message.messageId;
    this.message = message;
    this.count = this.failures = this.#countOnArrival = message.redeliveryCounter;
  }

  get isSettled(): boolean {
    const { state } = this;
    return state === 'acknowledged' || state === 'rejected' || state === 'expired' || state === 'committed';
  }

  get wasHandedOver(): boolean {
    return this.count > this.#countOnArrival;
  }

  /** The same for a repeat of this message to the same subscription, and for nothing else. */
  get key(): string {
    const { scope } = this.subscription;
    return `${formatSequenceId(this.messageId)} ${this.#resentAt} ${scope.length} ${scope} ${this.#destination.name}`;
  }

  /** With `sequence`, the same for every broker's copy of this message to the same subscription. */
  get stream(): string | undefined {
    // Every broker copies alike from a virtual topic or a composite. What an operator moved is meant to be seen again.
    if (this.#origin && !isTopic(this.#origin) && !isComposite(this.#origin)) return undefined;
    if (!Number.isSafeInteger(this.sequence)) return undefined;
    const { name } = this.#destination;
    return `${formatId(this.messageId.producerId)} ${this.subscription.scope} ${name.length} ${name} ${this.#origin?.name}`;
  }

  /** Its place among its producer's messages. */
  get sequence(): number {
    return Number(this.messageId.producerSequenceId);
  }

  /** Whether a repeat should carry on from here. Once its consumer is closed, nobody is left to finish it. */
  get awaitsRepeat(): boolean {
    return this.isStale && !this.subscription.isClosed && !this.isSettled;
  }

  enlist(transactionId: TransactionId): void {
    this.#onCommit = this.subscription.deliveries.enlist(this, transactionId);
  }

  commit(): void {
    this.#onCommit?.();
  }

  fail(cause: unknown): void {
    this.subscription.deliveries.fail(this, cause);
  }

  putBack(): void {
    this.subscription.deliveries.putBack(this);
  }

  rebind(repeat: Delivery): this {
    this.subscription = repeat.subscription;
    this.messageId = repeat.messageId;
    this.message = repeat.message;
    this.isStale = false;
    return this;
  }
}
