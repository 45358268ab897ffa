import type { SteadywireError } from '@steadywire/errors';
import { atMost, deferred } from '@steadywire/transports';
import { checkOptions } from '../checks.ts';
import { CLOSE_RULES, type CloseOptions, closeTimeout } from '../closing.ts';
import type { WaitOptions } from '../wait.ts';
import { type Message, openDeliveryOf } from './message.ts';
import { Receiver } from './receiver.ts';
import type { Reader, Subscription } from './subscription.ts';

/** Messages for `for await`. Leaving the loop closes the consumer, and what is unacknowledged goes back to the broker. */
export interface MessageStream extends AsyncIterableIterator<Message>, AsyncDisposable {
  /** Resolves when the broker has accepted the consumer, from when on a topic's messages reach it. */
  readonly ready: Promise<void>;
  /** Hands over nothing until `resume`. What is prefetched stays with this consumer. */
  pause(): void;
  /** Undoes `pause`. */
  resume(): void;
  /** Ends the loop from outside it, after the pass that is under way. */
  close(options?: CloseOptions): Promise<void>;
}

const DONE: IteratorReturnResult<undefined> = { done: true, value: undefined };

export class MessageIterator implements MessageStream {
  readonly #receiver: Receiver;
  readonly #wait: WaitOptions;
  readonly #loopEnded = deferred();
  /** The message that the loop's body is working on. */
  #current: Message | undefined;
  #closing: Promise<void> | undefined;

  constructor(subscribe: (reader: Reader) => Subscription, wait: WaitOptions) {
    this.#receiver = new Receiver(subscribe, (timeout) => this.close({ timeout }));
    this.#wait = wait;
    void this.#receiver.subscription.closed.then(this.#loopEnded.resolve);
  }

  get ready(): Promise<void> {
    return this.#receiver.subscription.accepted;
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
    this.#receiver.paused = true;
  }

  resume(): void {
    this.#receiver.paused = false;
  }

  async close(options: CloseOptions = {}): Promise<void> {
    checkOptions(options, CLOSE_RULES);
    this.#closing ??= this.#shutDown(closeTimeout(this.#receiver.subscription.host.connection, options));
    return this.#closing;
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
      const { info, host } = this.#receiver.subscription;
      if ((error as SteadywireError).code !== 'CLOSED' || (info.browser && host.connection.endCause)) throw error;
    }
    return this.#current ? { done: false, value: this.#current } : this.return();
  }

  async #shutDown(timeout: number): Promise<void> {
    const deadline = performance.now() + timeout;
    this.#receiver.stop();
    if (this.#current && openDeliveryOf(this.#current)) await atMost(timeout, this.#loopEnded.promise);
    await this.#receiver.close(deadline - performance.now());
  }
}
