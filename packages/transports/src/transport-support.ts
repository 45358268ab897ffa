import { SteadywireError } from '@steadywire/errors';
import { EventEmitter } from 'eventemitter3';
import { deferred } from './deferred.ts';
import type { TransportEvents } from './transport.ts';
import { nextState, type TransportInput, type TransportState } from './transport-state.ts';

/** What every built-in transport shares: its state, and the promises and events that follow from each change of it. */
export abstract class TransportSupport extends EventEmitter<TransportEvents> {
  readonly #ending = new AbortController();
  readonly #connected = deferred();
  readonly #closed = deferred<SteadywireError>();
  #state: TransportState = 'new';

  get state(): TransportState {
    return this.#state;
  }

  get closed(): Promise<SteadywireError> {
    return this.#closed.promise;
  }

  /** Aborts, with the cause, when the transport ends. */
  get signal(): AbortSignal {
    return this.#ending.signal;
  }

  connect(): Promise<void> {
    if (this.#apply('connect')) this.start().catch((cause) => this.destroy(cause));
    return this.#connected.promise;
  }

  async close(): Promise<void> {
    if (this.#apply('close')) {
      await Promise.race([this.disconnect(), this.closed]);
      this.destroy(new SteadywireError('CLOSED', 'The connection was closed'));
    }
    await this.closed;
  }

  destroy(cause: SteadywireError): void {
    if (!this.#apply('end')) return;
    this.#ending.abort(cause);
    this.#connected.reject(cause);
    this.#closed.resolve(cause);
    this.emit('closed', cause);
    this.release(cause);
  }

  /** Sets out to connect, and calls `markConnected` on success. A rejection ends the transport. */
  protected abstract start(): Promise<void>;

  /** The graceful part of `close`. */
  protected abstract disconnect(): Promise<void>;

  /** Lets go of sockets and timers, and gives pending requests the cause. */
  protected abstract release(cause: SteadywireError): void;

  protected markConnected(uri: string): void {
    const isFirst = this.#state === 'connecting';
    if (!this.#apply('up')) return;
    if (isFirst) this.#connected.resolve();
    else this.emit('resumed', { uri });
  }

  protected markInterrupted(uri: string, cause: SteadywireError): void {
    if (this.#apply('down')) this.emit('interrupted', { uri, cause });
  }

  #apply(input: TransportInput): boolean {
    const state = nextState(this.#state, input);
    if (state) this.#state = state;
    return state !== undefined;
  }
}
