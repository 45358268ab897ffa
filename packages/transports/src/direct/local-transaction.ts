import { SteadywireError } from '@steadywire/errors';
import { LocalTransactionId, type Message, TransactionInfo, TransactionOperation } from '@steadywire/openwire';
import { deferred } from '../deferred.ts';
import { startWatchdog } from '../link/watchdog.ts';
import type { BrokerTransaction, OnResponse } from '../transport.ts';
import type { BrokerConnection } from './broker-connection.ts';
import type { Dialect } from './dialect.ts';
import type { OpenProducer, Producers } from './producers.ts';

/** How long the broker may go on ignoring a connection after the transaction that blocks it has been abandoned. */
const BLOCKED_TIMEOUT = 1000;

/**
 *     new -> open -> committing -> ended
 *      '------'--------------------^     by a rollback
 */
type TransactionState = 'new' | 'open' | 'committing' | 'ended';

/** One transaction on one connection: a user's, a batch of group commit, or a dry run. */
export class LocalTransaction implements BrokerTransaction {
  readonly #connection: BrokerConnection;
  readonly #producers: Producers;
  readonly #dialect: Pick<Dialect, 'checkSupport'> | undefined;
  readonly #id: LocalTransactionId;
  readonly #held = new Set<OpenProducer>();
  #state: TransactionState = 'new';
  #isRetryable = false;
  /** Whether the broker has yet to show that it has read messages that asked for no response. */
  #mayBeBlocking = false;
  #stopWaiting: (() => void) | undefined;

  constructor(connection: BrokerConnection, producers: Producers, dialect?: Pick<Dialect, 'checkSupport'>) {
    const { identity } = connection;
    this.#connection = connection;
    this.#producers = producers;
    this.#dialect = dialect;
    this.#id = LocalTransactionId.create({ value: identity.nextNumber(), connectionId: identity.connectionId });
  }

  get isInDoubt(): boolean {
    return this.#state === 'committing';
  }

  get isRetryable(): boolean {
    return this.#isRetryable;
  }

  open(): LocalTransactionId {
    if (this.#state === 'new') {
      this.#state = 'open';
      this.#send('begin');
    }
    return this.#id;
  }

  checkSupport(message: Message): Promise<void> | undefined {
    return this.#dialect?.checkSupport(message);
  }

  /** Writes one message. Returns its error if it cannot be encoded. */
  add(message: Message, onResponse?: OnResponse): SteadywireError | undefined {
    return this.#producers.write(message, { transactionId: this.open(), held: this.#held, onResponse });
  }

