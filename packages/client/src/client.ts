import type { StandardSchemaV1 } from '@standard-schema/spec';
import { SteadywireError } from '@steadywire/errors';
import { RemoveSubscriptionInfo } from '@steadywire/openwire';
import { type OpenEmbedded, type TransportStatus, whyNoTransactions } from '@steadywire/transports';
import { parseUri } from '@steadywire/uri';
import { EventEmitter } from 'eventemitter3';
import { Browse, type BrowseOptions, type BrowseStream, checkBrowseOptions } from './browse.ts';
import { checkOptions, invalidArgument } from './checks.ts';
import { type CloseOptions, closeTimeout } from './closing.ts';
import { type ConnectOptions, checkConnectOptions, DEFAULT_BACKLOG } from './connect-options.ts';
import type { ClientState, Connection, Counters } from './connection.ts';
import {
  type BatchOptions,
  type ConsumeOptions,
  checkBatchOptions,
  checkConsumeOptions,
  checkReceiveOptions,
  type ReceiveOptions,
} from './consuming/consume-options.ts';
import type {
  BatchHandler,
  Consumer,
  MessageHandler,
  TransactedBatchHandler,
  TransactedHandler,
} from './consuming/consumer.ts';
import type { ConsumerStatus } from './consuming/consumer-status.ts';
import type { Message } from './consuming/message.ts';
import { MessageIterator, type MessageStream } from './consuming/message-stream.ts';
import { assertHandler, startConsumer, type Work } from './consuming/start-consumer.ts';
import { Subscriptions } from './consuming/subscriptions.ts';
import { parseDestination, type Target } from './destination.ts';
import { channels, traced } from './diagnostics.ts';
import type { ClientEvents } from './events.ts';
import { Lifecycle } from './lifecycle.ts';
import { explainEnd, openConnection } from './open-connection.ts';
import type { Body } from './producing/body.ts';
import { BodyPool } from './producing/body-pool.ts';
import { Outbox, type SendExtras } from './producing/outbox.ts';
import { Producer } from './producing/producer.ts';
import { BulkSend, type SendAllResult } from './producing/send-all.ts';
import { SEND_RULES, type SendOptions, type SendResult } from './producing/send-options.ts';
import { sendReply } from './reply.ts';
import { Reporter } from './reporter.ts';
import { REQUEST_RULES, Requester, type RequestOptions } from './requester.ts';
import { checkWaitOptions } from './schemas.ts';
import type { StatsContext } from './stats/context.ts';
import { stats } from './stats/lazy.ts';
import type { DestinationStats, StatsOptions } from './stats/types.ts';
import { createTemporary, type TemporaryDestination } from './temporary.ts';
import { type Transaction, TransactionRunner } from './transaction.ts';
import { TypedDestination } from './typed-destination.ts';
import { aborted, countDown, WAIT_RULES, type WaitOptions, within } from './wait.ts';

/** A health check's answer. */
export interface ClientStatus extends TransportStatus {
  /** Where the client stands. */
  readonly state: ClientState;
  /** How many sends have not settled. */
  readonly unconfirmed: number;
  /** Their bytes, each counting 1 KiB more than its body and properties. */
  readonly unconfirmedBytes: number;
  /** Each `consume`, `consumeBatch` and `messages` that has not been closed. */
  readonly consumers: readonly ConsumerStatus[];
  /** Totals since the client was made. */
  readonly counters: Readonly<Counters>;
}

const NO_OPTIONS = {};

/** A connection to ActiveMQ that rides out the loss of its broker. Get one from `connect` or `createClient`. */
export class Client extends EventEmitter<ClientEvents> implements AsyncDisposable {
  readonly #connection: Connection;
  readonly #outbox: Outbox;
  readonly #subscriptions: Subscriptions;
  readonly #requester: Requester;
  readonly #lifecycle: Lifecycle;
  readonly #statsContext: StatsContext;
  readonly #hasClientId: boolean;
  readonly #noTransactions: SteadywireError | undefined;
  readonly #transactionProducer: Producer;

