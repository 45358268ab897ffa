import { SteadywireError } from '@steadywire/errors';
import {
  isMultiTarget,
  LocalTransactionId,
  Message,
  MessageId,
  TransactionInfo,
  TransactionOperation,
} from '@steadywire/openwire';
import { deferred } from '../deferred.ts';
import type { Identity } from '../identity.ts';
import { startWatchdog } from '../link/watchdog.ts';
import type { BrokerTransaction, OnResponse } from '../transport.ts';
import type { BrokerConnection } from './broker-connection.ts';
import type { Dialect } from './dialect.ts';
import type { OpenProducer, Producers } from './producers.ts';
import { STALL_TICK, Stall } from './stall.ts';

/** How long a transaction may block the connection: once it is abandoned, and while consumers need the connection. */
const BLOCKED_TIMEOUT = { abandoned: 1000, unwanted: 10_000 };
/** How ActiveMQ refuses a message that it had set aside. It is in turn if room came before the next command was read. */
const SET_ASIDE_REFUSAL = 'Send transaction completed while waiting for space';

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
  /** Whether the broker has taken any of its messages. */
  #holdsMemory = false;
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

  async write(messages: readonly Message[], mayBlock: boolean): Promise<void> {
    if (this.#mustWait(messages, mayBlock)) await this.#waitForRoom(messages, mayBlock);
    if (asksForResponses(messages, mayBlock)) await this.#unlessForgotten(messages, this.#writeConfirmed(messages));
    else await this.#writeThen(messages, mayBlock, (onResponse) => this.#connection.ping(onResponse));
  }

  async commit(messages: readonly Message[], mayBlock: boolean): Promise<void> {
    if (asksForResponses(messages, mayBlock)) return this.write(messages, false).then(() => this.commit([], true));
    if (this.#mustWait(messages, mayBlock)) await this.#waitForRoom(messages, mayBlock);
    await this.#writeThen(messages, mayBlock, (onResponse) => this.sendCommit(onResponse)).catch(async (error) => {
      // The broker rolls back over a message that it refuses, but says why only to a message that asks.
      const isUnexplained = error.code === 'TRANSACTION_ROLLED_BACK' && messages.length > 0;
      throw (isUnexplained && (await this.#another().dryRun(messages))) || error;
    });
  }

  rollback(): void {
    this.#stopWaiting?.();
    if (this.#mayBeBlocking) this.#disconnectIfBlocked(BLOCKED_TIMEOUT.abandoned);
    this.#mayBeBlocking = false;
    if (this.#state === 'committing') return;
    if (this.#state === 'open') this.#send('rollback');
    this.#state = 'ended';
    this.#producers.release(this.#held);
  }

  /** Writes the headers of messages and rolls back. Gives the broker's refusal or push-back, if any. */
  async dryRun(messages: readonly Message[]): Promise<SteadywireError | undefined> {
    const oneEach = new Map(messages.map((message) => [message.destination, message]));
    const headers = [...oneEach.values()].map((message) => headersOf(message, this.#connection.identity));
    const refusal = await this.#writeConfirmed(headers).catch((error: SteadywireError) => error);
    this.rollback();
    return refusal ?? undefined;
  }

  #another(): LocalTransaction {
    return new LocalTransaction(this.#connection, this.#producers);
  }

  #mustWait(messages: readonly Message[], mayBlock: boolean): boolean {
    return messages.length > 0 && (this.#connection.congested || !(mayBlock || asksForResponses(messages, mayBlock)));
  }

  /** Waits for room in the socket, and for messages that should not block but cannot ask, in their destinations. */
  async #waitForRoom(messages: readonly Message[], mayBlock: boolean): Promise<void> {
    while (this.#connection.congested && this.#state !== 'ended') await this.#drained();
    let mayBeFull = !mayBlock && !asksForResponses(messages, mayBlock);
    while (mayBeFull && this.#state !== 'ended' && !this.#connection.signal.aborted) {
      const trial = this.#another();
      await trial.#unlessForgotten(messages, trial.dryRun(messages)).catch(() => {});
      mayBeFull = trial.isRetryable;
    }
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
    const result = deferred();
    this.#addAll(messages);
    this.#mayBeBlocking = messages.length > 0;
    this.#holdsMemory ||= messages.length > 0;
    request((error) => {
      this.#mayBeBlocking = false;
      if (error) result.reject(error);
      else result.resolve();
    });
    if (!mayBlock && messages.length > 0) this.#disconnectIfBlocked(BLOCKED_TIMEOUT.unwanted);
    return result.promise;
  }

  #addAll(messages: readonly Message[], expect?: (turn: number) => OnResponse): void {
    this.#connection.signal.throwIfAborted();
    if (this.#state === 'ended') throw new SteadywireError('CLOSED', 'The transaction is over');
    for (const [turn, message] of messages.entries()) {
      const unwritable = this.add(message, expect?.(turn));
      if (unwritable) throw unwritable;
    }
  }

  /**
   * ActiveMQ sets a message aside if it asks for a response and its destination is full. Once there is room, it
   * refuses the message, unless the connection is busy in any transaction just then. So a response out of turn dooms
   * the transaction, even if it reports success. It rejects when the last has come, and there is room to retry.
   *
   * The rollback waits too, if it can: a message that is taken after it keeps its queue's memory until a restart.
   */
  async #writeConfirmed(messages: readonly Message[]): Promise<void> {
    const result = deferred();
    let responses = 0;
    let refusal: SteadywireError | undefined;
    const expect = (turn: number): OnResponse => {
      return (error) => {
        const wasSetAside = turn !== responses++ || error?.message.startsWith(SET_ASIDE_REFUSAL) === true;
        this.#isRetryable ||= wasSetAside && this.#state === 'open';
        this.#holdsMemory ||= turn < messages.length && !error;
        // The message that was set aside may be waiting for the very memory that the others hold.
        if (this.#isRetryable && this.#holdsMemory) this.rollback();
        refusal ??= error;
        if (responses <= messages.length) return;
        if (this.#isRetryable) result.reject(this.#discardLateMessages());
        else if (refusal) result.reject(refusal);
        else result.resolve();
      };
    };
    this.#addAll(messages, expect);
    this.#connection.ping(expect(messages.length));
    return result.promise;
  }

  /** Waits for responses, but rejects as they would if the broker has forgotten a message that it had set aside. */
  #unlessForgotten<T>(messages: readonly Message[], responses: Promise<T>): Promise<T> {
    const [stall, forgotten] = [new Stall(), deferred<never>()];
    const hasRoom = async (): Promise<boolean> => !(await this.#another().dryRun(messages));
    const timer = setInterval(async () => {
      if (this.#isRetryable && stall.tick() && (await stall.isForgotten(hasRoom)))
        forgotten.reject(this.#discardLateMessages());
    }, STALL_TICK).unref();
    return Promise.race([responses, forgotten.promise]).finally(() => clearInterval(timer));
  }

  /** A message that was stored after the rollback would pin its journal file until the broker restarts. */
  #discardLateMessages(): SteadywireError {
    this.rollback();
    this.#send('begin');
    this.#send('rollback');
    return new SteadywireError('BROKER_FULL', 'a destination was full');
  }

  #drained(): Promise<void> {
    return new Promise((resolve) => {
      const { drainListeners } = this.#connection;
      drainListeners.add(resolve);
      this.#stopWaiting = () => drainListeners.delete(resolve) && resolve();
    });
  }

  /** A transaction that fills a queue's memory can block the connection and the queue for good. Only a disconnect frees them. */
  #disconnectIfBlocked(limit: number): void {
    const connection = this.#connection;
    const watchdog = startWatchdog({
      limit,
      progress: () => connection.responseCount,
      onStall: () => connection.destroy(new SteadywireError('CLOSED', 'A transaction was blocking the connection')),
    });
    connection.ping(() => clearInterval(watchdog));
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

/** A send to several queues must not ask: each full one would respond by itself, and the first could pass for all. */
function asksForResponses(messages: readonly Message[], mayBlock: boolean): boolean {
  return !mayBlock && messages.length > 0 && !messages.some(({ destination }) => isMultiTarget(destination));
}

/** A message that the broker routes as it would the original. It is persistent, so that only a commit could deliver it. */
export function headersOf(original: Message, identity: Identity): Message {
  const producerId = identity.newProducerId();
  const messageId = MessageId.create({ producerId, producerSequenceId: 1 });
  return Message.create('none', { ...original, producerId, messageId, persistent: true, content: null, expiration: 0 });
}
