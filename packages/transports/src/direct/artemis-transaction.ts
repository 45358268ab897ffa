import { setTimeout as delay } from 'node:timers/promises';
import { SteadywireError } from '@steadywire/errors';
import * as wire from '@steadywire/openwire';
import type { BrokerTransaction } from '../transport.ts';
import type { ArtemisConsumers } from './artemis-consumers.ts';
import type { ArtemisFence } from './artemis-fence.ts';
import type { ArtemisProducers, ProducerSession } from './artemis-producers.ts';
import type { BrokerConnection } from './broker-connection.ts';

/** A transaction that is larger than its address never fits, and should not spin. */
const RETRY_DELAY = 50;
const DUPLICATE_ID = Buffer.from('_AMQ_DUPL_ID');

/** A session with one producer. It serves one transaction at a time, so a send that is set aside can join no other. */
export interface TransactionSession {
  readonly session: ProducerSession;
  readonly producerId: wire.ProducerId;
  unconfirmed: number;
}

export interface TransactionParts {
  readonly connection: BrokerConnection;
  readonly producers: ArtemisProducers;
  readonly consumers: ArtemisConsumers;
  readonly fence: ArtemisFence;
  readonly idleSessions: TransactionSession[];
  checkSupport(message: wire.Message): Promise<void> | undefined;
}

/** One transaction on Artemis. Its sends never block the link, and its acknowledgements are written with the commit. */
export class ArtemisTransaction implements BrokerTransaction {
  readonly #parts: TransactionParts;
  readonly #id: wire.LocalTransactionId;
  #session: TransactionSession | undefined;
  #state: 'new' | 'open' | 'committing' | 'ended' = 'new';
  #hasDuplicateIds = false;
  isRetryable = false;

  constructor(parts: TransactionParts) {
    const { identity } = parts.connection;
    this.#parts = parts;
    this.#id = wire.LocalTransactionId.create({ value: identity.nextNumber(), connectionId: identity.connectionId });
  }

  get isInDoubt(): boolean {
    return this.#state === 'committing';
  }

  open(): wire.LocalTransactionId {
    if (this.#state === 'new') {
      this.#state = 'open';
      this.#parts.connection.write(this.#command('begin'));
    }
    return this.#id;
  }

  checkSupport(message: wire.Message): Promise<void> | undefined {
    return this.#parts.checkSupport(message);
  }

  async write(messages: readonly wire.Message[]): Promise<void> {
    if (await this.tryWrite(messages)) return;
    throw this.#session?.session.refusal ?? (await this.#explain(messages));
  }

  /** Gives false, having rolled back, if the broker refused a message or set one aside. */
  async tryWrite(messages: readonly wire.Message[]): Promise<boolean> {
    const { connection, producers } = this.#parts;
    this.#assertLive();
    if (messages.length === 0) return true;
    const session = this.#takeSession();
    for (const message of messages) {
      const unwritable = producers.write(message, session.producerId, this.open());
      if (unwritable) throw unwritable;
      session.unconfirmed++;
      this.#hasDuplicateIds ||= hasDuplicateId(message);
    }
    await new Promise((resolve) => connection.ping(resolve));
    this.#assertLive();
    if (session.unconfirmed === 0) return true;
    // At once, since its other messages hold memory that one set aside may be waiting for.
    this.rollback();
    return false;
  }

  /**
   * Waits until all that any connection has sent to these messages' destinations is stored, and rolls back. An empty
   * message follows the others through each address's page writer, and its rollback then follows their commits.
   */
  async flush(messages: readonly wire.Message[]): Promise<void> {
    const { connection, fence } = this.#parts;
    const producerId = connection.identity.newProducerId();
    const probes = messages.map(({ destination }, index) => {
      const messageId = wire.MessageId.create({ producerId, producerSequenceId: index + 1 });
      return wire.Message.create('text', { messageId, producerId, destination, persistent: true });
    });
    await Promise.all([this.tryWrite(probes), fence.stored()]);
    this.rollback();
    await fence.stored();
  }

  async commit(messages: readonly wire.Message[]): Promise<void> {
    const { connection, consumers, fence } = this.#parts;
    await this.write(messages);
    if (this.#hasDuplicateIds) await this.#assertNotDoomed();
    this.#assertLive();
    this.open();
    this.#state = 'committing';
    const hasAcks = consumers.writeAcks(this.#id);
    // At a lost link Artemis can skip commands and still run a later one, so the commit must not wait behind these.
    if (hasAcks) await new Promise((resolve) => connection.ping(resolve));
    // A success can come before the commit is stored. Before 2.53, a broker that is stopping also gives one.
    const [refusal, loss] = await Promise.all([connection.request(this.#command('commit')), fence.stored()]);
    if (loss && connection.signal.aborted) throw loss;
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

  #end(): void {
    const { connection, consumers, producers, idleSessions } = this.#parts;
    const session = this.#session;
    this.#state = 'ended';
    consumers.discardAcks(this.#id);
    if (session?.unconfirmed === 0) idleSessions.push(session);
    else if (session) {
      // Only the end of their session discards the sends that are set aside.
      producers.close(session.producerId);
      connection.write(wire.RemoveInfo.create({ objectId: session.session.id }));
    }
  }

  #takeSession(): TransactionSession {
    const { producers, idleSessions } = this.#parts;
    this.#session ??= idleSessions.pop();
    if (this.#session) return this.#session;
    const session = producers.openSession();
    const opened: TransactionSession = {
      session,
      producerId: producers.open(session, () => opened.unconfirmed--),
      unconfirmed: 0,
    };
    this.#session = opened;
    return opened;
  }

  /** Tries a message for each destination in a transaction that is rolled back. That waits until there is room. */
  async #explain(messages: readonly wire.Message[]): Promise<SteadywireError> {
    const { producers } = this.#parts;
    for (const message of new Map(messages.map((each) => [each.destination, each])).values()) {
      const refusal = await producers.createQueues(message.destination);
      if (refusal) return refusal;
      const trial = new ArtemisTransaction(this.#parts);
      const session = trial.#takeSession();
      const messageId = wire.MessageId.create({ producerId: session.producerId, producerSequenceId: 1 });
      session.unconfirmed++;
      const verdict = await producers.ask({ ...message, messageId }, session.producerId, trial.open());
      trial.rollback();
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
    const transactionId = this.#id;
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

function rolledBack(cause: SteadywireError): SteadywireError {
  return new SteadywireError('TRANSACTION_ROLLED_BACK', cause.message, { cause });
}