  constructor(uri: string, options: ConnectOptions = {}, openEmbedded?: OpenEmbedded) {
    super();
    checkConnectOptions(options);
    const tree = parseUri(uri, { customSchemes: Object.keys(options.plugins ?? {}) });
    const connection = openConnection(tree, options, new Reporter(this, options.logger), openEmbedded);
    const {
      maxPendingMessages = DEFAULT_BACKLOG.maxPendingMessages,
      maxPendingBytes = DEFAULT_BACKLOG.maxPendingBytes,
    } = options;
    this.#connection = connection;
    this.#hasClientId = (options.clientId ?? connection.options['jms.clientID']) !== undefined;
    this.#noTransactions = whyNoTransactions(tree);
    this.#transactionProducer = new Producer(connection);
    // A plug-in's layer sees messages, and may keep their bodies.
    const bodyPool = options.plugins ? undefined : new BodyPool();
    this.#outbox = new Outbox(connection, { maxPendingMessages, maxPendingBytes }, bodyPool);
    this.#subscriptions = new Subscriptions(connection, tree.options, {
      send: (destination, body, sendOptions) => this.#send(destination, body, sendOptions, { isInternal: true }),
      reply: (request, body, replyOptions) => sendReply(connection, this.#outbox, request, body, replyOptions),
    });
    this.#requester = new Requester(connection, this.#outbox, this.#subscriptions);
    this.#statsContext = { connection, queue: this.#outbox.queue, tree, options, openEmbedded };
    this.#lifecycle = new Lifecycle(connection, this.#outbox, this.#subscriptions);
    connection.transport.on('closed', (cause) => this.#lifecycle.end(explainEnd(tree, cause)));
  }

  /** The client's state, its broker and its unconfirmed sends, at once. */
  get status(): ClientStatus {
    const { state, transport, counters } = this.#connection;
    return {
      state: this.#lifecycle.isClosing ? 'closing' : state,
      ...transport.status,
      unconfirmed: this.#outbox.queue.count,
      unconfirmedBytes: this.#outbox.queue.bytes,
      consumers: this.#subscriptions.status,
      counters: { ...counters },
    };
  }

  /** Resolves as soon as there is a connection to a broker, and rejects if the client ends first. */
  async ready(options: WaitOptions = NO_OPTIONS): Promise<void> {
    checkWaitOptions(options);
    await this.#lifecycle.ready(options);
  }

  /**
   * Sends a message, and resolves when a broker has confirmed it. It waits out an outage, and is resent if need be.
   * A rejection is a `SendError`, whose `outcome` says what is known.
   */
  send(destination: string, body: Body, options: SendOptions = NO_OPTIONS): Promise<SendResult> {
    return this.#send(destination, body, options);
  }

