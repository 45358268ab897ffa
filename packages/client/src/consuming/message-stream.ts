import type { SteadywireError } from '@steadywire/errors';
import { deferred } from '@steadywire/transports';
import type { CloseOptions } from '../closing.ts';
import type { WaitOptions } from '../wait.ts';
import { type Message, openDeliveryOf } from './message.ts';
import { Receiver } from './receiver.ts';
import type { Subscription } from './subscription.ts';

/** Messages for `for await`. Leaving the loop closes the consumer, and what is unacknowledged goes back to the broker. */
export interface MessageStream extends AsyncIterableIterator<Message>, AsyncDisposable {
  /** Resolves when the broker has accepted the consumer, from when on a topic's messages reach it. */
  readonly ready: Promise<void>;
  /** Delivers nothing until `resume`. Unless `prefetch` was given, a queue gets its waiting messages back. */
  pause(): void;
  /** Undoes `pause`. */
  resume(): void;
  /** Ends the loop from outside it, after the pass that is under way. */
  close(options?: CloseOptions): Promise<void>;
}

const DONE: IteratorReturnResult<undefined> = { done: true, value: undefined };

export class MessageIterator implements MessageStream {
  readonly #subscription: Subscription;
  readonly #receiver: Receiver;
  readonly #wait: WaitOptions;
  readonly #loopEnded = deferred();
  /** The message that the loop's body is working on. */
  #current: Message | undefined;

  constructor(subscription: Subscription, wait: WaitOptions) {
    this.#subscription = subscription;
    this.#receiver = new Receiver(subscription, () =>
      this.#current && openDeliveryOf(this.#current, subscription.connection) ? this.#loopEnded.promise : undefined,
    );
    this.#wait = wait;
  }

  get ready(): Promise<void> {
    return this.#subscription.accepted;
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  next(): Promise<IteratorResult<Message>> {
    this.#current = this.#receiver.takeNow(this.#wait);
    return this.#current ? Promise.resolve({ done: false, value: this.#current }) : this.#waitForNext();
  }

  async return(): Promise<IteratorResult<Message>> {
    this.#loopEnded.resolve();
    await this.close();
    return DONE;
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

  async [Symbol.asyncDispose](): Promise<void> {
    await this.return();
  }

  async #waitForNext(): Promise<IteratorResult<Message>> {
    try {
      this.#current = await this.#receiver.next(this.#wait);
    } catch (error) {
      await this.return();
      // A browse that the client's close cuts short must not pass for a whole one.
      const { info, connection } = this.#subscription;
      if ((error as SteadywireError).code !== 'CLOSED' || (info.browser && connection.endCause)) throw error;
    }
    return this.#current ? { done: false, value: this.#current } : this.return();
  }
}
