import { SteadywireError } from '@steadywire/errors';
import {
  type Command,
  type ConnectionId,
  type ConsumerControl,
  ConsumerId,
  type Message,
  type MessageDispatch,
  ProducerId,
  ProducerInfo,
  SessionId,
  SessionInfo,
} from '@steadywire/openwire';
import { type Deferred, deferred, type Identity, type Transport, toBrokerError } from '@steadywire/transports';
import type { ClientOptions } from '@steadywire/uri';
import { EventEmitter } from 'eventemitter3';
import type { Reporter } from './reporter.ts';

const SESSION = 1;

/** Where a client stands. It is `interrupted` from the loss of a link until its consumers are back on another. */
export type ClientState = 'connecting' | 'connected' | 'interrupted' | 'closing' | 'closed';

/** Totals since the client was made. */
export interface Counters {
  /** Sends that a broker confirmed. */
  sent: number;
  /** Sends outside transactions that were rejected. */
  failed: number;
  /** Messages handed to the application, redeliveries included. */
  received: number;
  /** Messages acknowledged, directly or by a commit. */
  acknowledged: number;
  /** Messages that ran out of redeliveries. */
  deadLettered: number;
  /** Messages that expired while they waited in this client, and were not delivered. */
  expired: number;
  /** Handled messages that came again after a lost link, and were not handed over. */
  suppressed: number;
  /** Outages. */
  interruptions: number;
}

export interface Recipient {
  onCommand(command: MessageDispatch | ConsumerControl): void;
}

export type OnAnswer = (error: SteadywireError | undefined) => void;

interface ConnectionEvents {
  /** The answer to a send outside a transaction. */
  confirmation: [message: Message, error: SteadywireError | undefined];
  /** Deliveries, pulls and open transactions are void. */
  reset: [];
  ended: [cause: SteadywireError];
}

/** What the parts of a client share: the transport, ids, and the routing of what the broker sends. */
export class Connection extends EventEmitter<ConnectionEvents> {
  readonly transport: Transport;
  readonly options: ClientOptions;
  readonly reporter: Reporter;
  readonly id: ConnectionId;
  readonly clientId: string;
  readonly counters: Counters = {
    sent: 0,
    failed: 0,
    received: 0,
    acknowledged: 0,
    deadLettered: 0,
    expired: 0,
    suppressed: 0,
    interruptions: 0,
  };
  /** By the number in their consumer id. */
  readonly recipients = new Map<number | bigint, Recipient>();
  readonly #watchers = new Map<Command, OnAnswer>();
  #linked: Deferred<void> = deferred();
  #state: Exclude<ClientState, 'closing'> = 'connecting';
  #endCause: SteadywireError | undefined;
  #linkNumber = 0;
  #lastId = 0;

  constructor(transport: Transport, identity: Identity, options: ClientOptions, reporter: Reporter) {
    super();
    this.transport = transport;
    this.options = options;
    this.reporter = reporter;
    this.id = identity.connectionId;
    this.clientId = identity.clientId;
    transport
      .on('answer', (command, error) => this.#onAnswer(command, error))
      .on('command', (command) => this.#onCommand(command))
      .on('reset', () => {
        this.#linkNumber++;
        this.emit('reset');
      })
      .on('interrupted', (event) => {
        this.#state = 'interrupted';
        this.#linked = deferred();
        this.counters.interruptions++;
        reporter.report('interrupted', event);
      })
      .on('resumed', (event) => {
        this.#onLinked();
        reporter.report('resumed', event);
      })
      .on('retrying', (retry) => reporter.report('retrying', retry))
      .on('warning', (warning) => reporter.report('warning', warning));
    transport.send(
      SessionInfo.create({ sessionId: SessionId.create({ connectionId: this.id.value, value: SESSION }) }),
    );
    // A failure is dealt with where the transport's end is.
    transport.connect().then(
      () => this.#onLinked(),
      () => {},
    );
  }

  get state(): ClientState {
    return this.#state;
  }

  /** Why the connection ended, once it has. */
  get endCause(): SteadywireError | undefined {
    return this.#endCause;
  }

  /** Changes with each reset. */
  get linkNumber(): number {
    return this.#linkNumber;
  }

  /** Resolves as soon as there is a link, and rejects if there never will be. */
  get linked(): Promise<void> {
    return this.#endCause ? Promise.reject(this.#endCause) : this.#linked.promise;
  }

  assertOpen(): void {
    if (this.#endCause) throw this.#endCause;
  }

  nextNumber(): number {
    return ++this.#lastId;
  }

  newConsumerId(): ConsumerId {
    return ConsumerId.create({ connectionId: this.id.value, sessionId: SESSION, value: this.nextNumber() });
  }

  /** It names no destination, so the broker checks each send's rights singly and never refuses the producer itself. */
  openProducer(): ProducerId {
    const producerId = ProducerId.create({ connectionId: this.id.value, sessionId: SESSION, value: this.nextNumber() });
    this.send(ProducerInfo.create({ producerId }));
    return producerId;
  }

  send(command: Command): void {
    if (!this.#endCause) this.transport.send(command);
  }

  /** Sends a command that gets no answer, and throws if it cannot even be written. */
  sendUnanswered(command: Command): void {
    let failure: SteadywireError | undefined;
    this.watch(command, (error) => {
      failure = error;
    });
    this.unwatch(command);
    if (failure) throw failure;
  }

  /** Sends a command, and calls back with each of its answers until `unwatch`. */
  watch(command: Command, onAnswer: OnAnswer): void {
    this.#watchers.set(command, onAnswer);
    if (this.#endCause) onAnswer(this.#endCause);
    else this.transport.send(command);
  }

  unwatch(command: Command): void {
    this.#watchers.delete(command);
  }

  /** Stops waiting for a command's answer, and stops repeating it on new links. */
  withdraw(command: Command): void {
    this.unwatch(command);
    this.transport.withdraw(command);
  }

  /** Sends a command and waits for its answer. */
  request(command: Command): Promise<void> {
    command.responseRequired = true;
    return new Promise((resolve, reject) => {
      this.watch(command, (error) => {
        this.unwatch(command);
        if (error) reject(error);
        else resolve();
      });
    });
  }

  /** Drops the link, and settles everything that waits on it. */
  end(cause: SteadywireError): void {
    if (this.#endCause) return;
    this.#endCause = cause;
    this.#state = 'closed';
    this.transport.destroy(cause);
    this.#linked.reject(cause);
    this.emit('ended', cause);
    for (const onAnswer of [...this.#watchers.values()]) onAnswer(cause);
    this.#watchers.clear();
  }

  #onLinked(): void {
    if (this.#endCause) return;
    this.#state = 'connected';
    this.#linked.resolve();
  }

  #onAnswer(command: Command, error: SteadywireError | undefined): void {
    if (command.kind === 'Message' && command.transactionId === null) {
      this.emit('confirmation', command, error);
      return;
    }
    const onAnswer = this.#watchers.get(command);
    if (onAnswer) onAnswer(error);
    else if (error && error.code !== 'CONNECTION_LOST') this.reporter.report('error', error);
  }

  #onCommand(command: Command): void {
    if (command.kind === 'MessageDispatch' || command.kind === 'ConsumerControl') {
      this.recipients.get(command.consumerId.value)?.onCommand(command);
    } else if (command.kind === 'ConnectionError') {
      const cause = toBrokerError(command.exception);
      this.reporter.report(
        'error',
        new SteadywireError(cause.code, `The broker reported: ${cause.message}`, { cause }),
      );
    }
  }
}