  /**
   * Sends each item of an iterable or a stream, in order, reading no faster than the broker confirms. The options,
   * `timeout` included, apply to each message. At the first failure it stops, and rejects with a `SendAllError`.
   */
  async sendAll(
    destination: string,
    bodies: Iterable<Body> | AsyncIterable<Body>,
    options: SendOptions = NO_OPTIONS,
  ): Promise<SendAllResult> {
    checkOptions(options, SEND_RULES);
    this.#connection.assertOpen();
    const bulk = new BulkSend(this.#outbox, parseDestination(destination), options);
    return this.#lifecycle.track(bulk.run(bodies), (cause) => bulk.stop(cause));
  }

  /**
   * Runs a handler for each message, and resolves once the broker has accepted the consumer. A handler that returns
   * acknowledges its message; one that throws has it redelivered, and in the end dead-lettered.
   */
  consume(
    destination: string,
    handler: TransactedHandler,
    options: ConsumeOptions & { ack: 'transacted' },
  ): Promise<Consumer>;
  consume(destination: string, handler: MessageHandler, options?: ConsumeOptions): Promise<Consumer>;
  async consume(
    destination: string,
    handler: TransactedHandler,
    options: ConsumeOptions = NO_OPTIONS,
  ): Promise<Consumer> {
    assertHandler('consume', handler);
    checkConsumeOptions(options);
    return this.#startConsumer(destination, { each: handler }, options);
  }

  /**
   * Runs a handler for each batch of up to `size` messages. A batch whose handler throws is delivered again in halves,
   * so that only a message that fails alone uses up its redeliveries.
   */
  consumeBatch(
    destination: string,
    handler: TransactedBatchHandler,
    options: BatchOptions & { ack: 'transacted' },
  ): Promise<Consumer>;
  consumeBatch(destination: string, handler: BatchHandler, options?: BatchOptions): Promise<Consumer>;
  async consumeBatch(
    destination: string,
    handler: TransactedBatchHandler,
    options: BatchOptions = NO_OPTIONS,
  ): Promise<Consumer> {
    assertHandler('consumeBatch', handler);
    checkBatchOptions(options);
    return this.#startConsumer(destination, { batch: handler }, options);
  }

  /** A queue whose bodies are JSON of one Standard Schema, checked and typed when sent and when received. */
  queue<Input, Output>(name: string, schema: StandardSchemaV1<Input, Output>): TypedDestination<Input, Output> {
    return new TypedDestination(this, 'queue', name, schema);
  }

  /** A topic whose bodies are JSON of one Standard Schema, checked and typed when sent and when received. */
  topic<Input, Output>(name: string, schema: StandardSchemaV1<Input, Output>): TypedDestination<Input, Output> {
    return new TypedDestination(this, 'topic', name, schema);
  }

  /** The next message, or undefined once `timeout` is up. Follow with `message.ack()` or `message.nack()`. */
  async receive(destination: string, options: ReceiveOptions = NO_OPTIONS): Promise<Message | undefined> {
    checkReceiveOptions(options);
    const target = this.#consumable(destination, options);
    const receive = (): Promise<Message | undefined> => this.#subscriptions.receive(target, options);
    return traced(channels.receive, this.#connection, { destination: target.key }, receive);
  }

  /** Messages for `for await`, each to be acknowledged. The loop ends when `timeout` passes without one, or on `close`. */
  messages(destination: string, options: ReceiveOptions = NO_OPTIONS): MessageStream {
    checkReceiveOptions(options);
    return new MessageIterator(this.#subscriptions.open(this.#consumable(destination, options), options), options);
  }

  /**
   * The messages that are in a queue, for `for await`. They stay there. A selector is applied by this client. A browse
   * that the broker cuts short throws at its end, or where that cannot be known, sets `mayBeIncomplete`.
   */
  browse(destination: string, options: BrowseOptions = NO_OPTIONS): BrowseStream {
    checkBrowseOptions(options);
    const wait = { timeout: options.timeout, signal: options.signal };
    return new Browse(this.#statsContext, this.#consumable(destination, wait), options, (target) => {
      this.#consumable(destination, wait);
      return new MessageIterator(this.#subscriptions.open(target, wait, 'browser'), wait);
    });
  }

  /** The figures of the destinations that match a pattern, or of all queues and topics. It creates and takes nothing. */
  async stats(pattern?: string, options: StatsOptions = NO_OPTIONS): Promise<DestinationStats[]> {
    this.#connection.assertOpen();
    return stats(this.#statsContext, pattern, options);
  }

  /** Removes a durable subscription and its messages. Close its consumer first. */
  async unsubscribe(durable: string, options: WaitOptions = NO_OPTIONS): Promise<void> {
    checkWaitOptions(options);
    if (typeof durable !== 'string' || durable === '')
      throw invalidArgument('unsubscribe takes the name of a subscription');
    this.#assertClientId();
    const { id: connectionId, clientId } = this.#connection;
    const removal = RemoveSubscriptionInfo.create({ connectionId, clientId, subscriptionName: durable });
    await within(
      options,
      this.#subscriptions.release((info) => info.subscriptionName === durable),
    );
    await within(options, this.#connection.request(removal)).finally(() => this.#connection.transport.cancel(removal));
  }

  /** Sends a message and resolves with its reply. The other side answers with `message.reply`, or as JMS services do. */
  async request(destination: string, body: Body, options: RequestOptions = NO_OPTIONS): Promise<Message> {
    checkOptions(options, REQUEST_RULES);
    this.#connection.assertOpen();
    return this.#requester.request(parseDestination(destination), body, options);
  }

  /** Creates a queue or a topic that lives as long as this client. */
  async createTemporary(
    kind: 'queue' | 'topic' = 'queue',
    options: WaitOptions = NO_OPTIONS,
  ): Promise<TemporaryDestination> {
    checkWaitOptions(options);
    if (kind !== 'queue' && kind !== 'topic') throw invalidArgument("createTemporary takes 'queue' or 'topic'");
    const { temporary, created } = createTemporary(this.#subscriptions, kind);
    await within(options, created).catch((error) => {
      // It would otherwise be made once there is a link, with nobody to delete it.
      temporary.delete().catch(() => {});
      throw error;
    });
    return temporary;
  }

  /**
   * Runs `work` in a transaction, which commits if it returns and rolls back if it throws. If the connection is lost,
   * it rejects with `TRANSACTION_ROLLED_BACK`, or with `TRANSACTION_UNKNOWN` during the commit. `work` never runs twice.
   */
  async transaction<T>(
    work: (transaction: Transaction) => T | Promise<T>,
    options: WaitOptions = NO_OPTIONS,
  ): Promise<T> {
    checkOptions(options, WAIT_RULES);
    if (this.#noTransactions) throw this.#noTransactions;
    if (options.signal?.aborted) throw aborted(options.signal);
    const timeLeft = countDown(options);
    if (this.#connection.state !== 'connected') await within(timeLeft(), this.#connection.linked);
    const transaction = new TransactionRunner(this.#connection, this.#transactionProducer);
    const run = (): Promise<T> => transaction.run(work, timeLeft);
    return this.#lifecycle.track(traced(channels.transaction, this.#connection, {}, run));
  }

  /**
   * Lets running handlers, transactions and unconfirmed sends finish, then disconnects. Whatever is unfinished when the
   * time is up, or when there is no connection, rejects with `CLOSED`. Safe to repeat. Called from a handler, it
   * resolves at once, and the client closes when that has returned.
   */
  async close(options: CloseOptions = NO_OPTIONS): Promise<void> {
    const closing = this.#lifecycle.close(closeTimeout(this.#connection, options));
    if (!this.#subscriptions.isCalledByHandler) await closing;
  }

  /** Closes at the end of an `await using` block. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  /** What `JSON.stringify` shows. */
  toJSON(): ClientStatus {
    return this.status;
  }

  /** What `console.log` shows. */
  [Symbol.for('nodejs.util.inspect.custom')](): object {
    return this.status;
  }

  #send(destination: string, body: Body, options: SendOptions, extras?: SendExtras): Promise<SendResult> {
    return new Promise((resolve, reject) => {
      try {
        checkOptions(options, SEND_RULES);
        this.#outbox.add(parseDestination(destination), body, options, { resolve, reject }, extras);
      } catch (error) {
        reject(this.#outbox.refuse(error, extras));
      }
    });
  }

  #startConsumer(destination: string, work: Work, options: BatchOptions): Promise<Consumer> {
    if (options.ack === 'transacted' && this.#noTransactions) throw this.#noTransactions;
    const target = this.#consumable(destination, options);
    return startConsumer(this.#subscriptions, (run) => this.transaction(run), target, work, options);
  }

  #consumable(destination: string, { durable }: ReceiveOptions): Target {
    this.#connection.assertOpen();
    if (this.#lifecycle.isClosing) throw new SteadywireError('CLOSED', 'The client is closing');
    if (durable !== undefined) this.#assertClientId();
    return parseDestination(destination);
  }

  #assertClientId(): void {
    if (!this.#hasClientId)
      throw invalidArgument('A durable subscription needs a fixed clientId: pass one to connect, or set jms.clientID');
  }
}

/** Makes a client at once, and connects in the background. Its calls wait for that; its `status` and events do not. */
export function createClient(uri: string, options: ConnectOptions = {}, openEmbedded?: OpenEmbedded): Client {
  return new Client(uri, options, openEmbedded);
}

/** Connects to the brokers that a connection string names, and resolves once one has accepted the login. */
export async function connect(uri: string, options: ConnectOptions = {}, openEmbedded?: OpenEmbedded): Promise<Client> {
  const client = createClient(uri, options, openEmbedded);
  await client.ready();
  return client;
}
