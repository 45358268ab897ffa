import Denque from 'denque';

/** At most `count` messages in any `per` milliseconds. */
export interface RateLimit {
  /** How many messages. */
  readonly count: number;
  /** Milliseconds. */
  readonly per: number;
}

/** Keeps to a rate limit over a sliding window, so that no burst doubles up at the edge of a period. */
export class RateLimiter {
  readonly #limit: RateLimit;
  readonly #onAllowed: () => void;
  readonly #starts = new Denque<number>();
  #timer: NodeJS.Timeout | undefined;

  constructor(limit: RateLimit, onAllowed: () => void) {
    this.#limit = limit;
    this.#onAllowed = onAllowed;
  }

  /** How many messages may start now. After a zero, `onAllowed` is called when that changes. */
  allowance(): number {
    const { count, per } = this.#limit;
    const now = performance.now();
    while (this.#starts.length > 0 && (this.#starts.peekFront() as number) + per <= now) this.#starts.shift();
    if (this.#starts.length < count) return count - this.#starts.length;
    const wait = Math.ceil((this.#starts.peekFront() as number) + per - now);
    this.#timer ??= setTimeout(() => {
      this.#timer = undefined;
      this.#onAllowed();
    }, wait);
    return 0;
  }

  noteStart(count: number): void {
    const now = performance.now();
    for (let left = count; left > 0; left--) this.#starts.push(now);
  }

  stop(): void {
    clearTimeout(this.#timer);
  }
}
