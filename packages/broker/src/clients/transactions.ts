import { messageOf } from '@steadywire/errors';
import type { Message, TransactionId } from '@steadywire/openwire';
import { getOrAdd } from '../collections.ts';
import { type Hold, weightOf } from '../custody/held.ts';
import type { Space } from '../custody/space.ts';
import type { Consumer, Delivery } from '../delivery/consumer.ts';
import { refuse } from '../refusal.ts';
import type { Stream } from './streams.ts';

const MAX_OPEN = 10_000;

/** A message, and the stream that it belongs to. */
export interface Send {
  readonly message: Message;
  readonly stream: Stream;
}

/** The sends and acknowledgements of one local transaction, none of which has any effect before its commit. */
export class Transaction {
  readonly key: string;
  readonly sends: Send[] = [];
  /** Whether its commit or rollback has begun. */
  isClaimed = false;
  readonly #space: Space;
  readonly #acknowledged = new Map<Consumer, Delivery[]>();
  #bytes = 0;
  #failure: string | undefined;

  constructor(key: string, space: Space) {
    this.key = key;
    this.#space = space;
  }

  /** The holds that a commit ends. */
  get holds(): Hold[] {
    return [...this.#acknowledged.values()].flat().flatMap((delivery) => delivery.source.holdOf(delivery) ?? []);
  }

  addSend(send: Send): void {
    this.checkSound();
    if (this.isClaimed) refuse('TRANSACTION_ROLLED_BACK', `Transaction '${this.key}' has already ended`);
    // Waiting would not help: the transaction that takes up the memory may be this one.
    if (this.#space.isFullOfUncommitted) refuse('BROKER_FULL', "Open transactions fill the broker's memory limit");
    const size = weightOf(send.message);
    this.sends.push(send);
    this.#bytes += size;
    this.#space.uncommitted += size;
  }

  addAcknowledged(consumer: Consumer, deliveries: readonly Delivery[]): void {
    const own = getOrAdd(this.#acknowledged, consumer, () => []);
    for (const delivery of deliveries) own.push(delivery);
  }

  /** Notes that a part of it failed, so that it cannot commit. */
  doom(error: unknown): void {
    this.#failure ??= messageOf(error);
  }

  checkSound(): void {
    if (this.#failure === undefined) return;
    refuse('TRANSACTION_ROLLED_BACK', `The transaction was rolled back: ${this.#failure}`);
  }

  end(isCommitted: boolean): void {
    this.#space.uncommitted -= this.#bytes;
    for (const [consumer, deliveries] of this.#acknowledged) {
      if (isCommitted) consumer.settle(deliveries);
      else consumer.restore(deliveries);
      consumer.wake();
    }
  }
}

/** One client's open transactions. */
export class Transactions {
  readonly #space: Space;
  readonly #open = new Map<string, Transaction>();
  #hasRolledBack = false;

  constructor(space: Space) {
    this.#space = space;
  }

  /** Whether every transacted send so far has been committed, or is in a transaction that has been claimed for that. */
  get areAllCommitted(): boolean {
    return this.#open.size === 0 && !this.#hasRolledBack;
  }

  begin(id: TransactionId | null): void {
    const key = keyOf(id);
    if (this.#open.size >= MAX_OPEN) refuse('BROKER_FULL', `A connection may have ${MAX_OPEN} open transactions`);
    if (!this.#open.has(key)) this.#open.set(key, new Transaction(key, this.#space));
  }

  find(id: TransactionId | null): Transaction | undefined {
    return id?.kind === 'LocalTransactionId' ? this.#open.get(keyOf(id)) : undefined;
  }

  get(id: TransactionId | null): Transaction {
    const key = keyOf(id);
    return this.#open.get(key) ?? refuse('TRANSACTION_ROLLED_BACK', `Transaction '${key}' has not been started.`);
  }

  /** Hands a transaction to the caller, who must end it. False if that has happened before. */
  claim(transaction: Transaction): boolean {
    if (transaction.isClaimed) return false;
    transaction.isClaimed = true;
    return this.#open.delete(transaction.key);
  }

  /** Ends a transaction that has been claimed. */
  end(transaction: Transaction, isCommitted: boolean): void {
    this.#hasRolledBack ||= !isCommitted && transaction.sends.length > 0;
    transaction.end(isCommitted);
  }

  rollBackAll(): void {
    for (const transaction of this.#open.values()) if (this.claim(transaction)) this.end(transaction, false);
  }
}

function keyOf(id: TransactionId | null): string {
  if (id?.kind !== 'LocalTransactionId') refuse('UNSUPPORTED', 'This broker supports local transactions only, not XA');
  return `TX:${id.connectionId.value}:${id.value}`;
}
