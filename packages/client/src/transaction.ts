import { messageOf, SteadywireError } from '@steadywire/errors';
import { LocalTransactionId, sizeOf, TransactionInfo, TransactionOperation } from '@steadywire/openwire';
import { deferred } from '@steadywire/transports';
import { checkOptions, invalidArgument } from './checks.ts';
import type { Connection } from './connection.ts';
import type { TransactedDelivery } from './consuming/delivery.ts';
import { Message, openDeliveryOf } from './consuming/message.ts';
import { parseDestination, type Target } from './destination.ts';
import { channels, traceSend } from './diagnostics.ts';
import type { Body } from './producing/body.ts';
import type { Producer } from './producing/producer.ts';
import { MESSAGE_RULES, type MessageOptions, type SendResult } from './producing/send-options.ts';
import { addressReply } from './reply.ts';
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

/** After this many bytes without an answer, a send waits for one, so that a slow broker pushes back. */
const UNANSWERED_BYTES = 1024 * 1024;

const ROLLED_BACK = 'The transaction was rolled back';

/** One local transaction. It belongs to one link, and is never carried over to another or repeated. */
export class LocalTransaction implements Transaction {
  readonly #connection: Connection;
  readonly #producer: Producer;
  readonly #id: LocalTransactionId;
  readonly #linkNumber: number;
  readonly #deliveries: TransactedDelivery[] = [];
  readonly #steps = new Set<Promise<unknown>>();
  #sends = 0;
  #unansweredBytes = 0;
  #failure: unknown;
  #isOver = false;

  constructor(connection: Connection, producer: Producer) {
    this.#connection = connection;
    this.#producer = producer;
    this.#id = LocalTransactionId.create({ value: connection.nextNumber(), connectionId: connection.id });
    this.#linkNumber = connection.linkNumber;
  }

  /** Commits if `work` returns, and rolls back if it throws or the wait's limit is reached first. */
  async run<T>(work: (transaction: Transaction) => T | Promise<T>, timeLeft: () => WaitOptions): Promise<T> {
    this.#connection.send(this.#command(TransactionOperation.begin));
    let result: T;
    try {
      result = await within(timeLeft(), this.#perform(work));
      this.#assertAlive();
    } catch (error) {
      this.#isOver = true;
      if (this.#isLinkAlive) this.#connection.send(this.#command(TransactionOperation.rollback));
      this.#giveBack(error);
      throw error;
    }
    this.#isOver = true;
    await within(timeLeft(), this.#commit()).catch((cause: SteadywireError) => {
      throw cause.code === 'TRANSACTION_ROLLED_BACK' ? rolledBack(cause) : outcomeUnknown(cause);
    });
    return result;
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
      return this.send(destination, body, headers);
    });
  }

  ack(message: Message): Promise<void> {
    const delivery = message instanceof Message ? openDeliveryOf(message, this.#connection) : undefined;
    const isCutOff = delivery && !this.#isOver && (delivery.isStale || !this.#isLinkAlive);
    if (isCutOff) delivery.putBack();
    return this.#step(() => {
      if (!delivery) {
        throw invalidArgument('tx.ack takes a message that this client received and has not yet acknowledged');
      }
      if (isCutOff) {
        throw rolledBack(
          new SteadywireError(
            'CONNECTION_LOST',
            'the link or the consumer that delivered the message is gone, so another consumer may have it',
          ),
        );
      }
      this.#deliveries.push(delivery);
      delivery.enlist(this.#id);
    });
  }

  get #isLinkAlive(): boolean {
    return this.#connection.linkNumber === this.#linkNumber && !this.#connection.endCause;
  }

  #send({ destination }: Target, body: Body, options: MessageOptions): SendResult | Promise<SendResult> {
    const message = this.#producer.compose(destination, body, options);
    const result = { id: this.#producer.idOf(message) };
    message.transactionId = this.#id;
    this.#sends++;
    this.#unansweredBytes += sizeOf(message);
    // Unanswered sends share the commit's disk sync, but one that meets a full queue blocks the whole link.
    // That is back-pressure for a producer, and a deadlock for the consumer that would have made room.
    if (this.#connection.recipients.size > 0 || this.#unansweredBytes >= UNANSWERED_BYTES) {
      this.#unansweredBytes = 0;
      return this.#connection.request(message).then(() => result);
    }
    message.responseRequired = false;
    this.#connection.sendUnanswered(message);
    return result;
  }

  async #perform<T>(work: (transaction: Transaction) => T | Promise<T>): Promise<T> {
    const result = await work(this);
    // The broker would commit the others even if it had refused one of these.
    await Promise.allSettled(this.#steps);
    return result;
  }

  /** Any step that fails dooms the transaction, whether or not the caller awaits it. */
  #step<T>(action: () => T | Promise<T>): Promise<T> {
    if (this.#isOver) return Promise.reject(invalidArgument('The transaction is over'));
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
    const forget = (): boolean => this.#steps.delete(step);
    this.#steps.add(step);
    step.then(forget, forget);
    return step;
  }

  #assertAlive(): void {
    if (this.#failure) throw rolledBack(this.#failure);
    if (!this.#isLinkAlive)
      throw rolledBack(this.#connection.endCause ?? new SteadywireError('CONNECTION_LOST', 'its link was lost'));
  }

  async #commit(): Promise<void> {
    try {
      await this.#connection.request(this.#command(TransactionOperation.commit));
    } catch (error) {
      this.#giveBack(error);
      throw error;
    }
    this.#connection.counters.sent += this.#sends;
    for (const delivery of this.#deliveries) delivery.commit();
  }

  /** A lost link is no fault of the messages, so it uses up none of their redeliveries. */
  #giveBack(cause: unknown): void {
    if (this.#isLinkAlive) {
      for (const delivery of this.#deliveries) delivery.fail(cause);
    } else {
      for (const delivery of this.#deliveries.toReversed()) delivery.putBack();
    }
  }

  #command(type: number): TransactionInfo {
    return TransactionInfo.create({ connectionId: this.#connection.id, transactionId: this.#id, type });
  }
}

function rolledBack(cause: unknown): SteadywireError {
  if (cause instanceof SteadywireError && cause.message.startsWith(ROLLED_BACK)) return cause;
  return new SteadywireError('TRANSACTION_ROLLED_BACK', `${ROLLED_BACK}: ${messageOf(cause)}`, { cause });
}

function outcomeUnknown(cause: SteadywireError): SteadywireError {
  return new SteadywireError('TRANSACTION_UNKNOWN', `The outcome of the commit is unknown: ${cause.message}`, {
    cause,
  });
}
