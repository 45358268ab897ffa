import type { Duplex } from 'node:stream';
import { messageOf, SendError, SteadywireError } from '@steadywire/errors';
import {
  type BrokerInfo,
  type Command,
  LastDelivered,
  RemoveInfo,
  ShutdownInfo,
  type Throwable,
  type WireFormat,
} from '@steadywire/openwire';
import { EventEmitter } from 'eventemitter3';
import { isBrokerFailing, toBrokerError } from '../broker-errors.ts';
import { atMost, type Deferred, deferred } from '../deferred.ts';
import type { Identity } from '../identity.ts';
import type { Transport, TransportEvents, TransportStatus } from '../transport.ts';
import { NO_HANDSHAKE_HINT } from './diagnose.ts';
import { Link, type LinkOptions, type Tracer } from './link.ts';

const BROKER_INFO_TIMEOUT = 500;

/** One broker, and how to open a byte stream to it. */
export interface Endpoint {
  /** For people to read: no options and no secrets. */
  readonly uri: string;
  /** The limit on opening, handshake and login together, in milliseconds. Zero means none. */
  readonly timeout: number;
  readonly isTraced: boolean;
  readonly link: Omit<LinkOptions, 'peerName'>;
  open(signal: AbortSignal): Promise<Duplex>;
}

/** One link to one broker: logs in, numbers commands and pairs them with their answers. */
export class DirectTransport extends EventEmitter<TransportEvents> implements Transport {
  readonly #endpoint: Endpoint;
  readonly #identity: Identity;
  readonly #trace: Tracer | undefined;
  readonly #ending = new AbortController();
  readonly #closed = deferred<SteadywireError>();
  readonly #unanswered = new Map<number, Command>();
  readonly #ownRequests = new Map<Command, Deferred<SteadywireError | undefined>>();
  readonly #neverWritten = new WeakSet<Command>();
  readonly #introduced = deferred();
  #dialling: Promise<void> | undefined;
  #link: Link | undefined;
  #brokerInfo: BrokerInfo | undefined;
  #isLoggedIn = false;
  #timeLeft: number;
  /** What has not happened yet, should the time run out now. */
  #overdue = 'not connected';
  #lastCommandId = 0;

  constructor(endpoint: Endpoint, identity: Identity, trace?: Tracer) {
    super();
    this.#endpoint = endpoint;
    this.#identity = identity;
    this.#trace = trace;
    this.#timeLeft = endpoint.timeout;
  }

  get closed(): Promise<SteadywireError> {
    return this.#closed.promise;
  }

  get format(): WireFormat | undefined {
    return this.#link?.format;
  }

