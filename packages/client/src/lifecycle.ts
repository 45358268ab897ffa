import { SteadywireError } from '@steadywire/errors';
import { deferred } from '@steadywire/transports';
import { closeGracefully } from './closing.ts';
import type { Connection } from './connection.ts';
import type { Subscriptions } from './consuming/subscriptions.ts';
import type { Outbox } from './producing/outbox.ts';
import { type WaitOptions, within } from './wait.ts';

type Stop = (cause: SteadywireError) => void;

/** How a client starts and ends: the wait for its first link, the graceful close, and the report of its end. */
export class Lifecycle {
  readonly #connection: Connection;
  readonly #outbox: Outbox;
  readonly #subscriptions: Subscriptions;
  readonly #work = new Map<Promise<unknown>, Stop | undefined>();
  readonly #ended = deferred();
  /** Set from the first call of `close` on. */
  #closeCause: SteadywireError | undefined;
  /** Whether a caller awaits the first connection, and so gets its failure as a rejection. */
  #isStartAwaited = false;

  constructor(connection: Connection, outbox: Outbox, subscriptions: Subscriptions) {
    this.#connection = connection;
    this.#outbox = outbox;
    this.#subscriptions = subscriptions;
  }

  get isClosing(): boolean {
    return this.#closeCause !== undefined && !this.#connection.endCause;
  }

  ready(options: WaitOptions): Promise<void> {
    const { state, linked } = this.#connection;
    if (state === 'connecting' && !this.#isStartAwaited) {
      this.#isStartAwaited = true;
      linked.then(
        () => {
          this.#isStartAwaited = false;
        },
        () => {},
      );
    }
    return within(options, linked);
  }

  /** Makes a graceful close wait for this work. Work that may have no end of its own gives the way to `stop` it. */
  track<T>(work: Promise<T>, stop?: Stop): Promise<T> {
    this.#work.set(work, stop);
    return work.finally(() => this.#work.delete(work));
  }

  async close(timeout: number): Promise<void> {
    if (this.#closeCause) return this.#ended.promise;
    const cause = new SteadywireError('CLOSED', 'The client was closed');
    this.#closeCause = cause;
    await closeGracefully(
      timeout,
      this.#while(
        () => this.#hasBroker,
        () => this.#finishWork(timeout, cause),
      ),
      () =>
        this.#while(
          () => this.#hasBroker,
          () => this.#disconnect(cause),
        ),
    );
    this.end(cause);
  }

  /** Ends at once, and tells the listeners. */
  end(cause: SteadywireError): void {
    const { endCause, reporter } = this.#connection;
    if (endCause) return;
    const isAsked = this.#closeCause !== undefined;
    const reason =
      isAsked && cause !== this.#closeCause ? new SteadywireError('CLOSED', 'The client was closed', { cause }) : cause;
    this.#connection.end(reason);
    this.#stopWork(reason);
    this.#ended.resolve();
    if (!isAsked && !this.#isStartAwaited) reporter.report('error', cause);
    reporter.report('closed', isAsked ? undefined : cause);
  }

  /** A transport may be unable to send, and yet have a broker that is owed acknowledgements. */
  get #hasBroker(): boolean {
    return this.#connection.transport.status.uri !== undefined;
  }

  /** Runs a step of closing for as long as the transport stays as the step needs it. */
  async #while(isUsable: () => boolean, step: () => Promise<void>): Promise<void> {
    if (!isUsable()) return;
    const { transport } = this.#connection;
    const lost = deferred();
    const check = (): void => void (isUsable() || lost.resolve());
    transport.on('interrupted', check).on('retrying', check);
    await Promise.race([step(), lost.promise, transport.closed]);
  }

  /** Consumers go first, since their handlers may still send. */
  async #finishWork(timeout: number, cause: SteadywireError): Promise<void> {
    await this.#subscriptions.close(timeout);
    this.#stopWork(cause);
    await Promise.allSettled(this.#work.keys());
    await this.#while(
      () => this.#connection.state === 'connected',
      () => this.#outbox.close(cause),
    );
  }

  async #disconnect(cause: SteadywireError): Promise<void> {
    void this.#outbox.close(cause);
    this.#subscriptions.end(cause);
    await this.#connection.transport.close();
  }

  #stopWork(cause: SteadywireError): void {
    for (const stop of this.#work.values()) stop?.(cause);
  }
}
