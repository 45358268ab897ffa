const MAX_PRODUCERS = 4096;

/** A producer's highest stored sequence, and the number of the journal file that says so. */
interface Mark {
  readonly sequence: number;
  readonly file: number;
}

/** The highest stored sequence of each recent producer. */
export class HighestSequences {
  /** Least recently used first. */
  readonly #marks = new Map<string, Mark>();

  get(producerId: string): number {
    return this.#marks.get(producerId)?.sequence ?? -1;
  }

  /** Notes a stored sequence. */
  raise(producerId: string, sequence: number, file: number): void {
    const known = this.#marks.get(producerId);
    this.#marks.delete(producerId);
    this.#marks.set(producerId, known && known.sequence > sequence ? known : { sequence, file });
    if (this.#marks.size <= MAX_PRODUCERS) return;
    const [oldest] = this.#marks.keys();
    this.#marks.delete(oldest as string);
  }

  [Symbol.iterator](): Iterator<[string, Mark]> {
    return this.#marks.entries();
  }
}
