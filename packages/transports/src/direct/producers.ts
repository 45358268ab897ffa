import type { SteadywireError } from '@steadywire/errors';
import {
  type Destination,
  isMultiTarget,
  isTemporary,
  type LocalTransactionId,
  type Message,
  type ProducerId,
  ProducerInfo,
  RemoveInfo,
  SessionInfo,
} from '@steadywire/openwire';
import type { Identity } from '../identity.ts';
import type { OnResponse } from '../transport.ts';
import type { BrokerConnection } from './broker-connection.ts';

/** A producer is closed once it has been idle for one to two of these, so that the broker may sweep its destination. */
const SWEEP_INTERVAL = 5000;
/** Beyond this many, idle producers are closed early. */
const MAX_PRODUCERS = 256;

/** A broker answers sends to these itself. A producer that named one would create a destination of that name. */
const MANAGEMENT_NAME = /^(ActiveMQ\.(Statistics|Scheduler\.Management)|activemq\.management$)/;

/** One producer that the broker knows on this connection. */
export interface OpenProducer {
  id: ProducerId;
  lastSequence: number | bigint;
  isIdle: boolean;
  /** How many open transactions have sent through it. */
  holds: number;
}

/** How to write one message. */
export interface WriteOptions {
  readonly transactionId?: LocalTransactionId | undefined;
  /** The producer whose highest stored sequence the broker should check the message against. */
  readonly checkAgainst?: ProducerId | undefined;
  /** Gets the producer, which is kept open until it is released. */
  readonly held?: Set<OpenProducer> | undefined;
  /** Without it, no response is asked for. */
  readonly onResponse?: OnResponse | undefined;
}

/**
 * The producers of one login, through which every message is written.
 *
 * ActiveMQ drops a persistent message, and confirms it, if its sequence is not above the highest that it knows for the
 * producer that *carries* it. It stores that number under the producer in the message's *id*. So messages are carried
 * by producers that appear in no id, and only a resend with `checkAgainst` meets the check.
 */
export class Producers {
  readonly #connection: BrokerConnection;
  readonly #isGroupCommit: boolean;
  readonly #identity: Identity;
  /** By destination, or by number for those named by `checkAgainst`. */
  readonly #open = new Map<Destination | ProducerId['value'], OpenProducer>();
  #sweepAt = MAX_PRODUCERS;

  constructor(connection: BrokerConnection, isGroupCommit: boolean, identity: Identity = connection.identity) {
    this.#identity = identity;
    this.#isGroupCommit = isGroupCommit;
    this.#connection = connection;
    connection.write(SessionInfo.create({ sessionId: identity.sessionId }));
    const sweeper = setInterval(() => this.#sweep(), SWEEP_INTERVAL).unref();
    connection.once('closed', () => clearInterval(sweeper));
  }

  /** The producers of a further login on the same connection, which must have logged in as returning. */
  under(identity: Identity): Producers {
    return new Producers(this.#connection, this.#isGroupCommit, identity);
  }

  /** Returns the error of a message that cannot be encoded. */
  write(
    message: Message,
    { transactionId, checkAgainst, held, onResponse }: WriteOptions,
  ): SteadywireError | undefined {
    const producer = this.#producerFor(message, checkAgainst);
    if (held && !held.has(producer)) {
      held.add(producer);
      producer.holds++;
    }
    message.producerId = producer.id;
    message.transactionId = transactionId ?? null;
    message.responseRequired = onResponse !== undefined;
    message.receivedByBridge = this.#isGroupCommit && mayBeStoredInQueue(message);
    return this.#connection.write(message, onResponse);
  }

  release(held: Set<OpenProducer>): void {
    for (const producer of held) producer.holds--;
    held.clear();
  }

  get #isReturning(): boolean {
    return this.#connection.isReconnect || this.#identity !== this.#connection.identity;
  }

  #producerFor({ destination, messageId }: Message, checkAgainst: ProducerId | undefined): OpenProducer {
    const key = checkAgainst?.value ?? destination;
    let producer = this.#open.get(key);
    if (!producer) {
      if (this.#open.size >= this.#sweepAt) this.#sweep();
      producer = { id: this.#register(destination, checkAgainst), lastSequence: 0, isIdle: false, holds: 0 };
      this.#open.set(key, producer);
    } else if (this.#isReturning && messageId.producerSequenceId <= producer.lastSequence) {
      // The check also counts all that the producer has carried on this connection, even what was rolled back.
      this.#connection.write(RemoveInfo.create({ objectId: producer.id }));
      producer.id = this.#register(destination, checkAgainst);
    }
    producer.lastSequence = messageId.producerSequenceId;
    producer.isIdle = false;
    return producer;
  }

  /**
   * With a window, a message in a transaction that met full memory would be dropped in silence, so there is none.
   * Naming the destination keeps `gcInactiveDestinations` from sweeping it between a send and its storing.
   */
  #register(destination: Destination, producerId: ProducerId = this.#identity.newProducerId()): ProducerId {
    if (!isTemporary(destination) && !MANAGEMENT_NAME.test(destination.name))
      this.#connection.write(ProducerInfo.create({ responseRequired: true, producerId, destination }));
    // The broker ignores this unless it has refused the named one. Each send then gets a verdict of its own.
    this.#connection.write(ProducerInfo.create({ producerId }));
    return producerId;
  }

  #sweep(): void {
    for (const [key, producer] of this.#open) {
      if (producer.isIdle && producer.holds === 0) {
        this.#open.delete(key);
        this.#connection.write(RemoveInfo.create({ objectId: producer.id }));
      }
      producer.isIdle = true;
    }
    this.#sweepAt = this.#open.size + MAX_PRODUCERS / 2;
  }
}

/**
 * When a queue's memory fills, ActiveMQ goes back in its store to the last message with `receivedByBridge`, a flag that
 * KahaDB sets on plain sends. It then deletes or dead-letters the transactions' messages since, as duplicates. Group
 * commit mixes the two, so it flags all. No other client does: on a store that flags none, that would start the fault.
 */
function mayBeStoredInQueue({ persistent, destination }: Message): boolean {
  return persistent && (destination.kind === 'queue' || isMultiTarget(destination));
}
