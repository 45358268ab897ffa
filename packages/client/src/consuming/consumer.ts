import { SteadywireError } from '@steadywire/errors';
import { formatDestination } from '@steadywire/openwire';
import type { CloseOptions } from '../closing.ts';
import { channels, traced } from '../diagnostics.ts';
import { describeThrown } from '../reporter.ts';
import { type WaitOptions, within } from '../wait.ts';
import type { Delivery } from './delivery.ts';
import { type Message, openDeliveryOf } from './message.ts';
import type { Subscription } from './subscription.ts';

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
  readonly closed: Promise<SteadywireError | undefined>;
  readonly #subscription: Subscription;
  readonly #settings: HandlerSettings;
  #running = 0;
  #isStarted = false;
  #onIdle: (() => void) | undefined;

  constructor(subscription: Subscription, settings: HandlerSettings) {
    this.#subscription = subscription;
    this.#settings = settings;
    this.closed = subscription.ended.then((cause) => this.#onEnded(cause));
    subscription.reader = { holdsGroups: true, onReady: () => this.#fill(), drain: () => this.#drain() };
  }

  get paused(): boolean {
    return this.#subscription.isPaused;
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
    this.#subscription.isPaused = true;
  }

  resume(): void {
    this.#subscription.isPaused = false;
  }

  close(options?: CloseOptions): Promise<void> {
    return this.#subscription.close(options);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #drain(): Promise<void> | undefined {
    if (this.#running === 0) return undefined;
    return new Promise((resolve) => {
      this.#onIdle = resolve;
    });
  }

  #fill(): void {
    while (this.#isStarted) {
      const message = this.#subscription.take(this.#settings.concurrency - this.#running);
      if (!message) return;
      this.#run(message, openDeliveryOf(message, this.#subscription.connection) as Delivery);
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
    const { connection, info } = this.#subscription;
    const details = { message, durable: info.subscriptionName ?? undefined };
    return traced(channels.process, connection, details, async () => this.#settings.handler(message));
  }

  /** After a `nack`, the acknowledgement does nothing. */
  #finish(message: Message, delivery: Delivery): void {
    if (this.#settings.acknowledgesOnReturn) void message.ack();
    this.#subscription.deliveries.releaseGroup(delivery);
    if (--this.#running === 0) this.#onIdle?.();
  }

  async #onEnded(cause: SteadywireError | undefined): Promise<SteadywireError | undefined> {
    const { connection, info } = this.#subscription;
    if (this.#running > 0 && (!cause || cause.code === 'CLOSED')) {
      const text = `The consumer of ${formatDestination(info.destination)} was closed with ${this.#running} of its handlers still running. Their messages will be delivered again`;
      connection.reporter.report('warning', new SteadywireError('CLOSED', text));
    }
    if (!cause) await this.close();
    if (!cause || cause.code === 'CLOSED') return undefined;
    // A refusal at the start rejects `consume`, and the client reports its own end.
    if (this.#isStarted && !connection.endCause) {
      const text = `The consumer of ${formatDestination(info.destination)} has ended: ${cause.message}`;
      this.#report(new SteadywireError(cause.code, text, { cause }));
    }
    return cause;
  }

  #report(error: SteadywireError): void {
    this.#subscription.connection.reporter.report('error', error);
  }
}

function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as PromiseLike<unknown> | undefined)?.then === 'function';
}
