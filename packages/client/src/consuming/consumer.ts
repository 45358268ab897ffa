import { SteadywireError } from '@steadywire/errors';
import { formatDestination } from '@steadywire/openwire';
import { atMost, deferred } from '@steadywire/transports';
import { checkOptions } from '../checks.ts';
import { CLOSE_RULES, type CloseOptions, closeTimeout, GOODBYE_TIMEOUT } from '../closing.ts';
import { channels, traced } from '../diagnostics.ts';
import { describeThrown } from '../reporter.ts';
import { type WaitOptions, within } from '../wait.ts';
import type { Delivery } from './delivery.ts';
import { type Message, openDeliveryOf } from './message.ts';
import type { Reader, Subscription } from './subscription.ts';

/** Handles one message. Returning acknowledges it; throwing has it redelivered, and in the end dead-lettered. */
export type MessageHandler = (message: Message) => unknown;

/** A running `consume`. */
export interface Consumer extends AsyncDisposable {
  /** Whether `pause` is in effect. */
  readonly paused: boolean;
  /** Resolves when the consumer has ended: with nothing after `close`, or with the error that ended it. */
  readonly closed: Promise<SteadywireError | undefined>;
  /** Starts no more handlers until `resume`. What is prefetched stays with this consumer. */
  pause(): void;
  /** Undoes `pause`. */
  resume(): void;
  /**
   * Starts no more handlers, waits for the running ones, and gives the rest of the messages back to the broker.
   * A handler may call it, but would wait for itself if it awaited it.
   */
  close(options?: CloseOptions): Promise<void>;
}

export interface HandlerSettings {
  readonly handler: MessageHandler;
  readonly concurrency: number;
  readonly acknowledgesOnReturn: boolean;
}

/** Runs a handler over a subscription's messages, so many at a time. */
export class HandlerPool implements Consumer {
  readonly #subscription: Subscription;
  readonly #settings: HandlerSettings;
  readonly #closed = deferred<SteadywireError | undefined>();
  readonly #handlersDone = deferred();
  #running = 0;
  #isStarted = false;
  #isPaused = false;
  #closing: Promise<void> | undefined;

  constructor(subscribe: (reader: Reader) => Subscription, settings: HandlerSettings) {
    this.#settings = settings;
    this.#subscription = subscribe({
      onReady: () => this.#fill(),
      onFailed: (cause) => this.#onFailed(cause),
      close: (timeout) => this.close({ timeout }),
    });
  }

  get paused(): boolean {
    return this.#isPaused;
  }

  get closed(): Promise<SteadywireError | undefined> {
    return this.#closed.promise;
  }

  /** Resolves once the broker has accepted the consumer. If it rejects, the consumer is gone. */
  async start(wait: WaitOptions): Promise<this> {
    try {
      await within(wait, this.#subscription.accepted);
    } catch (error) {
      void this.close({ timeout: 0 });
      throw error;
    }
    // A turn later, so that the caller has the consumer in hand before a handler refers to it.
    setImmediate(() => {
      this.#isStarted = true;
      this.#fill();
    });
    return this;
  }

  pause(): void {
    this.#isPaused = true;
  }

  resume(): void {
    this.#isPaused = false;
    this.#subscription.wake();
  }

  async close(options: CloseOptions = {}): Promise<void> {
    checkOptions(options, CLOSE_RULES);
    this.#closing ??= this.#shutDown(closeTimeout(this.#subscription.host.connection, options));
    return this.#closing;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async #shutDown(timeout: number): Promise<void> {
    const deadline = performance.now() + timeout;
    if (this.#running > 0) await atMost(timeout, Promise.race([this.#handlersDone.promise, this.closed]));
    await atMost(Math.max(GOODBYE_TIMEOUT, deadline - performance.now()), this.#subscription.close());
    this.#closed.resolve(undefined);
  }

  #fill(): void {
    const subscription = this.#subscription;
    const { concurrency } = this.#settings;
    while (
      this.#isStarted &&
      !this.#isPaused &&
      !this.#closing &&
      this.#running + subscription.deliveries.blockingDelays < concurrency
    ) {
      const message = subscription.take(true);
      if (!message) return;
      this.#run(message, openDeliveryOf(message) as Delivery);
    }
  }

  #run(message: Message, delivery: Delivery): void {
    this.#running++;
    let result: unknown;
    try {
      result = channels.process.hasSubscribers ? this.#handleTraced(message) : this.#settings.handler(message);
    } catch (error) {
      result = Promise.reject(error);
    }
    if (!isThenable(result)) {
      this.#finish(message, delivery);
      return;
    }
    Promise.resolve(result).then(
      () => {
        this.#finish(message, delivery);
        this.#fill();
      },
      (cause) => {
        void message.nack(cause);
        this.#finish(message, delivery);
        const last = delivery.rejection === undefined ? '' : ', the last';
        const where = `message ${message.id} from ${message.destination} (delivery ${message.deliveryCount}${last})`;
        this.#report(
          new SteadywireError('HANDLER_FAILED', `The handler failed on ${where}: ${describeThrown(cause)}`, { cause }),
        );
        this.#fill();
      },
    );
  }

  #handleTraced(message: Message): Promise<unknown> {
    const { host, info } = this.#subscription;
    const details = { message, durable: info.subscriptionName ?? undefined };
    return traced(channels.process, host.connection, details, async () => this.#settings.handler(message));
  }

  /** After a `nack`, the acknowledgement does nothing. */
  #finish(message: Message, delivery: Delivery): void {
    if (this.#settings.acknowledgesOnReturn) void message.ack();
    this.#subscription.deliveries.releaseGroup(delivery);
    if (--this.#running === 0 && this.#closing) this.#handlersDone.resolve();
  }

  #onFailed(cause: SteadywireError): void {
    this.#closed.resolve(cause.code === 'CLOSED' ? undefined : cause);
    // A refusal at the start rejects `consume`, and the client reports its own end.
    if (!this.#isStarted || cause.code === 'CLOSED' || this.#subscription.host.connection.endCause) return;
    const destination = formatDestination(this.#subscription.info.destination);
    this.#report(
      new SteadywireError(cause.code, `The consumer of ${destination} has ended: ${cause.message}`, { cause }),
    );
  }

  #report(error: SteadywireError): void {
    this.#subscription.host.connection.reporter.report('error', error);
  }
}

function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as PromiseLike<unknown> | undefined)?.then === 'function';
}
