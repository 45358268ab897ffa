import { messageOf } from '@steadywire/errors';
import type { Message, TransactionId } from '@steadywire/openwire';
import { getOrAdd } from '../collections.ts';
import type { BrokerConsumer, Delivery } from '../delivery/consumer.ts';
import { type MessageEntry, memorySizeOf } from '../messages/reference.ts';
import type { SystemUsage } from '../messages/system-usage.ts';
import { refuse } from '../refusal.ts';
import type { ProducerExchange } from './producer-exchange.ts';

const MAX_OPEN = 10_000;

/** A message, and the exchange that it came through. */
export interface Send {
  readonly message: Message;
  readonly exchange: ProducerExchange;
}

/** The sends and acknowledgements of one local transaction, none of which has any effect before its commit. */
export class BrokerTransaction {
  readonly key: string;
  readonly sends: Send[] = [];
  /** Whether its commit or rollback has begun. */
  isEnding = false;
  /** Whether its client has asked for a rollback. */
  isRolledBack = false;
  readonly #systemUsage: SystemUsage;
  readonly #acknowledged = new Map<BrokerConsumer, Delivery[]>();
  #bytes = 0;
  #failure: string | undefined;

  constructor(key: string, systemUsage: SystemUsage) {
    this.key = key;
    this.#systemUsage = systemUsage;
  }

  /** The entries that a commit removes. */
  get acknowledgedEntries(): MessageEntry[] {
    return [...this.#acknowledged.values()].flat().flatMap((delivery) => delivery.source.entryOf(delivery) ?? []);
  }

  addSend(send: Send): void {
    this.checkCanCommit();
    if (this.isEnding) refuse('TRANSACTION_ROLLED_BACK', `Transaction '${this.key}' has already ended`);
    // Waiting would not help: the transaction that takes up the memory may be this one.
    if (this.#systemUsage.isFullOfUncommitted)
      refuse('BROKER_FULL', "Open transactions fill the broker's memory limit");
    const size = memorySizeOf(send.message);
    this.sends.push(send);
    this.#bytes += size;
    this.#systemUsage.uncommitted += size;
  }

  addAcknowledged(consumer: BrokerConsumer, deliveries: readonly Delivery[]): void {
    const own = getOrAdd(this.#acknowledged, consumer, () => []);
    for (const delivery of deliveries) own.push(delivery);
  }

  /** Records that one of its commands failed, so that it cannot commit. */
  markRollbackOnly(error: unknown): void {
    this.#failure ??= messageOf(error);
  }

  markRolledBack(): void {
    this.isRolledBack = true;
    this.markRollbackOnly('by the client');
  }

  checkCanCommit(): void {
    if (this.#failure === undefined) return;
    refuse('TRANSACTION_ROLLED_BACK', `The transaction was rolled back: ${this.#failure}`);
  }

  end(isCommitted: boolean): void {
    this.#systemUsage.uncommitted -= this.#bytes;
    for (const [consumer, deliveries] of this.#acknowledged) {
      if (isCommitted) consumer.settle(deliveries);
      else consumer.restore(deliveries);
      consumer.wake();
    }
  }
}

/** One client's open transactions. */
export class OpenTransactions {
  readonly #systemUsage: SystemUsage;
  readonly #open = new Map<string, BrokerTransaction>();
  #hasRolledBack = false;

  constructor(systemUsage: SystemUsage) {
    this.#systemUsage = systemUsage;
  }

  /** Whether every transacted send so far has been committed, or is being committed. */
  get areAllCommitted(): boolean {
    return this.#open.size === 0 && !this.#hasRolledBack;
  }

  begin(id: TransactionId | null): void {
    const key = keyOf(id);
    if (this.#open.size >= MAX_OPEN) refuse('BROKER_FULL', `A connection may have ${MAX_OPEN} open transactions`);
    if (!this.#open.has(key)) this.#open.set(key, new BrokerTransaction(key, this.#systemUsage));
  }

  find(id: TransactionId | null): BrokerTransaction | undefined {
    return id?.kind === 'LocalTransactionId' ? this.#open.get(keyOf(id)) : undefined;
  }

  get(id: TransactionId | null): BrokerTransaction {
    const key = keyOf(id);
    return this.#open.get(key) ?? refuse('TRANSACTION_ROLLED_BACK', `Transaction '${key}' has not been started.`);
  }

  /** Closes a transaction to further commands. If this returns true, the caller is the first, and must call `end`. */
  startEnding(transaction: BrokerTransaction): boolean {
    if (transaction.isEnding) return false;
    transaction.isEnding = true;
    return this.#open.delete(transaction.key);
  }

  /** Completes the commit or rollback that `startEnding` began. */
  end(transaction: BrokerTransaction, isCommitted: boolean): void {
    this.#hasRolledBack ||= !isCommitted && transaction.sends.length > 0;
    transaction.end(isCommitted);
  }

  rollBackAll(): void {
    for (const transaction of this.#open.values()) if (this.startEnding(transaction)) this.end(transaction, false);
  }
}

function keyOf(id: TransactionId | null): string {
  if (id?.kind !== 'LocalTransactionId') refuse('UNSUPPORTED', 'This broker supports local transactions only, not XA');
  return `TX:${id.connectionId.value}:${id.value}`;
}
