import { setTimeout as sleep } from 'node:timers/promises';
import { SteadywireError } from '@steadywire/errors';
import type { Command } from '@steadywire/openwire';
import { type FailoverOptions, type FailoverUri, failoverOptions, type UriNode } from '@steadywire/uri';
import { retryWithBackoff } from '../backoff.ts';
import { NO_CONNECTION } from '../broker-errors.ts';
import { atMost } from '../deferred.ts';
import type { DiscoverySettings } from '../discovery/discover.ts';
import type { SendQueue } from '../sending/send-queue.ts';
import type { BrokerTransaction, OnResponse, Retry, Transport, TransportStatus } from '../transport.ts';
import { TransportSupport } from '../transport-support.ts';
import { AttemptSchedule } from './attempt-schedule.ts';
import { Attempts } from './attempts.ts';
import { BrokerSelector } from './broker-selector.ts';
import { ConnectionStateTracker } from './connection-state-tracker.ts';
import { startOutageTimeout } from './outage-timeout.ts';
import { type Candidate, isRefusal } from './race.ts';

/** A connection that lasts this long, or does useful work, starts the back-off afresh. Any other is a failure. */
const STABLE_AFTER = 1000;
/** How long a planned move waits for the old broker to confirm its sends and disconnect. */
const MOVE_TIMEOUT = 2000;

/** The member in use. */
interface Active extends Candidate {
  hasDoneWork: boolean;
  /** Why it is being closed on purpose, if it is. */
  departure?: SteadywireError;
}

/**
 * Uses one of its members at a time, and carries on over another when that one is lost. This is the only reconnect
 * loop: connect, serve until the connection ends, back off, and again.
 */
export class FailoverTransport extends TransportSupport implements Transport {
  readonly #options: FailoverOptions;
  readonly #tracker = new ConnectionStateTracker();
  readonly #selector: BrokerSelector;
  readonly #attempts: Attempts;
  readonly #schedule: AttemptSchedule;
  /** Only a configured delay follows the loss of a stable connection: the default is too short to protect a broker. */
  readonly #waitsAfterLoss: boolean;
  /** Aborted to start the back-off afresh, when a broker has appeared. */
  #backingOff = new AbortController();
  #active: Active | undefined;
  #queue: SendQueue | undefined;
  #retry: Retry | undefined;
  #stopOutageTimeout: (() => void) | undefined;

