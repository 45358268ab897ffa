import type { SteadywireError } from '@steadywire/errors';
import { PullTimeout } from '@steadywire/openwire';
import { aborted, limitWait, type WaitOptions } from '../wait.ts';
import type { Message } from './message.ts';
import { consumerClosed, type Reader, type Subscription } from './subscription.ts';

/** How long a receive that does not wait gives the broker to say whether it has a message. */
const POLL_TIMEOUT = 1000;

interface Waiter {
  readonly isPoll: boolean;
  resolve(message: Message | undefined): void;
  reject(error: SteadywireError): void;
}

/** Delivers a subscription's messages to those who ask for them, in the order of asking. */
export class Receiver {
  readonly subscription: Subscription;
  readonly #waiters = new Set<Waiter>();
  #failure: SteadywireError | undefined;
  /** When the application was given its last message, unless it has asked for another since. */
  #deliveredAt: number | undefined;

  /** `drain` gives the work that a graceful close should wait for. */
  constructor(subscription: Subscription, drain?: Reader['drain']) {
    this.subscription = subscription;
    subscription.reader = {
      onReady: () => this.#serve(),
      onExhausted: () => this.#onExhausted(),
      drain: () => {
        this.stop();
        return drain?.();
      },
    };
    void subscription.ended.then((cause) => this.stop(cause));
  }

  get isWaiting(): boolean {
    return this.#waiters.size > 0;
  }

  /** A message that is ready now, unless others are waiting for it. */
  takeNow({ signal }: WaitOptions): Message | undefined {
    const isAvailable = !this.isWaiting && !this.#failure && !signal?.aborted && this.subscription.deliveries.hasReady;
    this.#noteWork();
    return isAvailable ? this.#take(PullTimeout.forever) : undefined;
  }

  /** Undefined when the time is up, or a browse is over. */
  next({ timeout, signal }: WaitOptions): Promise<Message | undefined> {
    return new Promise((resolve, reject) => {
      if (this.#failure) throw this.#failure;
      if (signal?.aborted) throw aborted(signal);
      const { browser, prefetchSize } = this.subscription.info;
      const isPoll = timeout === 0 && prefetchSize === 0;
      const settling =
        <T>(settle: (value: T) => void) =>
        (value: T): void => {
          cancelLimit?.();
          this.#waiters.delete(waiter);
          settle(value);
        };
      const waiter: Waiter = { isPoll, resolve: settling(resolve), reject: settling(reject) };
      // A browse that merely stopped would look complete.
      const cancelLimit = limitWait({ timeout: isPoll ? POLL_TIMEOUT : timeout, signal }, (error) => {
        if (error.code === 'TIMEOUT' && !browser) waiter.resolve(undefined);
        else waiter.reject(error);
        // An idle consumer is soon closed anyway.
        if (!this.isWaiting && !this.subscription.deliveries.isIdle) this.subscription.cancelPull();
      });
      this.#waiters.add(waiter);
      this.#serve();
    });
  }

  /** Delivers no more. What has been delivered can still be acknowledged. */
  stop(cause: SteadywireError = consumerClosed()): void {
    this.#failure ??= cause;
    for (const waiter of this.#waiters) waiter.reject(cause);
  }

  #serve(): void {
    for (const waiter of this.#waiters) {
      const message = this.#take(waiter.isPoll ? PullTimeout.immediate : PullTimeout.forever);
      if (!message && !this.subscription.isBrowseOver) return;
      waiter.resolve(message);
    }
  }

  #take(pullTimeout: number): Message | undefined {
    const message = this.subscription.take(1, pullTimeout);
    if (message) this.#deliveredAt = this.subscription.takenAt;
    return message;
  }

  #noteWork(): void {
    if (this.#deliveredAt !== undefined) this.subscription.noteWork(1, performance.now() - this.#deliveredAt);
    this.#deliveredAt = undefined;
  }

  #onExhausted(): void {
    for (const waiter of this.#waiters) if (waiter.isPoll) waiter.resolve(undefined);
  }
}
