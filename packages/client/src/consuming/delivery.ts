import * as wire from '@steadywire/openwire';
import { describeThrown } from '../reporter.ts';
import { type RedeliveryPolicy, redeliveryDelay } from './redelivery.ts';

const MAX_CAUSE_LENGTH = 2000;

/** The states of a delivery, each with those that may follow it. A state that has none is settled. */
const TRANSITIONS = {
  /** Waits in the inbox. A duplicate or an expired message is settled from here, without being delivered. */
  ready: ['handling', 'acknowledged', 'rejected', 'expired'],
  /** The application has it. */
  handling: ['acknowledged', 'transacted', 'delayed', 'rejected', 'ready'],
  /** The application has acknowledged it in a transaction that is still open, and may have to begin again. */
  transacted: ['transacted', 'committed', 'acknowledged', 'delayed', 'rejected', 'ready'],
  /** It failed, and waits here for its next try, since the broker has no way to take one message back. */
  delayed: ['ready'],
  acknowledged: [],
  /** The commit carried the acknowledgement, so the broker need not be told. */
  committed: [],
  /** To be dead-lettered. */
  rejected: [],
  expired: [],
} as const;

export type DeliveryState = keyof typeof TRANSITIONS;

/** All that a delivery knows of the consumer that the broker last dispatched it to. */
export interface DeliveryOwner {
  /** Among whom a duplicate may arrive: any consumer of the same queue, but only the same subscription to a topic. */
  readonly scope: string;
  readonly policy: RedeliveryPolicy;
  readonly isClosed: boolean;
  onTransition(delivery: Delivery, from: DeliveryState): void;
  /** The broker has dispatched the message to another consumer of this client, which owns the delivery now. */
  onMoved(delivery: Delivery): void;
  /** False if the transaction cannot carry the acknowledgement, which then follows the commit. */
  enlist(delivery: Delivery, transactionId: wire.TransactionId): boolean;
}

/** What a transaction needs of a delivery. After `enlist`, call exactly one of the other three methods. */
export interface TransactedDelivery {
  /** Whether the link or the consumer that delivered it is gone, so that it cannot be acknowledged. */
  readonly isStale: boolean;
  /** Makes the acknowledgement part of a transaction. */
  enlist(transactionId: wire.TransactionId): void;
  /** The transaction has committed. */
  commit(): void;
  /** Uses up one try: the message is delivered again after a delay, or dead-lettered. */
  fail(cause: unknown): void;
  /** Has the message delivered again at once, ahead of the others, without using up a try. */
  putBack(): void;
}

/**
 * One message's passage through this client, and the only place where its state changes. It outlives a lost link: it
 * is then stale, and if the broker dispatches the message again, it is bound to that copy and keeps its state.
 */
export class Delivery implements TransactedDelivery {
  readonly #destination: wire.Destination;
  readonly #origin: wire.Destination | null;
  readonly #countOnArrival: number;
  #owner: DeliveryOwner;
  #state: DeliveryState = 'ready';
  /** How many tries it has used up. One that a lost link cut short is not among them. */
  #failures: number;
  #delayTimer: NodeJS.Timeout | undefined;
  /** When the message expires, by `performance.now()`; undefined for never. */
  #expiresAt: number | undefined;
  /** As the broker last dispatched it, which is how it must be acknowledged. */
  messageId: wire.MessageId;
  /** The broker stamps this anew whenever it takes the message in, also from itself. */
  brokerInTime: number;
  /** Dropped once the delivery is settled or stale, since the audit may keep a delivery for long. */
  message: wire.Message | undefined;
  isStale = false;
  /** How often it has been delivered: by the broker's count when first seen, and by our own since. */
  count: number;
  /** The transaction that carries its acknowledgement, while it is `transacted`. */
  transactionId: wire.TransactionId | undefined;
  /** Why it is `rejected`. */
  rejection: string | undefined;

  constructor(owner: DeliveryOwner, message: wire.Message) {
    this.#destination = message.destination;
    this.#origin = message.originalDestination;
    this.#owner = owner;
    this.#expiresAt = message.expiration === 0 ? undefined : performance.now() + timeToLive(message);
    this.messageId = message.messageId;
    this.brokerInTime = message.brokerInTime;
    this.message = message;
    this.count = this.#failures = this.#countOnArrival = message.redeliveryCounter;
  }

  get state(): DeliveryState {
    return this.#state;
  }

  get isSettled(): boolean {
    const state = this.#state;
    return state === 'acknowledged' || state === 'rejected' || state === 'expired' || state === 'committed';
  }

