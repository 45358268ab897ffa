import type { Message } from '@steadywire/openwire';

/**
 * Tells whether ActiveMQ may still be sending a durable subscription what its last consumer gave back.
 *
 * A broker that is short of memory turns from those to its store, and reads again any that are not yet acknowledged.
 * It counts each such duplicate as a new message, and so withholds as many later ones until it restarts. A consumer
 * that acknowledges each before it takes the next leaves none to be read again.
 */
export class DurableRestart {
  /** A close marks only the delivered messages as redelivered, so this many may come back unmarked. */
  #unmarked: number;
  /** By the broker's clock. */
  #firstDispatchAt: number | undefined;
  #isOver = false;

  constructor(largestPrefetch: number) {
    this.#unmarked = largestPrefetch;
  }

  get isOver(): boolean {
    return this.#isOver;
  }

  noteArrival({ persistent, redeliveryCounter, brokerInTime, brokerOutTime }: Message): void {
    if (this.#isOver) return;
    this.#firstDispatchAt ??= brokerOutTime;
    // Non-persistent messages have a cursor of their own, so a new one can pass those that were given back.
    if (persistent && brokerInTime > this.#firstDispatchAt) this.#unmarked = 0;
    this.#isOver = --this.#unmarked < 0 && redeliveryCounter === 0;
  }

  /** The link is lost, and the broker marks all that it takes back. */
  reset(): void {
    this.#isOver = false;
  }
}
