import { setTimeout as delay } from 'node:timers/promises';
import { messageOf, SendError, SteadywireError } from '@steadywire/errors';
import { formatDestination, sizeOf, type Message as WireMessage } from '@steadywire/openwire';
import { type BrokerTransaction, deferred } from '@steadywire/transports';
import { checkOptions, invalidArgument } from './checks.ts';
import type { Connection } from './connection.ts';
import type { TransactedDelivery } from './consuming/delivery.ts';
import { Message, openDeliveryOf } from './consuming/message.ts';
import { parseDestination, type Target } from './destination.ts';
import { channels, traceSend } from './diagnostics.ts';
import type { Body } from './producing/body.ts';
import type { Producer } from './producing/producer.ts';
import { MESSAGE_RULES, type MessageOptions, type SendResult } from './producing/send-options.ts';
import { addressReply, isCallerGone } from './reply.ts';
import { type WaitOptions, within } from './wait.ts';

/** Sends and acknowledgements that take effect together or not at all. Only the commit confirms any of them. */
export interface Transaction {
  /** Sends a message, which consumers see once the transaction commits. If it fails, the transaction rolls back. */
  send(destination: string, body: Body, options?: MessageOptions): Promise<SendResult>;
  /** Answers a request, as `message.reply` does, but within the transaction. */
  reply(request: Message, body: Body, options?: MessageOptions): Promise<SendResult>;
  /** Acknowledges a message that this client received. On a rollback it is redelivered, as after `nack()`. */
  ack(message: Message): Promise<void>;
}

/** Sends wait for the commit until there are this many bytes. A larger transaction is written as it goes. */
const MAX_BUFFERED = 1024 * 1024;
/** Fewer sends than this gain too little from one disk sync to be worth blocking the link of a consumer. */
const MIN_SHARED_SYNC = 8;
/** After a rollback that is the broker's fault, its messages wait this long, since they use up no redelivery. */
const PUSH_BACK_DELAY = 1000;

class RolledBackError extends SteadywireError {
  constructor(cause: unknown) {
    super('TRANSACTION_ROLLED_BACK', `The transaction was rolled back: ${messageOf(cause)}`, { cause });
  }
}

/**
 * Runs the application's work in one transaction. It belongs to one link, and the work is never run twice. So its sends
 * need no `PendingSend`: this class keeps the messages and decides their outcome.
 */
export class TransactionRunner implements Transaction {
  readonly #connection: Connection;
  readonly #producer: Producer;
  readonly #linkNumber: number;
  readonly #deliveries: TransactedDelivery[] = [];
  /** The destinations that its acknowledged messages came from. */
  readonly #sources = new Set<string>();
  #onBroker: BrokerTransaction;
  #buffered: WireMessage[] = [];
  #bufferedBytes = 0;
  /** The broker's answers as to whether it can do what the buffered sends ask. */
  #checks: Promise<void>[] = [];
  /** The latest write of a large transaction. */
  #writing: Promise<void> | undefined;
  #sends = 0;
  /** The requests that it answers. */
  readonly #requests: Message[] = [];
  #state: 'working' | 'committing' | 'abandoned' = 'working';
  #failure: unknown;
  #isBrokerAtFault = false;

  constructor(connection: Connection, producer: Producer) {
    this.#connection = connection;
    this.#producer = producer;
    this.#onBroker = connection.transport.begin();
    this.#linkNumber = connection.linkNumber;
  }

