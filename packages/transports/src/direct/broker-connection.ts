import { messageOf, SteadywireError } from '@steadywire/errors';
import {
  type BrokerInfo,
  type Command,
  ConnectionControl,
  ConnectionInfo,
  LastDelivered,
  offerWireFormat,
  RemoveInfo,
  ShutdownInfo,
  type Throwable,
  type WireFormat,
} from '@steadywire/openwire';
import { BrokerFailure, isBrokerFailing, toBrokerError } from '../broker-errors.ts';
import { atMost, deferred } from '../deferred.ts';
import type { Identity } from '../identity.ts';
import { NO_HANDSHAKE_HINT, NO_TLS_HINT } from '../link/diagnose.ts';
import { Link, type Tracer } from '../link/link.ts';
import type { Endpoint } from '../link/socket.ts';
import type { BrokerDescription, OnResponse } from '../transport.ts';
import { TransportSupport } from '../transport-support.ts';
import { noteFirstLoginFailure } from './artemis-login.ts';
import { type BrokerKind, kindOf } from './broker-kind.ts';
import { PendingResponses } from './pending-responses.ts';

const BROKER_INFO_TIMEOUT = 500;
/** Sends wait for a trial login, so it has a limit even where the endpoint has none. */
const TRIAL_TIMEOUT = 10_000;

/** The clients that have ever had a further login on a connection. */
const hasAddedLogin = new WeakSet<Identity>();

/** One logged-in connection to one broker. This is the only place where responses are matched to requests. */
export class BrokerConnection extends TransportSupport {
  readonly endpoint: Endpoint;
  readonly identity: Identity;
  /** Each is called, and forgotten, when the connection stops being `congested`. */
  readonly drainListeners: Set<() => void> = new Set();
  /** They get a refusal of a command that asked for no response, or has had one. Only Artemis sends that. */
  readonly unaskedRefusalListeners: Set<(commandId: number, refusal: SteadywireError) => void> = new Set();
  /** Called, and forgotten, before the next command is written. */
  beforeNextWrite: (() => void) | undefined;
  readonly #trace: Tracer | undefined;
  readonly #pending = new PendingResponses();
  #hasBrokerInfo = deferred();
  #dialling: Promise<void> | undefined;
  #link: Link | undefined;
  #brokerInfo: BrokerInfo | undefined;
  #login: 'none' | 'first' | 'reconnect' | 'ended' = 'none';
  /** Whether a returning client logs in as a new one. Artemis would ask that to rebalance, on every move. */
  #hidesReturn = false;
  #timeLeft: number;
  /** What has not happened yet, should the time run out now. */
  #overdue = 'not connected';
  #lastCommandId = 0;
  #responseCount = 0;

  constructor(endpoint: Endpoint, identity: Identity, trace?: Tracer) {
    super();
    this.endpoint = endpoint;
    this.identity = identity;
    this.#trace = trace;
    this.#timeLeft = endpoint.timeout;
  }

  get format(): WireFormat | undefined {
    return this.#link?.format;
  }

