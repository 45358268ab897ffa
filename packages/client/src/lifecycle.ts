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
    this.#isStartAwaited = true;
    return within(options, this.#connection.linked);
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
    const isLinked = this.#connection.state === 'connected';
    const work = isLinked ? this.#whileLinked(() => this.#finishWork(timeout, cause)) : undefined;
    await closeGracefully(
      timeout,
      work,
      async () => this.#hasBroker && this.#whileLinked(() => this.#disconnect(cause)),
    );
    this.end(cause);
  }

  /** Ends at once, and tells the listeners. */
  end(cause: SteadywireError): void {
    const { endCause, state, reporter } = this.#connection;
    if (endCause) return;
    const isAsked = this.#closeCause !== undefined;
    const reason =
      isAsked && cause !== this.#closeCause ? new SteadywireError('CLOSED', 'The client was closed', { cause }) : cause;
    this.#connection.end(reason);
    this.#stopWork(reason);
    this.#ended.resolve();
    // Whoever awaits the first connection gets its failure as a rejection.
    if (!isAsked && !(state === 'connecting' && this.#isStartAwaited)) reporter.report('error', cause);
    reporter.report('closed', isAsked ? undefined : cause);
  }

  /** A fanout with too few brokers to send still has some, which are owed acknowledgements and their backlogs. */
  get #hasBroker(): boolean {
    const { state, transport } = this.#connection;
    return state === 'connected' || (transport.status.members ?? []).some((member) => member.state === 'connected');
  }

  /** Runs a step of closing for as long as there is a link. */
  async #whileLinked(step: () => Promise<void>): Promise<void> {
    const { transport } = this.#connection;
    const linkLost = new Promise((resolve) => transport.once('interrupted', resolve));
    await Promise.race([step(), linkLost, transport.closed]);
  }

  /** Consumers go first, since their handlers may still send. */
  async #finishWork(timeout: number, cause: SteadywireError): Promise<void> {
    await this.#subscriptions.close(timeout);
    this.#stopWork(cause);
    await Promise.allSettled(this.#work.keys());
    await this.#outbox.close(cause);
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
