import { SteadywireError } from '@steadywire/errors';
import { PullTimeout } from '@steadywire/openwire';
import { atMost } from '@steadywire/transports';
import { GOODBYE_TIMEOUT } from '../closing.ts';
import { aborted, limitWait, type WaitOptions } from '../wait.ts';
import type { Message } from './message.ts';
import type { Reader, Subscription } from './subscription.ts';

/** How long a receive that does not wait gives the broker to say whether it has a message. */
const POLL_TIMEOUT = 1000;

interface Waiter {
  readonly isPoll: boolean;
  resolve(message: Message | undefined): void;
  reject(error: SteadywireError): void;
}

/** Hands a subscription's messages to those who ask for them, in the order of asking. */
export class Receiver {
  readonly subscription: Subscription;
  readonly #waiters = new Set<Waiter>();
  #failure: SteadywireError | undefined;
  #isPaused = false;

  constructor(subscribe: (reader: Reader) => Subscription, close: Reader['close']) {
    this.subscription = subscribe({
      onReady: () => this.#serve(),
      onExhausted: () => this.#onExhausted(),
      onFailed: (cause) => this.stop(cause),
      close,
    });
  }

  get isWaiting(): boolean {
    return this.#waiters.size > 0;
  }

  set paused(isPaused: boolean) {
    this.#isPaused = isPaused;
    this.subscription.wake();
  }

  /** A message that is ready now, unless others are waiting for it. */
  takeNow({ signal }: WaitOptions): Message | undefined {
    const isAvailable = !this.isWaiting && !this.#failure && !signal?.aborted && this.subscription.deliveries.hasReady;
    return isAvailable ? this.#take(false) : undefined;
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
      const cancelLimit = limitWait({ timeout: isPoll ? POLL_TIMEOUT : timeout, signal }, (error) =>
        error.code === 'TIMEOUT' && !browser ? waiter.resolve(undefined) : waiter.reject(error),
      );
      this.#waiters.add(waiter);
      this.#serve();
    });
  }

  /** Hands over no more. What has been handed over can still be acknowledged. */
  stop(cause: SteadywireError = new SteadywireError('CLOSED', 'The consumer was closed')): void {
    this.#failure ??= cause;
    for (const waiter of this.#waiters) waiter.reject(cause);
  }

  async close(timeout: number): Promise<void> {
    this.stop();
    await atMost(Math.max(GOODBYE_TIMEOUT, timeout), this.subscription.close());
  }

  #take(isPoll: boolean): Message | undefined {
    if (this.#isPaused || this.subscription.deliveries.blockingDelays > 0) return undefined;
    return this.subscription.take(false, isPoll ? PullTimeout.immediate : PullTimeout.forever);
  }

  #serve(): void {
    for (const waiter of this.#waiters) {
      const message = this.#take(waiter.isPoll);
      if (!message && !this.subscription.isBrowseOver) return;
      waiter.resolve(message);
    }
  }

  #onExhausted(): void {
    for (const waiter of this.#waiters) if (waiter.isPoll) waiter.resolve(undefined);
  }
}
