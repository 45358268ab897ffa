import { type BackoffPolicy, longestDelay } from '../backoff.ts';

/** Unless `maxReconnectDelay` is written, no client waits longer than this to look for its broker. */
const MAX_PASS_INTERVAL = 2000;

/**
 * Keeps two paces apart. Passes over the addresses come often, so that a client is back soon after its broker. The
 * documented back-off says which of them count as attempts, and how often a broker that is there may be troubled.
 */
export class AttemptSchedule {
  /** The back-off between passes. */
  readonly passes: BackoffPolicy;
  readonly #documented: BackoffPolicy;
  #dueAt = 0;

  constructor(documented: BackoffPolicy, isLongestDelayWritten: boolean) {
    const { maxReconnectDelay, initialReconnectDelay } = documented;
    const cap = Math.min(maxReconnectDelay, Math.max(MAX_PASS_INTERVAL, initialReconnectDelay));
    this.#documented = documented;
    this.passes = isLongestDelayWritten ? documented : { ...documented, maxReconnectDelay: cap };
  }

  /** Milliseconds until a failed pass counts as an attempt again. */
  get timeLeft(): number {
    return Math.max(0, this.#dueAt - performance.now());
  }

  /** Call after so many failures in a row. Returns the longest wait until the next attempt. */
  plan(failures: number, passDelay: number): number {
    const longest = longestDelay(this.#documented, failures);
    const cap = this.passes.maxReconnectDelay;
    // The pass that counts comes up to one interval after it is due.
    const wait = longest > cap ? longest / 2 + Math.random() * Math.max(0, longest / 2 - cap) : 0;
    this.#dueAt = performance.now() + wait;
    return Math.max(longest, passDelay);
  }

  reset(): void {
    this.#dueAt = 0;
  }
}