  get status(): TransportStatus {
    if (!this.#isLoggedIn) return {};
    const broker = {
      id: this.#brokerInfo?.brokerId?.value,
      name: this.#brokerInfo?.brokerName ?? undefined,
      advertisedUri: this.#brokerInfo?.brokerUrl ?? undefined,
      product: this.format?.providerName,
      version: this.format?.providerVersion,
    };
    return { uri: this.#endpoint.uri, broker };
  }

  dial(): Promise<void> {
    this.#dialling ??= this.#withinDeadline(async () => {
      const { open, link: options, uri } = this.#endpoint;
      const link = new Link(await open(this.#ending.signal), { ...options, peerName: uri, trace: this.#trace });
      this.#link = link;
      this.#overdue = 'no handshake';
      link.on('command', (command) => this.#onCommand(command)).on('closed', (cause) => this.destroy(cause));
      if (this.#ending.signal.aborted) link.destroy(this.#ending.signal.reason);
      await new Promise((resolve) => link.once('ready', resolve));
    });
    return this.#dialling;
  }

  async connect(): Promise<void> {
    await this.dial();
    await this.#withinDeadline(async () => {
      this.#overdue = 'the credentials function gave no answer';
      const login = await this.#identity.connectionInfo();
      this.#overdue = 'no answer to the login';
      const refusal = await this.#request(login);
      if (refusal) throw this.#loginError(refusal);
      this.#identity.noteLogin();
      // ActiveMQ sends its BrokerInfo from another thread, which can lose the race with the answer.
      if (!this.#brokerInfo) await atMost(BROKER_INFO_TIMEOUT, Promise.race([this.#introduced.promise, this.closed]));
      this.#isLoggedIn = !this.#ending.signal.aborted;
    });
  }

  send(command: Command): void {
    if (!this.#link || this.#ending.signal.aborted) {
      this.#neverWritten.add(command);
      return;
    }
    this.#lastCommandId = (this.#lastCommandId + 1) | 0;
    command.commandId = this.#lastCommandId;
    try {
      this.#link.write(command);
    } catch (thrown) {
      const error = asSteadywireError(thrown);
      this.#answer(command, command.kind === 'Message' ? new SendError('not-sent', error) : error);
      return;
    }
    if (command.responseRequired) this.#unanswered.set(command.commandId, command);
  }

  /** Starts what has been sent on its way now, for a caller that is about to do a lot more work in this tick. */
  flush(): void {
    this.#link?.flush();
  }

  withdraw(command: Command): boolean {
    return this.#neverWritten.has(command);
  }

  async close(): Promise<void> {
    if (!this.#isLoggedIn) return this.destroy(new SteadywireError('CLOSED', 'The connection was closed'));
    // The answer shows that the broker has dealt with everything before it, acknowledgements included.
    const objectId = this.#identity.connectionId;
    const goodbye = RemoveInfo.create({
      responseRequired: true,
      objectId,
      lastDeliveredSequenceId: LastDelivered.unknown,
    });
    await Promise.race([this.#request(goodbye), this.closed]);
    this.send(ShutdownInfo.create({}));
    this.#link?.end();
    await this.closed;
  }

  destroy(cause: SteadywireError): void {
    if (this.#ending.signal.aborted) return;
    this.#isLoggedIn = false;
    this.#ending.abort(cause);
    this.#link?.destroy(cause);
    this.#unanswered.clear();
    this.#closed.resolve(cause);
  }

  /** Dialling and logging in share one budget, which does not run while the link waits as a spare. */
  async #withinDeadline(step: () => Promise<void>): Promise<void> {
    const { timeout, uri } = this.#endpoint;
    const startedAt = performance.now();
    const expire = (): void => {
      const hint = this.#link && !this.format ? `; ${NO_HANDSHAKE_HINT}` : '';
      this.destroy(new SteadywireError('TIMEOUT', `${uri}: ${this.#overdue} within ${timeout} ms${hint}`));
    };
    const timer = timeout > 0 ? setTimeout(expire, Math.max(1, this.#timeLeft)) : undefined;
    await Promise.race([step().catch((error) => this.destroy(asSteadywireError(error))), this.closed]);
    clearTimeout(timer);
    this.#timeLeft -= performance.now() - startedAt;
    this.#ending.signal.throwIfAborted();
  }

  #loginError(refusal: SteadywireError): SteadywireError {
    const code = refusal.code === 'NOT_AUTHORIZED' ? 'AUTHENTICATION_FAILED' : refusal.code;
    return new SteadywireError(code, `${this.#endpoint.uri} refused the login: ${refusal.message}`, { cause: refusal });
  }

  #request(command: Command): Promise<SteadywireError | undefined> {
    const answer = deferred<SteadywireError | undefined>();
    this.#ownRequests.set(command, answer);
    this.send(command);
    return answer.promise;
  }

  #onCommand(command: Command): void {
    if ('exception' in command && isBrokerFailing(command.exception)) {
      const cause = toBrokerError(command.exception);
      this.destroy(new SteadywireError('CONNECTION_LOST', `${this.#endpoint.uri}: ${cause.message}`, { cause }));
    } else if (command.kind === 'Response') {
      this.#onResponse(command.correlationId, undefined);
    } else if (command.kind === 'ExceptionResponse') {
      this.#onResponse(command.correlationId, command.exception);
    } else if (command.kind === 'BrokerInfo') {
      this.#brokerInfo = command;
      this.#introduced.resolve();
    } else if (command.kind === 'ShutdownInfo') {
      this.destroy(new SteadywireError('CONNECTION_LOST', `${this.#endpoint.uri}: the broker is stopping`));
    } else {
      this.emit('command', command);
    }
  }

  #onResponse(commandId: number, exception: Throwable | null | undefined): void {
    const command = this.#unanswered.get(commandId);
    if (!command) return;
    this.#unanswered.delete(commandId);
    const error = exception === undefined ? undefined : toBrokerError(exception);
    this.#answer(command, error && command.kind === 'Message' ? new SendError('refused', error) : error);
  }

  #answer(command: Command, error: SteadywireError | undefined): void {
    const own = this.#ownRequests.size > 0 ? this.#ownRequests.get(command) : undefined;
    if (!own) {
      this.emit('answer', command, error);
      return;
    }
    this.#ownRequests.delete(command);
    own.resolve(error);
  }
}

function asSteadywireError(thrown: unknown): SteadywireError {
  return thrown instanceof SteadywireError
    ? thrown
    : new SteadywireError('INVALID_ARGUMENT', messageOf(thrown), { cause: thrown });
}