  get wasDelivered(): boolean {
    return this.count > this.#countOnArrival;
  }

  get hasExpired(): boolean {
    return this.#expiresAt !== undefined && this.#expiresAt < performance.now();
  }

  /** Whether a duplicate should be bound to this delivery. Once its consumer is closed, nobody is left to finish it. */
  get awaitsDuplicate(): boolean {
    return this.isStale && !this.#owner.isClosed && !this.isSettled;
  }

  /** The same for a duplicate of this message to the same subscription. */
  get key(): string {
    const { scope } = this.#owner;
    // An operator's move, copy or retry keeps the id, but is meant to be delivered again.
    const movedAt = this.#origin ? this.brokerInTime : 0;
    return `${wire.formatSequenceId(this.messageId)} ${movedAt} ${scope.length} ${scope} ${this.#destination.name}`;
  }

  /** Whether the broker holds these two apart, although one is its sender's resend of the other. */
  isCopyOf(other: Delivery): boolean {
    const [id, otherId] = [this.messageId, other.messageId];
    return (
      id.producerSequenceId === otherId.producerSequenceId &&
      !wire.isSameMessageId(id, otherId) &&
      wire.formatOriginalId(id) === wire.formatOriginalId(otherId) &&
      this.#owner.scope === other.#owner.scope &&
      this.#destination.name === other.#destination.name &&
      this.#origin?.name === other.#origin?.name
    );
  }

  isOwnedBy(owner: DeliveryOwner): boolean {
    return this.#owner === owner;
  }

  /** Every message comes this way and its owner has nothing to file, so this one skips the table and the callback. */
  deliver(): void {
    if (this.#state !== 'ready') throw illegalTransition(this.#state, 'handling');
    this.#state = 'handling';
    this.count++;
  }

  acknowledge(): void {
    this.#moveTo('acknowledged');
  }

  reject(reason: string | undefined): void {
    this.rejection = reason;
    this.#moveTo('rejected');
  }

  expire(): void {
    this.#moveTo('expired');
  }

  enlist(transactionId: wire.TransactionId): void {
    this.#moveTo('transacted');
    this.transactionId = this.#owner.enlist(this, transactionId) ? transactionId : undefined;
  }

  commit(): void {
    this.#moveTo(this.transactionId ? 'committed' : 'acknowledged');
  }

  fail(cause: unknown): void {
    const delay = redeliveryDelay(this.#owner.policy, ++this.#failures);
    if (this.#owner.isClosed) {
      // The broker has taken the message back.
      this.putBack();
    } else if (delay === undefined) {
      const reason = describeThrown(cause).slice(0, MAX_CAUSE_LENGTH);
      this.reject(`Delivery ${this.count} failed, and no redelivery is left: ${reason}`);
    } else {
      this.#moveTo('delayed');
      this.#delayTimer = setTimeout(() => this.putBack(), delay);
    }
  }

  putBack(): void {
    clearTimeout(this.#delayTimer);
    this.#moveTo('ready');
  }

  makeStale(): void {
    this.isStale = true;
    this.message = undefined;
  }

  rebind(duplicate: Delivery): void {
    const former = this.#owner;
    this.#owner = duplicate.#owner;
    this.#expiresAt = duplicate.#expiresAt;
    this.messageId = duplicate.messageId;
    this.brokerInTime = duplicate.brokerInTime;
    this.message = duplicate.message;
    this.isStale = false;
    if (former !== this.#owner) former.onMoved(this);
  }

  #moveTo(state: DeliveryState): void {
    const from = this.#state;
    const allowed: readonly DeliveryState[] = TRANSITIONS[from];
    if (!allowed.includes(state)) throw illegalTransition(from, state);
    this.#state = state;
    this.transactionId = undefined;
    if (this.isSettled) this.message = undefined;
    this.#owner.onTransition(this, from);
  }
}

function illegalTransition(from: DeliveryState, to: DeliveryState): Error {
  return new Error(`A delivery cannot go from ${from} to ${to}`);
}

/**
 * What was left of a message's life when the broker dispatched it. The broker dead-letters whatever a consumer calls
 * expired, so this host's time of day, which may be wrong, has no say. Where a broker does not stamp its own on the
 * dispatch, the whole time to live is the safe bound.
 */
function timeToLive({ expiration, brokerOutTime, timestamp }: wire.Message): number {
  return expiration - (brokerOutTime || timestamp);
}
