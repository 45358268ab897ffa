import { SteadywireError } from '@steadywire/errors';
import type { Command } from '@steadywire/openwire';
import { type FailoverOptions, type FailoverUri, failoverOptions, type UriNode } from '@steadywire/uri';
import { EventEmitter } from 'eventemitter3';
import { retryWithBackoff } from '../backoff.ts';
import { atMost, deferred } from '../deferred.ts';
import type { DiscoverySettings } from '../discovery/discover.ts';
import { Ledger } from '../ledger.ts';
import type { Retry, Transport, TransportEvents, TransportStatus } from '../transport.ts';
import { Attempts } from './attempts.ts';
import { Navigator } from './navigator.ts';
import type { Candidate } from './race.ts';
import { SendDeadline } from './send-deadline.ts';

/** A link that lasts this long, or does useful work, starts the back-off afresh. One that does neither is a failure. */
const STABLE_AFTER = 1000;
/** How long a planned move waits for the old broker's answers, and then for its goodbye. */
const MOVE_STEP_TIMEOUT = 2000;

/**
 * Uses one of its members at a time, and carries on over another when that one is lost. One loop does it all:
 * connect, serve until the link ends, back off, and again. The navigator picks the member; the ledger brings it up to date.
 */
export class FailoverTransport extends EventEmitter<TransportEvents> implements Transport {
  readonly #options: FailoverOptions;
  readonly #ending = new AbortController();
  readonly #closed = deferred<SteadywireError>();
  readonly #connected = deferred();
  readonly #ledger = new Ledger((command, error) => this.#onAnswer(command, error));
  readonly #navigator: Navigator;
  readonly #attempts: Attempts;
  readonly #sendDeadline: SendDeadline;
  /** The default delay is too short to spare a broker anything, so it is not spent on the loss of a stable link. */
  readonly #waitsAfterLoss: boolean;
  #phase: 'new' | 'connecting' | 'connected' | 'interrupted' | 'closing' = 'new';
  /** Aborted to start the back-off afresh, when a broker has appeared. */
  #backingOff = new AbortController();
  #active: Candidate | undefined;
  /** No longer active, but still saying goodbye. */
  #leaving: Transport | undefined;
  #retry: Retry | undefined;
  #hasDoneWork = false;

