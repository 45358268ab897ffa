import { setTimeout as delay } from 'node:timers/promises';
import { SteadywireError } from '@steadywire/errors';
import * as wire from '@steadywire/openwire';
import type { BrokerTransaction } from '../transport.ts';
import { checkOpen, verifyRefusal } from './artemis-closing.ts';
import type { ArtemisConsumers } from './artemis-consumers.ts';
import type { ArtemisFence } from './artemis-fence.ts';
import type { ArtemisProducers, Verdict } from './artemis-producers.ts';
import type { ArtemisTransactionPool, BegunTransaction } from './artemis-transaction-pool.ts';
import { type OnUnwritable, TransactionSession } from './artemis-transaction-session.ts';
import type { BrokerConnection } from './broker-connection.ts';

/** A transaction that is larger than its address never fits, and should not spin. */
const RETRY_DELAY = 50;
const DUPLICATE_ID = Buffer.from('_AMQ_DUPL_ID');

export interface TransactionParts {
  readonly connection: BrokerConnection;
  readonly producers: ArtemisProducers;
  readonly consumers: ArtemisConsumers;
  readonly fence: ArtemisFence;
  readonly transactions: ArtemisTransactionPool;
  readonly idleSessions: TransactionSession[];
  checkSupport(message: wire.Message): Promise<void> | undefined;
}

/** One transaction on Artemis. Its sends never block the link, and its acknowledgements are written with the commit. */
export class ArtemisTransaction implements BrokerTransaction {
  readonly #parts: TransactionParts;
  #begun: BegunTransaction | undefined;
  #session: TransactionSession | undefined;
  #sessionRefusal: SteadywireError | undefined;
  #state: 'new' | 'open' | 'committing' | 'ended' = 'new';
  #hasDuplicateIds = false;
  isRetryable = false;

  constructor(parts: TransactionParts) {
    this.#parts = parts;
  }

