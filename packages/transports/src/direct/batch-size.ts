const KIB = 1024;
const LEAST = 16 * KIB;
const MOST = 1024 * KIB;
/** A batch may have this much for each millisecond that the quickest commit took. More would gain little speed. */
const PER_MILLISECOND = 256 * KIB;
/** How long batches stay small after the broker has pushed back, which a mere pause can look like. */
const SHRUNK_FOR = 300_000;

/**
 * How many bytes the next batch may have, as ActiveMQ counts them. An open batch takes memory from its queue, and so
 * from the broker's other clients. So batches start small, grow only as far as pays, and shrink on any push-back.
 */
export class BatchSize {
  #bytes = 4 * LEAST;
  #quickestCommit = Number.POSITIVE_INFINITY;
  #shrunkUntil = 0;

  get bytes(): number {
    return this.#bytes;
  }

  /** A larger message goes plain. Until the broker pushes back, one may be a batch of its own. */
  get largestMessage(): number {
    return this.#shrunkUntil > 0 ? this.#bytes : MOST;
  }

  noteCommitted(bytes: number, milliseconds: number, now: number): void {
    this.#quickestCommit = Math.min(this.#quickestCommit, milliseconds);
    if (now < this.#shrunkUntil) return;
    this.#shrunkUntil = 0;
    const worthwhile = Math.min(MOST, PER_MILLISECOND * Math.max(1, this.#quickestCommit));
    this.#bytes = Math.min(worthwhile, Math.max(this.#bytes, 2 * bytes));
  }

  notePushBack(bytes: number, now: number): void {
    this.#bytes = Math.max(LEAST, Math.min(this.#bytes, bytes) / 4);
    this.#shrunkUntil = now + SHRUNK_FOR;
  }
}