  constructor(node: FailoverUri, build: (member: UriNode) => Transport, discovery: DiscoverySettings) {
    super();
    this.#options = failoverOptions(node);
    this.#waitsAfterLoss = node.options.initialReconnectDelay !== undefined;
    this.#attempts = new Attempts(this.#options);
    this.#schedule = new AttemptSchedule(this.#options, node.options.maxReconnectDelay !== undefined);
    this.#selector = new BrokerSelector(node, this.#options, {
      // A nested composite also warns while it connects, and as it ends.
      build: (member) => build(member).on('warning', (warning) => this.emit('warning', warning)),
      discovery,
      onDiscovered: () => this.#backingOff.abort(),
      signal: this.signal,
      warn: (warning) => this.#warn(warning),
      leave: (candidate, reason) => this.#leave(candidate, reason),
    });
  }

  get status(): TransportStatus {
    return this.#active?.transport.status ?? { retry: this.#retry };
  }

  async dial(): Promise<void> {
    await this.#selector.dial().catch((cause: SteadywireError) => this.destroy(cause));
    this.signal.throwIfAborted();
  }

  takeFrom(queue: SendQueue): void {
    this.#queue = queue;
    if (this.#active) this.#active.transport.takeFrom(queue);
    else this.#timeOutage(!this.signal.aborted);
  }

  send(command: Command, onResponse?: OnResponse): void {
    this.#tracker.send(command, onResponse);
  }

  cancel(command: Command): void {
    this.#tracker.cancel(command);
  }

  begin(): BrokerTransaction {
    if (!this.#active) throw NO_CONNECTION;
    return this.#active.transport.begin();
  }

  protected async start(): Promise<void> {
    let loss: SteadywireError | undefined;
    while (!this.signal.aborted) {
      this.#backingOff = new AbortController();
      this.#schedule.reset();
      loss = await retryWithBackoff((nextDelay) => this.#connectAndServe(nextDelay), {
        policy: this.#schedule.passes,
        signal: this.#backingOff.signal,
        after: this.#waitsAfterLoss && !this.#selector.hasBackup ? loss : undefined,
      }).catch((error) => (this.#backingOff.signal.aborted ? undefined : Promise.reject(error)));
    }
  }

  protected async disconnect(): Promise<void> {
    await this.#active?.transport.close();
  }

  protected release(cause: SteadywireError): void {
    this.#backingOff.abort();
    this.#timeOutage(false);
    this.#tracker.end(cause);
    this.#active?.transport.destroy(cause);
  }

  /** Returns the reason that a stable connection ended. Throws if there was none, so that the delay goes on growing. */
  async #connectAndServe(nextDelay: number): Promise<SteadywireError> {
    const candidate = await this.#selector.connect(nextDelay).catch(async (cause: SteadywireError) => {
      this.#onFailedPass(cause, nextDelay);
      if (isRefusal(cause)) await this.#waitForAttempt();
      throw cause;
    });
    const connectedAt = performance.now();
    const active: Active = { ...candidate, hasDoneWork: false };
    if (this.signal.aborted) active.transport.destroy(this.signal.reason);
    if (active.transport.state !== 'closed') this.#adopt(active);
    const cause = await active.transport.closed;
    const isPlanned = cause.code === 'CLOSED' || active.departure !== undefined;
    if (this.#options.maxReconnectAttempts === 0 && !isPlanned) this.destroy(cause);
    const isBrief = !isPlanned && !active.hasDoneWork && performance.now() - connectedAt < STABLE_AFTER;
    this.#warn(this.#attempts.endLink(isBrief, cause));
    if (!isBrief) return cause;
    this.#schedule.plan(this.#attempts.briefLinks, nextDelay);
    await this.#waitForAttempt();
    throw cause;
  }

  /** A broker that is there, but refuses or drops the client, gains nothing from being asked more often. */
  async #waitForAttempt(): Promise<void> {
    const { timeLeft } = this.#schedule;
    if (timeLeft > 0) await sleep(timeLeft, undefined, { signal: this.#backingOff.signal });
    this.#schedule.reset();
  }

  #onFailedPass(cause: SteadywireError, passDelay: number): void {
    if (this.signal.aborted || (this.#schedule.timeLeft > 0 && !isRefusal(cause))) return;
    const finalError = this.#attempts.fail(cause);
    if (finalError) {
      this.destroy(finalError);
      return;
    }
    const delay = this.#schedule.plan(this.#attempts.failures, passDelay);
    this.#retry = { attempt: this.#attempts.failures, cause, delay };
    this.emit('retrying', this.#retry);
    this.#warn(this.#attempts.outageWarning(cause));
  }

  #warn(warning: SteadywireError | undefined): void {
    if (warning && !this.signal.aborted) this.emit('warning', warning);
  }

  #adopt(active: Active): void {
    const { transport, address } = active;
    this.#active = active;
    this.#retry = undefined;
    this.#attempts.succeed();
    this.#timeOutage(false);
    transport
      .on('command', (command) => {
        // Being sent the same messages on connection after connection is no progress.
        active.hasDoneWork ||= command.kind === 'MessageDispatch' && command.message?.redeliveryCounter === 0;
        this.emit('command', command);
      })
      .on('response', (command, error) => {
        active.hasDoneWork ||= command.kind === 'Message' && !error;
        this.emit('response', command, error);
      })
      .on('closed', (cause) => this.#onLost(active, active.departure ?? cause))
      // A nested composite has outages of its own.
      .on('reset', () => this.emit('reset'))
      .on('retrying', (retry) => this.emit('retrying', retry))
      .on('interrupted', ({ uri, cause }) => {
        this.#timeOutage(true);
        this.markInterrupted(uri, cause);
      })
      .on('resumed', ({ uri }) => {
        this.#timeOutage(false);
        this.markConnected(uri);
      });
    this.#tracker.attach(transport, () => this.markConnected(transport.status.uri ?? address.name));
    if (this.#queue) transport.takeFrom(this.#queue);
  }

  #onLost({ address }: Active, cause: SteadywireError): void {
    this.#active = undefined;
    if (this.state === 'closing') this.destroy(cause);
    if (this.signal.aborted) return;
    this.#tracker.detach();
    this.#timeOutage(true);
    this.emit('reset');
    if (this.#options.maxReconnectAttempts !== 0 || cause.code === 'CLOSED') this.markInterrupted(address.name, cause);
  }

  /** Gives up a working connection for a better one, once its sends are confirmed, so that none goes to both brokers. */
  async #leave({ transport, address }: Candidate, reason: string): Promise<void> {
    if (this.#active?.transport !== transport) return;
    const cause = new SteadywireError('CLOSED', `${address.name}: ${reason}`);
    this.#active.departure = cause;
    await atMost(MOVE_TIMEOUT, transport.close());
    transport.destroy(cause);
  }

  #timeOutage(isDown: boolean): void {
    const { timeout } = this.#options;
    // A nested composite that gives up has been down since it said so.
    if (isDown && this.#stopOutageTimeout) return;
    this.#stopOutageTimeout?.();
    this.#stopOutageTimeout =
      isDown && timeout > 0 && this.#queue ? startOutageTimeout(this.#queue, timeout) : undefined;
  }
}