  /** Commits if `work` returns, and rolls back if it throws or the wait's limit is reached first. */
  async run<T>(work: (transaction: Transaction) => T | Promise<T>, timeLeft: () => WaitOptions): Promise<T> {
    let commit: Promise<void> | undefined;
    try {
      const result = await within(timeLeft(), Promise.resolve(work(this)));
      this.#assertAlive();
      this.#state = 'committing';
      commit = this.#commit();
      await within(timeLeft(), commit);
      return result;
    } catch (error) {
      this.#state = 'abandoned';
      this.#onBroker.rollback();
      if (this.#onBroker.isInDoubt) {
        // The commit may yet succeed, and then the messages are acknowledged.
        commit?.catch((cause) => this.#giveBack(cause));
        throw outcomeUnknown(error as SteadywireError);
      }
      if (this.#isBrokerAtFault && this.#deliveries.length > 0) await delay(PUSH_BACK_DELAY);
      if (commit) this.#dropOrphanedRequest(error);
      this.#giveBack(error);
      const isLimit = error instanceof SteadywireError && (error.code === 'TIMEOUT' || error.code === 'ABORTED');
      throw commit && !(isLimit && this.#isLinkAlive) ? rolledBack(error) : error;
    }
  }

  send(destination: string, body: Body, options: MessageOptions = {}): Promise<SendResult> {
    return this.#step(() => {
      checkOptions(options, MESSAGE_RULES);
      const target = parseDestination(destination);
      if (!channels.send.hasSubscribers) return this.#send(target, body, options);
      const sent = deferred<SendResult>();
      traceSend(this.#connection, target, options, sent, (traced, { resolve, reject }) => {
        Promise.resolve(this.#send(target, body, traced)).then(resolve, reject);
      });
      return sent.promise;
    });
  }

  reply(request: Message, body: Body, options?: MessageOptions): Promise<SendResult> {
    return this.#step(() => {
      const [destination, headers] = addressReply(request, options);
      this.#requests.push(request);
      return this.send(destination, body, headers);
    });
  }

  ack(message: Message): Promise<void> {
    const delivery = message instanceof Message ? openDeliveryOf(message, this.#connection) : undefined;
    const isCutOff = delivery && this.#state === 'working' && (delivery.isStale || !this.#isLinkAlive);
    if (isCutOff) delivery.putBack();
    return this.#step(() => {
      if (!delivery) {
        throw invalidArgument('tx.ack takes a message that this client received and has not yet acknowledged');
      }
      if (isCutOff) {
        throw rolledBack(
          new SteadywireError(
            'CONNECTION_LOST',
            'the connection or the consumer that delivered the message is gone, so another consumer may have it',
          ),
        );
      }
      this.#deliveries.push(delivery);
      this.#sources.add(message.destination);
      delivery.enlist(this.#onBroker.open());
    });
  }

  get #isLinkAlive(): boolean {
    return this.#connection.linkNumber === this.#linkNumber && !this.#connection.endCause;
  }

  #send({ destination }: Target, body: Body, options: MessageOptions): SendResult | Promise<SendResult> {
    const message = this.#producer.compose(destination, body, options);
    const result = { id: this.#producer.idOf(message) };
    this.#sends++;
    this.#buffered.push(message);
    this.#bufferedBytes += sizeOf(message);
    const check = this.#onBroker
      .checkSupport(message)
      ?.catch((cause) => Promise.reject(new SendError('not-sent', cause)));
    if (check) this.#checks.push(check);
    if (this.#bufferedBytes < MAX_BUFFERED) return check?.then(() => result) ?? result;
    this.#writing = this.#flush('write');
    return this.#writing.then(() => result);
  }

  async #commit(): Promise<void> {
    await this.#flush('commit');
    this.#connection.counters.sent += this.#sends;
    for (const delivery of this.#deliveries) delivery.commit();
  }

  /** While the broker has none of its earlier sends, a transaction that met a full destination can begin again. */
  async #flush(step: 'write' | 'commit'): Promise<void> {
    const [messages, checks, earlier] = [this.#buffered, this.#checks, this.#writing];
    [this.#buffered, this.#checks, this.#bufferedBytes] = [[], [], 0];
    if (earlier || checks.length > 0) await Promise.all([earlier, ...checks]);
    for (;;) {
      try {
        return await this.#onBroker[step](messages, this.#mayBlock(messages));
      } catch (error) {
        const { code } = error as SteadywireError;
        const isIntact =
          this.#state !== 'abandoned' && this.#isLinkAlive && this.#deliveries.every(({ isStale }) => !isStale);
        this.#isBrokerAtFault = code === 'BROKER_FULL' || code === 'TRANSACTION_ROLLED_BACK';
        if (earlier || !isIntact || !this.#onBroker.isRetryable) throw error;
        this.#isBrokerAtFault = false;
        this.#onBroker = this.#connection.transport.begin();
        for (const delivery of this.#deliveries) delivery.enlist(this.#onBroker.open());
      }
    }
  }

  /**
   * Sends that may block the link at a full queue share one disk sync. That is back-pressure for a producer, and for the
   * one consumer that feeds this transaction, but a deadlock for a consumer that would have made room.
   */
  #mayBlock(messages: readonly WireMessage[]): boolean {
    const { size: consumers } = this.#connection.recipients;
    if (consumers !== 1) return consumers === 0;
    const feedsItself = ({ destination }: WireMessage): boolean => this.#sources.has(formatDestination(destination));
    return this.#sources.size > 0 && messages.length >= MIN_SHARED_SYNC && !messages.some(feedsItself);
  }

  /** Any step that fails dooms the transaction, whether or not the caller awaits it. */
  #step<T>(action: () => T | Promise<T>): Promise<T> {
    if (this.#state !== 'working') return Promise.reject(invalidArgument('The transaction is over'));
    let outcome: T | Promise<T>;
    try {
      this.#assertAlive();
      outcome = action();
    } catch (error) {
      this.#failure ??= error;
      outcome = Promise.reject(error);
    }
    if (!(outcome instanceof Promise)) return Promise.resolve(outcome);
    const step = outcome.catch((error) => {
      this.#failure ??= error;
      throw this.#isLinkAlive ? error : rolledBack(error);
    });
    step.catch(() => {});
    return step;
  }

  #assertAlive(): void {
    if (this.#failure) throw rolledBack(this.#failure);
    if (!this.#isLinkAlive)
      throw rolledBack(this.#connection.endCause ?? new SteadywireError('CONNECTION_LOST', 'its connection was lost'));
  }

  /** The work is rolled back, and no retry could commit it, so a transacted handler's request is dead-lettered. */
  #dropOrphanedRequest(error: unknown): void {
    const [request] = this.#requests;
    if (!request?.replyTo || this.#requests.length > 1 || !isCallerGone(this.#connection, request.replyTo, error))
      return;
    // With other sends, the missing destination may be one of theirs.
    if (this.#sends > 1 && !messageOf(error).includes(request.replyTo)) return;
    this.#connection.counters.repliesDropped++;
    void request.deadLetter('Its reply could not be sent, since its caller has gone');
  }

  /** A lost link or a full broker is no fault of the messages, so it uses up none of their redeliveries. */
  #giveBack(cause: unknown): void {
    if (this.#isLinkAlive && !this.#isBrokerAtFault) for (const delivery of this.#deliveries) delivery.fail(cause);
    else for (const delivery of this.#deliveries.toReversed()) delivery.putBack();
  }
}

function rolledBack(cause: unknown): SteadywireError {
  return cause instanceof RolledBackError ? cause : new RolledBackError(cause);
}

function outcomeUnknown(cause: SteadywireError): SteadywireError {
  return new SteadywireError('TRANSACTION_UNKNOWN', `The outcome of the commit is unknown: ${cause.message}`, {
    cause,
  });
}
