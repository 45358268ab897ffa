import type { SteadywireError } from '@steadywire/errors';
import type { Command } from '@steadywire/openwire';
import { NO_CONNECTION } from '../broker-errors.ts';
import type { Identity } from '../identity.ts';
import type { Tracer } from '../link/link.ts';
import type { Endpoint } from '../link/socket.ts';
import type { SendQueue } from '../sending/send-queue.ts';
import type { BrokerTransaction, OnResponse, Transport, TransportStatus } from '../transport.ts';
import { ArtemisDialect } from './artemis-dialect.ts';
import { BrokerConnection } from './broker-connection.ts';
import type { BrokerKind } from './broker-kind.ts';
import { ClassicDialect } from './classic-dialect.ts';
import type { Dialect } from './dialect.ts';
import { Producers } from './producers.ts';
import { Sender, type SenderParts } from './sender.ts';

export interface DirectOptions {
  readonly groupCommit: boolean;
  /** The most bytes of sends that may await a response. */
  readonly maxCacheSize: number;
  readonly trace?: Tracer | undefined;
}

const DIALECTS: Record<BrokerKind['name'], (connection: BrokerConnection, groupCommit: boolean) => Dialect> = {
  classic: (connection, groupCommit) => new ClassicDialect(connection, new Producers(connection, groupCommit)),
  artemis: (connection) => new ArtemisDialect(connection),
};

/** The bottom of every stack: one connection to one broker, which ends when that is lost. */
export class DirectTransport extends BrokerConnection implements Transport {
  readonly #options: DirectOptions;
  /** What was asked before the login, in order. */
  readonly #early = new Map<Command, OnResponse | undefined>();
  readonly #cancelled = new WeakSet<Command>();
  /** Present from the login on. */
  #parts: SenderParts | undefined;
  #queue: SendQueue | undefined;
  #sender: Sender | undefined;

  constructor(endpoint: Endpoint, identity: Identity, options: DirectOptions) {
    super(endpoint, identity, options.trace);
    this.#options = options;
  }

  get status(): TransportStatus {
    return this.#parts && this.state !== 'closed' ? { uri: this.endpoint.uri, broker: this.broker } : {};
  }

  takeFrom(queue: SendQueue): void {
    this.#queue = queue;
    const isOpen = this.state === 'connecting' || this.state === 'connected';
    if (this.#parts && isOpen) this.#sender = new Sender(queue, this.#parts);
  }

  send(command: Command, onResponse?: OnResponse): void {
    if (!this.#parts && !this.signal.aborted) {
      this.#early.set(command, onResponse);
      return;
    }
    const respond: OnResponse = (error) => {
      if (!this.signal.aborted) this.emit('response', command, error);
      if (!this.#cancelled.delete(command)) onResponse?.(error);
    };
    const dialect = this.signal.aborted ? undefined : this.#parts?.dialect;
    const unwritable = dialect?.translate ? dialect.translate(command, respond) : this.write(command, respond);
    if (unwritable) respond(unwritable);
  }

  cancel(command: Command): void {
    if (!this.#early.delete(command)) this.#cancelled.add(command);
  }

  begin(): BrokerTransaction {
    if (!this.#parts || this.signal.aborted) throw NO_CONNECTION;
    return this.#parts.dialect.begin();
  }

  protected override onLoggedIn(): void {
    const { groupCommit, maxCacheSize, trace } = this.#options;
    const dialect = DIALECTS[this.kind.name](this, groupCommit);
    const createConnection = (identity: Identity): BrokerConnection =>
      new BrokerConnection(this.endpoint, identity, trace);
    this.#parts = {
      connection: this,
      dialect,
      maxCacheSize,
      createConnection: groupCommit ? createConnection : undefined,
    };
    this.#sendEarly();
    if (this.#queue) this.takeFrom(this.#queue);
  }

  protected override accept(command: Command): boolean {
    return this.#parts?.dialect.accept?.(command) ?? true;
  }

  protected override async disconnect(): Promise<void> {
    await this.#sender?.finish();
    await super.disconnect();
  }

  protected override release(cause: SteadywireError): void {
    this.#sender?.stop(cause);
    super.release(cause);
    this.#sendEarly();
  }

  #sendEarly(): void {
    for (const [command, onResponse] of this.#early) {
      // First, since `onResponse` may end the transport, which comes back here.
      this.#early.delete(command);
      this.send(command, onResponse);
    }
  }
}
