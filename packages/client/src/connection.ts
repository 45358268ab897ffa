import { SteadywireError } from '@steadywire/errors';
import type { Command, ConnectionId, ConsumerControl, MessageDispatch } from '@steadywire/openwire';
import {
  type Deferred,
  deferred,
  type Identity,
  type OnResponse,
  type Transport,
  toBrokerError,
} from '@steadywire/transports';
import type { ClientOptions } from '@steadywire/uri';
import { EventEmitter } from 'eventemitter3';
import type { Reporter } from './reporter.ts';

/** Where a client stands. It is `interrupted` from the loss of a connection until its consumers are back on another. */
export type ClientState = 'connecting' | 'connected' | 'interrupted' | 'closing' | 'closed';

/** Totals since the client was made. */
export interface Counters {
  /** The application's sends that a broker confirmed. */
  sent: number;
  /** The application's sends outside transactions that were rejected. */
  failed: number;
  /** Messages handed to the application, redeliveries included. */
  received: number;
  /** Messages acknowledged, directly or by a commit. */
  acknowledged: number;
  /** Messages that ran out of redeliveries, or were given up with `deadLetter`. */
  deadLettered: number;
  /** Messages that expired while they waited in this client, and were not delivered. */
  expired: number;
  /** Handled messages that came again after a lost connection, and were not delivered. */
  suppressed: number;
  /** Calls of `retry` that were followed by another try. */
  retried: number;
  /** Handlers that ran into their `handlerTimeout`. */
  handlerTimeouts: number;
  /** Times that a circuit breaker opened. */
  circuitOpened: number;
  /** Times that a broker closed a consumer, which then subscribed again. */
  resubscribed: number;
  /** Replies that were dropped, since their caller had gone. */
  repliesDropped: number;
  /** Outages. */
  interruptions: number;
}

export interface Recipient {
  onCommand(command: MessageDispatch | ConsumerControl): void;
  /** Whether an error that the broker reported was this recipient's to deal with. */
  recoverFrom(error: string): boolean;
}

interface ConnectionEvents {
  /** Deliveries, pulls and open transactions are void. */
  reset: [];
  ended: [cause: SteadywireError];
}

/** What the parts of a client share: the transport, ids, and the routing of what the broker sends. */
export class Connection extends EventEmitter<ConnectionEvents> {
  readonly transport: Transport;
  readonly identity: Identity;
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
    retried: 0,
    handlerTimeouts: 0,
    circuitOpened: 0,
    resubscribed: 0,
    repliesDropped: 0,
    interruptions: 0,
  };
  /** By the number in their consumer id. */
  readonly recipients = new Map<number | bigint, Recipient>();
  /** When the last outage ended, by `performance.now()`. */
  resumedAt = Number.NEGATIVE_INFINITY;
  #linked: Deferred<void> = deferred();
  #endCause: SteadywireError | undefined;
  #linkNumber = 0;

  constructor(transport: Transport, identity: Identity, options: ClientOptions, reporter: Reporter) {
    super();
    this.transport = transport;
    this.identity = identity;
    this.options = options;
    this.reporter = reporter;
    this.id = identity.connectionId;
    this.clientId = identity.clientId;
    transport
      .on('command', (command) => this.#onCommand(command))
      .on('reset', () => {
        this.#linkNumber++;
        this.emit('reset');
      })
      .on('interrupted', (event) => {
        this.#linked = deferred();
        this.counters.interruptions++;
        reporter.report('interrupted', event);
      })
      .on('resumed', (event) => {
        this.resumedAt = performance.now();
        this.#linked.resolve();
        reporter.report('resumed', event);
      })
      .on('retrying', (retry) => reporter.report('retrying', retry))
      .on('warning', (warning) => reporter.report('warning', warning));
    // A failure is dealt with where the transport's end is.
    transport.connect().then(this.#linked.resolve, () => {});
  }

  get state(): ClientState {
    return this.transport.state as ClientState;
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

  /** Without `onResponse`, a failure is reported as an error of the client. */
  send(command: Command, onResponse: OnResponse = this.#reportFailure): void {
    this.transport.send(command, onResponse);
  }

  /** Sends a command and waits for its response. */
  request(command: Command): Promise<void> {
    command.responseRequired = true;
    return new Promise((resolve, reject) => {
      this.transport.send(command, (error) => (error ? reject(this.#endCause ?? error) : resolve()));
    });
  }

  /** Drops the link, and settles everything that waits on it. */
  end(cause: SteadywireError): void {
    if (this.#endCause) return;
    this.#endCause = cause;
    this.#linked.reject(cause);
    this.transport.destroy(cause);
    this.emit('ended', cause);
  }

  readonly #reportFailure: OnResponse = (error) => {
    if (error && !this.#endCause && error.code !== 'CONNECTION_LOST') this.reporter.report('error', error);
  };

  #onCommand(command: Command): void {
    if (command.kind === 'MessageDispatch' || command.kind === 'ConsumerControl') {
      this.recipients.get(command.consumerId.value)?.onCommand(command);
    } else if (command.kind === 'ConnectionError') {
      const text = command.exception?.message ?? '';
      if ([...this.recipients.values()].some((recipient) => recipient.recoverFrom(text))) return;
      const cause = toBrokerError(command.exception);
      this.reporter.report(
        'error',
        new SteadywireError(cause.code, `The broker reported: ${cause.message}`, { cause }),
      );
    }
  }
}
