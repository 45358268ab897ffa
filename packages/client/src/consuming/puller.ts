import type { SteadywireError } from '@steadywire/errors';
import { type ConsumerInfo, MessagePull, PullTimeout } from '@steadywire/openwire';
import type { Connection } from '../connection.ts';

/** Fetches messages one by one for a consumer whose prefetch is zero. Pulls do not add up, so one is open at a time. */
export class Puller {
  readonly #connection: Connection;
  readonly #info: ConsumerInfo;
  readonly #onRefused: (cause: SteadywireError) => void;
  #open: MessagePull | undefined;
  /** A policy on the broker can replace the prefetch, for as long as the link lasts. */
  prefetch: number;

  constructor(connection: Connection, info: ConsumerInfo, onRefused: (cause: SteadywireError) => void) {
    this.#connection = connection;
    this.#info = info;
    this.#onRefused = onRefused;
    this.prefetch = info.prefetchSize;
  }

  /** Does nothing if the broker sends ahead. As a request, a pull waits out an outage. */
  pull(timeout: number): void {
    if (this.prefetch > 0 || this.#open?.timeout === timeout) return;
    this.forget();
    const { consumerId, destination } = this.#info;
    this.#open = MessagePull.create({ responseRequired: true, consumerId, destination, timeout });
    this.#connection.send(this.#open, (error) => error && this.#onRefused(error));
  }

  /** A broker has no way to withdraw a pull, but one that does not wait takes its place. */
  cancel(): void {
    if (this.#open) this.pull(PullTimeout.immediate);
  }

  /** The open pull has brought its message, or is no longer wanted. */
  forget(): void {
    if (this.#open) this.#connection.transport.cancel(this.#open);
    this.#open = undefined;
  }

  reset(): void {
    this.forget();
    this.prefetch = this.#info.prefetchSize;
  }
}