  get broker(): BrokerDescription {
    return { ...this.#announced, ...this.kind.description };
  }

  get kind(): BrokerKind {
    return kindOf(this.#announced);
  }

  /** Whether the login said that this client is returning, which makes ActiveMQ check each producer's sequence. */
  get isReconnect(): boolean {
    return this.#login === 'reconnect';
  }

  /** Whether the broker has fallen behind in reading. Writers that can wait should, or the socket's buffer would grow. */
  get congested(): boolean {
    return this.#link?.congested ?? false;
  }

  /** Stands still while the broker is blocked. */
  get responseCount(): number {
    return this.#responseCount;
  }

  dial(): Promise<void> {
    this.#dialling ??= this.#withinDeadline(async () => {
      const { open, link: options, uri } = this.endpoint;
      const link = new Link(await open(this.signal), { ...options, peerName: uri, trace: this.#trace });
      this.#link = link;
      this.#overdue = 'no handshake';
      link
        .on('command', (command) => this.#onCommand(command))
        .on('drain', () => this.#onDrain())
        .on('closed', (cause) => this.destroy(cause));
      if (this.signal.aborted) link.destroy(this.signal.reason);
      await new Promise((resolve) => link.once('ready', resolve));
    });
    return this.#dialling;
  }

  /**
   * Writes a command at once. `onResponse` gets the response if the command asks for one, or else the cause of the
   * connection's end. Returns the error of a command that cannot be encoded, which leaves the connection unharmed.
   */
  write(command: Command, onResponse?: OnResponse): SteadywireError | undefined {
    if (this.signal.aborted) {
      if (command.responseRequired) onResponse?.(this.signal.reason);
      return undefined;
    }
    const { beforeNextWrite } = this;
    this.beforeNextWrite = undefined;
    beforeNextWrite?.();
    this.#lastCommandId = (this.#lastCommandId + 1) | 0;
    command.commandId = this.#lastCommandId;
    try {
      // After the logout the broker would refuse it, which would pass for a verdict on the command.
      if (this.#login !== 'ended') this.#link?.write(command);
    } catch (thrown) {
      return asSteadywireError(thrown);
    }
    if (command.responseRequired && onResponse) this.#pending.add(command.commandId, onResponse);
    return undefined;
  }

  /** Writes a command, and resolves with the broker's refusal or the cause of the end, if any. */
  request(command: Command): Promise<SteadywireError | undefined> {
    command.responseRequired = true;
    return new Promise((resolve) => {
      const unwritable = this.write(command, resolve);
      if (unwritable) resolve(unwritable);
    });
  }

  /** Adds a login to this connection. A broker would ask one that is not returning to rebalance. */
  addLogin(login: ConnectionInfo): Promise<SteadywireError | undefined> {
    hasAddedLogin.add(this.identity);
    return this.request(ConnectionInfo.create({ ...login, failoverReconnect: true }));
  }

  /** Logs in and out on a second socket to the same address. Resolves with the reason if the login failed. */
  async tryLoginElsewhere(identity: Identity): Promise<SteadywireError | undefined> {
    if (this.signal.aborted) return this.signal.reason;
    const timeout = this.endpoint.timeout || TRIAL_TIMEOUT;
    const trial = new BrokerConnection({ ...this.endpoint, timeout }, identity, this.#trace);
    const abort = (): void => trial.destroy(this.signal.reason);
    this.signal.addEventListener('abort', abort);
    const failure = await trial.connect().catch((error: SteadywireError) => error);
    await atMost(Math.max(0, trial.#timeLeft), trial.close());
    trial.destroy(new SteadywireError('CLOSED', 'The broker did not respond to a logout'));
    this.signal.removeEventListener('abort', abort);
    return failure ?? undefined;
  }

  /** A request that changes nothing. A broker reads a connection in order, so its response follows all before it. */
  ping(onResponse: OnResponse): void {
    this.write(ConnectionControl.create({ responseRequired: true, faultTolerant: true }), onResponse);
  }

  /** A ping that nothing follows until its response. Only one may be open. */
  pingAndHold(onResponse: OnResponse): void {
    this.ping((loss) => {
      this.#link?.release();
      onResponse(loss);
    });
    this.#link?.hold();
  }

  /** Offers the wire format again, with changes that do not affect the encoding. Resolves at the next BrokerInfo. */
  repeatHandshake(changes: Partial<WireFormat>): Promise<void> {
    this.#hasBrokerInfo = deferred();
    this.#link?.write(offerWireFormat({ ...this.endpoint.link.offer, ...changes }));
    return this.#hasBrokerInfo.promise;
  }

  /** Starts what has been written on its way now, and not at the end of the tick. */
  flush(): void {
    this.#link?.flush();
  }

  protected async start(): Promise<void> {
    await this.dial();
    await this.#withinDeadline(async () => {
      this.#overdue = 'the credentials function gave no answer';
      const login = await this.identity.connectionInfo();
      this.#overdue = 'no answer to the login';
      const isReturning = login.failoverReconnect;
      if (isReturning && !this.#brokerInfo) await this.#awaitBrokerInfo();
      this.#hidesReturn = isReturning && this.kind.hidesReturn(this.identity);
      if (this.#hidesReturn) login.failoverReconnect = false;
      let refusal = await this.request(login);
      if (!refusal && this.kind.forgetsSharedLogin && hasAddedLogin.has(this.identity))
        refusal = await this.#renew(login);
      const pause = this.kind.noteLoginResult(this.identity, refusal, isReturning);
      if (refusal && !isReturning) noteFirstLoginFailure(this.identity, refusal);
      // A first login that is refused ends the client, so this one must count as a failed attempt.
      if (refusal && !isReturning && this.kind.mayBeOwnLogin(this.identity, refusal))
        throw new SteadywireError('CONNECT_FAILED', this.#loginError(refusal).message, { cause: refusal });
      if (refusal) throw this.#loginError(refusal);
      if (pause > 0) await atMost(pause, this.closed);
      this.#login = isReturning ? 'reconnect' : 'first';
      this.identity.noteLogin();
      // ActiveMQ sends its BrokerInfo from another thread, which can lose the race with the response.
      if (!this.#brokerInfo) await this.#awaitBrokerInfo();
    });
    this.onLoggedIn();
    this.markConnected(this.endpoint.uri);
  }

  /** Called just before the connection counts as connected. */
  protected onLoggedIn(): void {}

  /** Whether the layers above should see a command. */
  protected accept(_command: Command): boolean {
    return true;
  }

  protected async disconnect(): Promise<void> {
    if (this.#login === 'none') return;
    // The response shows that the broker has dealt with everything before it, acknowledgements included.
    const { connectionId: objectId } = this.identity;
    const logout = this.request(RemoveInfo.create({ objectId, lastDeliveredSequenceId: LastDelivered.unknown }));
    this.#login = 'ended';
    await logout;
    this.#link?.write(ShutdownInfo.create({}));
    this.#link?.end();
    await this.closed;
  }

  protected release(cause: SteadywireError): void {
    this.#link?.destroy(cause);
    for (const onResponse of this.#pending.takeAll()) onResponse(cause);
    this.#onDrain();
  }

  get #announced(): BrokerDescription {
    return {
      id: this.#brokerInfo?.brokerId?.value,
      name: this.#brokerInfo?.brokerName ?? undefined,
      advertisedUri: this.#brokerInfo?.brokerUrl ?? undefined,
      product: this.format?.providerName,
      version: this.format?.providerVersion,
    };
  }

  /** Dialling and logging in share one budget, which does not run while the connection waits as a backup. */
  async #withinDeadline(step: () => Promise<void>): Promise<void> {
    const { timeout, uri } = this.endpoint;
    const startedAt = performance.now();
    const expire = (): void => {
      const dialHint = /^[\w+]*ssl:/.test(uri) ? `; ${NO_TLS_HINT}` : '';
      const hint = this.#link ? (this.format ? '' : `; ${NO_HANDSHAKE_HINT}`) : dialHint;
      this.destroy(new SteadywireError('TIMEOUT', `${uri}: ${this.#overdue} within ${timeout} ms${hint}`));
    };
    const timer = timeout > 0 ? setTimeout(expire, Math.max(1, this.#timeLeft)) : undefined;
    await Promise.race([step().catch((error) => this.destroy(asSteadywireError(error))), this.closed]);
    clearTimeout(timer);
    this.#timeLeft -= performance.now() - startedAt;
    this.signal.throwIfAborted();
  }

  /**
   * When ActiveMQ takes a connection id over from a socket with several logins, it forgets the id. The next reconnect
   * could then not end this connection, and would be refused for as long as the broker keeps it.
   */
  #renew(login: ConnectionInfo): Promise<SteadywireError | undefined> {
    this.write(RemoveInfo.create({ objectId: login.connectionId }));
    return this.request(ConnectionInfo.create({ ...login }));
  }

  #awaitBrokerInfo(): Promise<void> {
    return atMost(BROKER_INFO_TIMEOUT, Promise.race([this.#hasBrokerInfo.promise, this.closed]));
  }

  #loginError(refusal: SteadywireError): SteadywireError {
    const code = refusal.code === 'NOT_AUTHORIZED' ? 'AUTHENTICATION_FAILED' : refusal.code;
    return new SteadywireError(code, `${this.endpoint.uri} refused the login: ${refusal.message}`, { cause: refusal });
  }

  #onDrain(): void {
    const listeners = [...this.drainListeners];
    this.drainListeners.clear();
    for (const listener of listeners) listener();
  }

  #onCommand(command: Command): void {
    if (command.kind === 'Response') {
      this.#onResponse(command.correlationId, undefined);
    } else if ('exception' in command && isBrokerFailing(command.exception)) {
      this.destroy(new BrokerFailure(this.endpoint.uri, command.exception));
    } else if (command.kind === 'ExceptionResponse') {
      this.#onResponse(command.correlationId, command.exception);
    } else if (command.kind === 'BrokerInfo') {
      this.#brokerInfo = command;
      this.#hasBrokerInfo.resolve();
    } else if (command.kind === 'ShutdownInfo') {
      this.destroy(new SteadywireError('CONNECTION_LOST', `${this.endpoint.uri}: the broker is stopping`));
    } else if (this.accept(command)) {
      if (command.kind === 'ConnectionControl' && this.#hidesReturn && this.#login === 'none')
        command.rebalanceConnection = false;
      this.emit('command', command);
    }
  }

  /** A send to several full queues gets a response from each. Only the first finds its request. */
  #onResponse(commandId: number, exception: Throwable | null | undefined): void {
    const onResponse = this.#pending.take(commandId);
    this.#responseCount++;
    const refusal = exception === undefined ? undefined : toBrokerError(exception);
    if (onResponse) onResponse(refusal);
    else if (refusal) for (const listener of this.unaskedRefusalListeners) listener(commandId, refusal);
  }
}

function asSteadywireError(thrown: unknown): SteadywireError {
  return thrown instanceof SteadywireError
    ? thrown
    : new SteadywireError('INVALID_ARGUMENT', messageOf(thrown), { cause: thrown });
}