  /** Sends the commit. Any failure but a rollback leaves it in doubt. */
  sendCommit(onResponse: OnResponse): void {
    this.open();
    this.#state = 'committing';
    this.#send('commit', (error) => {
      if (!error || error.code === 'TRANSACTION_ROLLED_BACK') this.#state = 'ended';
      this.#producers.release(this.#held);
      onResponse(error);
    });
  }

  write(messages: readonly Message[], mayBlock: boolean): Promise<void> {
    return this.#writeThen(messages, mayBlock, (onResponse) => this.#connection.ping(onResponse));
  }

  async commit(messages: readonly Message[], mayBlock: boolean): Promise<void> {
    if (!mayBlock && messages.length > 0) await this.write(messages, false);
    const unconfirmed = mayBlock ? messages : [];
    try {
      await this.#writeThen(unconfirmed, true, (onResponse) => this.sendCommit(onResponse));
    } catch (error) {
      // The broker rolls back over a message that it refuses, but says why only to a message that asks.
      if ((error as SteadywireError).code === 'TRANSACTION_ROLLED_BACK' && unconfirmed.length > 0)
        throw (await dryRun(this.#connection, this.#producers, unconfirmed)) ?? error;
      throw error;
    }
  }

  rollback(): void {
    this.#stopWaiting?.();
    if (this.#mayBeBlocking) this.#unblock();
    if (this.#state === 'committing') return;
    if (this.#state === 'open') this.#send('rollback');
    this.#state = 'ended';
    this.#producers.release(this.#held);
  }

  /**
   * Writes messages with nothing between them, and then a request. Transactions that interleaved could fill a queue's
   * memory between them, with every commit stuck behind the send that blocks.
   */
  async #writeThen(
    messages: readonly Message[],
    mayBlock: boolean,
    request: (done: OnResponse) => void,
  ): Promise<void> {
    while (messages.length > 0 && this.#connection.congested && this.#isWritable) await this.#drained();
    if (!this.#isWritable) throw this.#connection.signal.reason ?? new SteadywireError('CLOSED', 'It was rolled back');
    if (!mayBlock) return this.#writeConfirmed(messages);

    const result = deferred();
    for (const message of messages) {
      const unwritable = this.add(message);
      if (unwritable) throw unwritable;
    }
    this.#mayBeBlocking = messages.length > 0;
    request((error) => {
      this.#mayBeBlocking = false;
      if (error) result.reject(error);
      else result.resolve();
    });
    return result.promise;
  }

  /**
   * ActiveMQ sets a message aside if it asks for a response and its destination is full. Once there is room, it
   * refuses the message, or adds it to whichever transaction the connection is in just then. So a response out of turn
   * dooms the transaction, even if it reports success. It rejects when the last has come, and there is room to retry.
   */
  #writeConfirmed(messages: readonly Message[]): Promise<void> {
    const result = deferred();
    let responses = 0;
    let refusal: SteadywireError | undefined;
    const expect = (turn: number): OnResponse => {
      return (error) => {
        if (turn !== responses++ && this.#state === 'open') {
          this.#isRetryable = true;
          // At once, since its other messages hold memory that the one set aside may be waiting for.
          this.rollback();
        }
        refusal ??= error;
        if (responses <= messages.length) return;
        if (this.#isRetryable) result.reject(this.#discardLateMessages());
        else if (refusal) result.reject(refusal);
        else result.resolve();
      };
    };
    for (const [turn, message] of messages.entries()) {
      const unwritable = this.add(message, expect(turn));
      if (unwritable) throw unwritable;
    }
    this.#connection.ping(expect(messages.length));
    return result.promise;
  }

  /** A message that was stored after the rollback would pin its journal file until the broker restarts. */
  #discardLateMessages(): SteadywireError {
    this.#send('begin');
    this.#send('rollback');
    return new SteadywireError('BROKER_FULL', 'a destination was full');
  }

  get #isWritable(): boolean {
    return this.#state !== 'ended' && !this.#connection.signal.aborted;
  }

  #drained(): Promise<void> {
    return new Promise((resolve) => {
      const { drainListeners } = this.#connection;
      drainListeners.add(resolve);
      this.#stopWaiting = () => drainListeners.delete(resolve) && resolve();
    });
  }

  /** A transaction larger than a queue's memory blocks the connection and the queue for good. Only a disconnect frees them. */
  #unblock(): void {
    const connection = this.#connection;
    const watchdog = startWatchdog({
      limit: BLOCKED_TIMEOUT,
      progress: () => connection.responseCount,
      onStall: () =>
        connection.destroy(new SteadywireError('CLOSED', 'An abandoned transaction was blocking the link')),
    });
    connection.ping(() => clearInterval(watchdog));
    this.#mayBeBlocking = false;
  }

  #send(operation: keyof typeof TransactionOperation, onResponse?: OnResponse): void {
    const command = TransactionInfo.create({
      responseRequired: onResponse !== undefined,
      connectionId: this.#id.connectionId,
      transactionId: this.#id,
      type: TransactionOperation[operation],
    });
    this.#connection.write(command, onResponse);
  }
}

/** Writes messages in a transaction that is rolled back, and gives the broker's refusal or push-back, if any. */
export async function dryRun(
  connection: BrokerConnection,
  producers: Producers,
  messages: readonly Message[],
): Promise<SteadywireError | undefined> {
  const transaction = new LocalTransaction(connection, producers);
  const refusal = await transaction.write(messages, false).catch((error: SteadywireError) => error);
  transaction.rollback();
  return refusal ?? undefined;
}