  /** Tries a message in a transaction that is rolled back. That waits until there is room. */
  static async rehearse(parts: TransactionParts, message: wire.Message): Promise<Verdict> {
    const trial = new ArtemisTransaction(parts);
    const [refusal] = await Promise.all([parts.producers.createQueues(message.destination), trial.begin()]);
    const verdict = refusal ?? (await trial.#takeSession().ask(message, trial.open()));
    trial.rollback();
    return verdict;
  }

  get isInDoubt(): boolean {
    return this.#state === 'committing';
  }

  open(): wire.LocalTransactionId {
    if (this.#state === 'new') this.#state = 'open';
    this.#begun ??= this.#parts.transactions.take();
    return this.#begun.id;
  }

  /** Opens it, and gives what to wait for before a message may be written, if anything. */
  begin(): Promise<void> | undefined {
    this.open();
    return this.#begun?.beginning;
  }

  checkSupport(message: wire.Message): Promise<void> | undefined {
    return this.#parts.checkSupport(message);
  }

  async write(messages: readonly wire.Message[]): Promise<void> {
    if (await this.tryWrite(messages)) return;
    throw await verifyRefusal(this.#parts.connection, this.#sessionRefusal ?? (await this.#explain(messages)));
  }

  /** Gives false, having rolled back, if the broker refused a message or set one aside. */
  async tryWrite(messages: readonly wire.Message[], onUnwritable: OnUnwritable = throwUnwritable): Promise<boolean> {
    this.#assertLive();
    if (messages.length === 0) return true;
    const beginning = this.begin();
    if (beginning) {
      await beginning;
      this.#assertLive();
    }
    this.#hasDuplicateIds ||= messages.some(hasDuplicateId);
    const isTaken = await this.#takeSession().write(messages, this.open(), onUnwritable);
    this.#assertLive();
    // At once, since its other messages hold memory that one set aside may be waiting for.
    if (!isTaken) this.rollback();
    return isTaken;
  }

  async commit(messages: readonly wire.Message[]): Promise<void> {
    const { connection, consumers } = this.#parts;
    await this.write(messages);
    if (this.#hasDuplicateIds) await this.#assertNotDoomed();
    this.#assertLive();
    this.#state = 'committing';
    const hasAcks = consumers.writeAcks(this.open());
    // At a lost link Artemis can skip commands and still run a later one, so the commit must not wait behind these.
    // A closed session ignores them, and the sends would then be committed alone.
    if (hasAcks) await (this.#session ? checkOpen(connection) : new Promise((resolve) => connection.ping(resolve)));
    this.#releaseSession();
    const refusal = await this.#requestCommit();
    this.#end();
    if (!refusal) return;
    // The broker now redelivers the acknowledged messages, which the client still has too.
    if (hasAcks) connection.destroy(new SteadywireError('CONNECTION_LOST', `A commit failed: ${refusal.message}`));
    throw rolledBack(refusal);
  }

  rollback(): void {
    if (this.#state === 'committing' || this.#state === 'ended') return;
    const wasOpen = this.#state === 'open';
    this.#end();
    if (wasOpen) this.#parts.connection.write(this.#command('rollback'));
  }

  /**
   * Gives the refusal, if any, once a success is known to be stored. A commit that meets a stopping broker is left in
   * doubt. If its session closes just then, Artemis rolls it back, commits an empty transaction, and confirms that.
   * Before 2.53 it also responds to the running command with a success, and only then with its refusal.
   */
  async #requestCommit(): Promise<SteadywireError | undefined> {
    const { connection, fence } = this.#parts;
    const commit = this.#command('commit');
    const onSecondResponse = (commandId: number, cause: SteadywireError): void => {
      if (commandId !== commit.commandId) return;
      const text = `The broker both confirmed and refused a commit: ${cause.message}`;
      connection.destroy(new SteadywireError('CONNECTION_LOST', text, { cause }));
    };
    connection.unaskedRefusalListeners.add(onSecondResponse);
    const [refusal] = await Promise.all([connection.request(commit), checkOpen(connection), fence.stored()]);
    connection.unaskedRefusalListeners.delete(onSecondResponse);
    connection.signal.throwIfAborted();
    return refusal;
  }

  #end(): void {
    this.#state = 'ended';
    if (this.#begun) this.#parts.consumers.discardAcks(this.#begun.id);
    this.#releaseSession();
  }

  #takeSession(): TransactionSession {
    const { connection, producers, idleSessions } = this.#parts;
    this.#session ??= idleSessions.pop() ?? new TransactionSession(connection, producers);
    return this.#session;
  }

  #releaseSession(): void {
    const session = this.#session;
    this.#session = undefined;
    this.#sessionRefusal = session?.refusal;
    if (session?.isReusable) this.#parts.idleSessions.push(session);
    else session?.close();
  }

  /** Rehearses a message for each destination, to hear its refusal or to wait for room. */
  async #explain(messages: readonly wire.Message[]): Promise<SteadywireError> {
    for (const message of new Map(messages.map((each) => [each.destination, each])).values()) {
      const verdict = await ArtemisTransaction.rehearse(this.#parts, message);
      if (verdict instanceof SteadywireError) return verdict;
    }
    await delay(RETRY_DELAY);
    this.isRetryable = true;
    return new SteadywireError('BROKER_FULL', 'a destination was full');
  }

  /**
   * A repeated `_AMQ_DUPL_ID` dooms a transaction in silence. Asked to prepare, a doomed one rolls back with its reason,
   * while a sound one only refuses, as it is not XA. So the acknowledgements are kept out of a commit that must fail.
   */
  async #assertNotDoomed(): Promise<void> {
    const refusal = await this.#parts.connection.request(this.#command('prepare'));
    this.#assertLive();
    if (!refusal || !isDuplicateRefusal(refusal)) return;
    this.#end();
    throw rolledBack(refusal);
  }

  #assertLive(): void {
    this.#parts.connection.signal.throwIfAborted();
    if (this.#state === 'ended') throw new SteadywireError('CLOSED', 'The transaction is over');
  }

  #command(operation: keyof typeof OPERATIONS): wire.TransactionInfo {
    const transactionId = this.open();
    return wire.TransactionInfo.create({
      connectionId: transactionId.connectionId,
      transactionId,
      type: OPERATIONS[operation],
    });
  }
}

const OPERATIONS = { ...wire.TransactionOperation, prepare: 1 };

/** Whether the application has given the message an id for Artemis's duplicate detection. */
export function hasDuplicateId({ marshalledProperties }: wire.Message): boolean {
  return marshalledProperties?.includes(DUPLICATE_ID) === true;
}

export function isDuplicateRefusal(error: SteadywireError | undefined): boolean {
  return error?.message.endsWith('(ActiveMQDuplicateIdException)') === true;
}

function throwUnwritable(_message: wire.Message, error: SteadywireError): never {
  throw error;
}

function rolledBack(cause: SteadywireError): SteadywireError {
  return new SteadywireError('TRANSACTION_ROLLED_BACK', cause.message, { cause });
}
