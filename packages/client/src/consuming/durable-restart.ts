import type { Message } from '@steadywire/openwire';

const DEFAULT_PRIORITY = 4;

/**
 * Tells whether ActiveMQ may still be sending a durable subscription what its last consumer gave back.
 *
 * A broker that is short of memory turns from those to its store, and reads again any that are not yet acknowledged.
 * It counts each such duplicate as a new message, and so withholds as many later ones until it restarts. A consumer
 * that acknowledges each before it takes the next leaves none to be read again.
 */
export class DurableRestart {
  readonly #largestPrefetch: number;
  /** A close marks only the delivered messages as redelivered, so this many may come back unmarked. */
  #unmarked: number;
  /** How many have come that may have passed those that were given back. */
  #passing = 0;
  #lowestPriority = DEFAULT_PRIORITY;
  /** By the broker's clock. */
  #firstDispatchAt: number | undefined;
  #isOver = false;

  constructor(largestPrefetch: number) {
    this.#largestPrefetch = this.#unmarked = largestPrefetch;
  }

  get isOver(): boolean {
    return this.#isOver;
  }

  noteArrival({ persistent, priority, redeliveryCounter, brokerInTime, brokerOutTime }: Message): void {
    if (persistent && priority < this.#lowestPriority) this.#lowestPriority = priority;
    if (this.#isOver) return;
    this.#firstDispatchAt ??= brokerOutTime;
    // A non-persistent message has a cursor of its own, so it can pass others, as can one of higher priority. Enough of
    // them end the wait all the same, since there may be no others.
    const mayHavePassed = !persistent || priority > this.#lowestPriority;
    if (!mayHavePassed && brokerInTime > this.#firstDispatchAt) this.#unmarked = 0;
    const isPast = mayHavePassed ? ++this.#passing > this.#largestPrefetch : --this.#unmarked < 0;
    this.#isOver = isPast && redeliveryCounter === 0;
  }

  /** The link is lost, and the broker marks all that it takes back. */
  reset(): void {
    this.#passing = 0;
    this.#isOver = false;
  }
}