  constructor(node: FailoverUri, build: (member: UriNode) => Transport, discovery: DiscoverySettings) {
    super();
    this.#options = failoverOptions(node);
    this.#waitsAfterLoss = node.options.initialReconnectDelay !== undefined;
    this.#attempts = new Attempts(this.#options);
    this.#sendDeadline = new SendDeadline(this.#ledger, this.#options.timeout);
    this.#navigator = new Navigator(node, this.#options, {
      // A nested composite also warns while it connects, and as it ends.
      build: (member) => build(member).on('warning', (warning) => this.emit('warning', warning)),
      discovery,
      onDiscovered: () => this.#backingOff.abort(),
      signal: this.#ending.signal,
      warn: (warning) => this.#warn(warning),
      leave: (candidate, reason) => this.#leave(candidate, reason),
    });
  }

  get closed(): Promise<SteadywireError> {
    return this.#closed.promise;
  }

  get status(): TransportStatus {
    return this.#active?.transport.status ?? { retry: this.#retry };
  }

  async dial(): Promise<void> {
    await this.#navigator.dial().catch((cause: SteadywireError) => this.destroy(cause));
    this.#ending.signal.throwIfAborted();
  }

  connect(): Promise<void> {
    if (this.#phase === 'new') {
      this.#phase = 'connecting';
      this.#run().catch((cause) => this.destroy(cause));
    }
    return this.#connected.promise;
  }

  send(command: Command): void {
    this.#ledger.send(command);
    this.#sendDeadline.watch(command);
  }

  withdraw(command: Command): boolean {
    return this.#ledger.withdraw(command);
  }

  async close(): Promise<void> {
    this.#phase = 'closing';
    await this.#active?.transport.close();
    this.destroy(new SteadywireError('CLOSED', 'The connection was closed'));
  }

  destroy(cause: SteadywireError): void {
    if (this.#ending.signal.aborted) return;
    this.#phase = 'closing';
    this.#ending.abort(cause);
    this.#backingOff.abort();
    this.#sendDeadline.stop();
    this.#active?.transport.destroy(cause);
    this.#leaving?.destroy(cause);
    this.#connected.reject(cause);
    this.#closed.resolve(cause);
  }

  async #run(): Promise<never> {
    let loss: SteadywireError | undefined;
    for (;;) {
      this.#ending.signal.throwIfAborted();
      this.#backingOff = new AbortController();
      loss = await retryWithBackoff((nextDelay) => this.#connectAndServe(nextDelay), {
        policy: this.#options,
        signal: this.#backingOff.signal,
        after: this.#waitsAfterLoss && !this.#navigator.hasSpare ? loss : undefined,
      }).catch((error) => (this.#backingOff.signal.aborted ? undefined : Promise.reject(error)));
    }
  }

  /** Returns the reason that a stable link ended. Throws if there was none, so that the delay goes on growing. */
  async #connectAndServe(nextDelay: number): Promise<SteadywireError> {
    const candidate = await this.#navigator.connect(nextDelay).catch((cause: SteadywireError) => {
      this.#onFailedPass(cause, nextDelay);
      throw cause;
    });
    const connectedAt = performance.now();
    this.#adopt(candidate);
    const cause = await candidate.transport.closed;
    this.#release(candidate, cause);
    const isPlanned = cause.code === 'CLOSED';
    if (this.#phase === 'closing' || (this.#options.maxReconnectAttempts === 0 && !isPlanned)) this.destroy(cause);
    const isBrief = !isPlanned && !this.#hasDoneWork && performance.now() - connectedAt < STABLE_AFTER;
    this.#warn(this.#attempts.endLink(isBrief, cause));
    if (isBrief) throw cause;
    return cause;
  }

  #onFailedPass(cause: SteadywireError, delay: number): void {
    if (this.#ending.signal.aborted) return;
    const finalError = this.#attempts.fail(cause);
    if (finalError) {
      this.destroy(finalError);
      return;
    }
    const attempt = this.#attempts.failures;
    this.#retry = { attempt, cause, delay };
    this.emit('retrying', this.#retry);
    this.#warn(this.#attempts.outageWarning(cause));
  }

  #warn(warning: SteadywireError | undefined): void {
    if (warning && !this.#ending.signal.aborted) this.emit('warning', warning);
  }

  #adopt(candidate: Candidate): void {
    const { transport, address } = candidate;
    if (this.#ending.signal.aborted) transport.destroy(this.#ending.signal.reason);
    this.#active = candidate;
    this.#retry = undefined;
    this.#hasDoneWork = false;
    this.#attempts.succeed();
    this.#sendDeadline.stop();
    transport.on('command', (command) => {
      // Being sent the same messages on link after link is no progress.
      this.#hasDoneWork ||= command.kind === 'MessageDispatch' && command.message?.redeliveryCounter === 0;
      this.emit('command', command);
    });
    // A nested composite has outages of its own.
    transport.on('reset', () => this.emit('reset'));
    transport.on('interrupted', ({ uri, cause }) => {
      this.#sendDeadline.linkDown();
      this.#interrupt(uri, cause);
    });
    transport.on('resumed', ({ uri }) => {
      this.#sendDeadline.stop();
      this.#resume(uri);
    });
    transport.on('retrying', (retry) => this.emit('retrying', retry));
    this.#ledger.attach(transport, () => this.#resume(transport.status.uri ?? address.name));
  }

  #release({ transport, address }: Candidate, cause: SteadywireError): void {
    if (this.#active?.transport !== transport) return;
    for (const event of transport.eventNames()) if (event !== 'warning') transport.removeAllListeners(event);
    this.#active = undefined;
    if (this.#phase === 'closing') return;
    this.#ledger.detach(cause);
    this.#sendDeadline.linkDown();
    this.emit('reset');
    if (this.#options.maxReconnectAttempts !== 0) this.#interrupt(address.name, cause);
  }

  /** Gives up a working link for a better one, once its sends are confirmed, so that none is sent to both brokers. */
  async #leave({ transport, address }: Candidate, reason: string): Promise<void> {
    if (this.#active?.transport !== transport) return;
    await atMost(MOVE_STEP_TIMEOUT, Promise.race([this.#ledger.drain(), transport.closed]));
    if (this.#active?.transport !== transport) return;
    const cause = new SteadywireError('CLOSED', `${address.name}: ${reason}`);
    this.#leaving = transport;
    this.#release({ transport, address }, cause);
    await atMost(MOVE_STEP_TIMEOUT, transport.close());
    transport.destroy(cause);
    this.#leaving = undefined;
  }

  #interrupt(uri: string, cause: SteadywireError): void {
    if (this.#phase !== 'connected') return;
    this.#phase = 'interrupted';
    this.emit('interrupted', { uri, cause });
  }

  #resume(uri: string): void {
    const before = this.#phase;
    if (before !== 'connecting' && before !== 'interrupted') return;
    this.#phase = 'connected';
    if (before === 'connecting') this.#connected.resolve();
    else this.emit('resumed', { uri });
  }

  #onAnswer(command: Command, error: SteadywireError | undefined): void {
    this.#hasDoneWork ||= command.kind === 'Message' && !error;
    this.emit('answer', command, error);
  }
}
