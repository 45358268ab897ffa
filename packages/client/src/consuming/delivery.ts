import * as wire from '@steadywire/openwire';
import { describeThrown } from '../reporter.ts';
import { type RedeliveryPolicy, redeliveryDelay } from './redelivery.ts';
import { retryCountOf } from './retry-count.ts';

const MAX_CAUSE_LENGTH = 2000;
/** A message that the broker has taken back this often may be what killed its consumers. */
export const SUSPICIOUS_REDELIVERIES = 3;

/** The states of a delivery, each with those that may follow it. A state that has none is settled. */
const TRANSITIONS = {
  /** Waits in the inbox. A duplicate or an expired message is settled from here, without being delivered. */
  ready: ['handling', 'acknowledged', 'rejected', 'expired'],
  /** The application has it. */
  handling: ['acknowledged', 'transacted', 'rescheduling', 'delayed', 'rejected', 'ready'],
  /** The application has acknowledged it in a transaction that is still open, and may have to begin again. */
  transacted: ['transacted', 'committed', 'acknowledged', 'delayed', 'rejected', 'ready', 'handling'],
  /** A copy is on its way to the broker's scheduler. */
  rescheduling: ['acknowledged', 'delayed', 'ready'],
  /** It failed, and waits here for its next try, since the broker has no way to take one message back. */
  delayed: ['delayed', 'ready'],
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
  /** The name of its queue or topic. */
  readonly #place: string;
  readonly #origin: wire.Destination | null;
  readonly #priority: number;
  readonly #timestamp: number;
  readonly #countOnArrival: number;
  #owner: DeliveryOwner;
  #state: DeliveryState = 'ready';
  #batchLimit = Number.POSITIVE_INFINITY;
  /** For the signal of the present try, once that is asked for or aborted. */
  #controller: AbortController | undefined;
  /** Why the link that its transaction ran on was lost through its own fault. */
  #blame: unknown;
  #delayTimer: NodeJS.Timeout | undefined;
  /** When the message expires, by `performance.now()`; undefined for never. */
  #expiresAt: number | undefined;
  /** The destination of its first dispatch. */
  readonly source: wire.Destination | null | undefined;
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
  /** How many tries it has used up. Not the broker's count, which also rises with each lost link. */
  failures: number;
  /** While it is `delayed`: whether it takes up a handler's place. */
  blocksOthers = false;
  /** Whether it may kill or block the process, and so must be handled alone. */
  isSuspect: boolean;
  /** Whether a rollback that is its fault leaves it `handling`, for its handler's pool to judge. */
  returnsToHandler = false;
  /** The circuit breaker of the present try, which decides what a failure in the handler costs. */
  judge: { fail(delivery: Delivery, cause: unknown): void } | undefined;
  /** What its handler asked for while it was `transacted`, to follow the rollback. */
  verdict: (() => unknown) | undefined;
  /** The `retry` of the present try, until that is arranged. */
  retrying: Promise<void> | undefined;
  wasRetried = false;
  /** Whether it was dropped as a second dispatch on one link, which says nothing of the first one's outcome. */
  isRepeat = false;
  /** Whether another copy was still unfinished when this one came. That may be only in the broker's memory. */
  isSpare = false;

  constructor(owner: DeliveryOwner, message: wire.Message, source?: wire.Destination | null) {
    this.#place = wire.placeOf(message, source);
    this.#origin = message.originalDestination;
    this.#owner = owner;
    this.source = source;
    this.#expiresAt = message.expiration === 0 ? undefined : performance.now() + timeToLive(message);
    this.messageId = message.messageId;
    this.#priority = message.priority;
    this.#timestamp = message.timestamp;
    this.brokerInTime = message.brokerInTime;
    this.message = message;
    this.failures = retryCountOf(message);
    this.count = this.#countOnArrival = message.redeliveryCounter + this.failures;
    this.isSuspect = message.redeliveryCounter >= SUSPICIOUS_REDELIVERIES;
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

  get isOnLastTry(): boolean {
    const { maximumRedeliveries } = this.#owner.policy;
    return maximumRedeliveries >= 0 && this.failures >= maximumRedeliveries;
  }

  /** The largest batch that it may be part of. */
  get batchLimit(): number {
    return this.isSuspect || this.failures > 0 ? 1 : this.#batchLimit;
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
    // An operator's move, copy or retry keeps the id, but is meant to be delivered again. So is a message that Artemis's
    // own client has received and sent on, which differs only in its timestamp.
    const time = this.#origin ? this.brokerInTime : this.#timestamp;
    return `${wire.formatSequenceId(this.messageId)} ${time} ${scope.length} ${scope} ${this.#place}`;
  }

  /** The same for the messages that a broker redelivers in order: those of one subscription and priority. */
  get lane(): string {
    return `${this.#priority} ${this.#owner.scope}`;
  }

  /** Whether these are two copies of one send, in one queue or subscription. */
  isCopyOf(other: Delivery): boolean {
    const [id, otherId] = [this.messageId, other.messageId];
    return (
      id.producerSequenceId === otherId.producerSequenceId &&
      !(other.message && wire.wasMoved(other.message) && wire.isSameMessageId(id, otherId)) &&
      wire.formatOriginalId(id) === wire.formatOriginalId(otherId) &&
      this.#owner.scope === other.#owner.scope &&
      this.#place === other.#place &&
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
    this.#controller = this.judge = undefined;
    this.returnsToHandler = this.wasRetried = false;
  }

  /** The signal of one try, by its count. That of an earlier try is aborted. */
  signalOf(count: number): AbortSignal {
    if (count !== this.count) return AbortSignal.abort();
    this.#controller ??= new AbortController();
    return this.#controller.signal;
  }

  abort(reason: unknown, count: number): void {
    if (count !== this.count) return;
    this.#controller ??= new AbortController();
    this.#controller.abort(reason);
  }

  limitBatch(size: number): void {
    this.#batchLimit = size;
  }

  /** Has the rollback that follows a lost link use up a try after all. */
  blame(cause: unknown): void {
    this.#blame = cause;
  }

  /** After a rollback. Without a verdict of its own, it is delivered again. */
  carryOutVerdict(): void {
    const { verdict } = this;
    this.verdict = undefined;
    if (verdict) verdict();
    else this.putBack();
  }

  beginRescheduling(): void {
    this.#moveTo('rescheduling');
  }

  acknowledge(): void {
    this.#moveTo('acknowledged');
  }

  reject(reason: string | undefined): void {
    this.rejection = reason?.slice(0, MAX_CAUSE_LENGTH);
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
    if (this.returnsToHandler && this.#state === 'transacted') {
      this.#moveTo('handling');
      return;
    }
    const delay = this.useTry(cause);
    if (delay !== undefined) this.#delay(delay, !this.#owner.policy.nonBlocking);
  }

  /** The handler has thrown, or called `nack`. */
  failInHandler(cause: unknown): void {
    if (this.judge) this.judge.fail(this, cause);
    else this.fail(cause);
  }

  /** Counts a failure, and returns the policy's delay. If no try can follow here, it sees to the message itself. */
  useTry(cause: unknown): number | undefined {
    const delay = redeliveryDelay(this.#owner.policy, ++this.failures);
    // The broker has taken the message back from a closed consumer.
    if (this.#owner.isClosed) this.putBack();
    else if (delay !== undefined) return delay;
    else this.reject(`Delivery ${this.count} failed, and no redelivery is left: ${describeThrown(cause)}`);
    return undefined;
  }

  /** Has it delivered again later, while others go ahead. That uses up no try. */
  postpone(delay: number): void {
    if (this.#owner.isClosed) this.putBack();
    else this.#delay(delay, false);
  }

  putBack(): void {
    const blame = this.#blame;
    this.#blame = undefined;
    clearTimeout(this.#delayTimer);
    if (this.#state === 'transacted' && (blame || (this.verdict && this.returnsToHandler))) this.fail(blame);
    else this.#moveTo('ready');
  }

  makeStale(): void {
    this.isStale = true;
    this.message = undefined;
    // Should its transaction commit all the same, the broker's next dispatch must still be acknowledged.
    this.transactionId = undefined;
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

  #delay(delay: number, blocksOthers: boolean): void {
    clearTimeout(this.#delayTimer);
    this.blocksOthers = blocksOthers;
    this.#moveTo('delayed');
    this.#delayTimer = setTimeout(() => this.putBack(), delay);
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
