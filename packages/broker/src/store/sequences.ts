const MAX_PRODUCERS = 4096;

/** The highest stored sequence of each recent producer. */
export class Sequences {
  /** Least recently used first. */
  readonly #highest = new Map<string, number>();

  get(producerId: string): number {
    return this.#highest.get(producerId) ?? -1;
  }

  /** Notes a stored sequence. */
  raise(producerId: string, sequence: number): void {
    const highest = Math.max(sequence, this.get(producerId));
    this.#highest.delete(producerId);
    this.#highest.set(producerId, highest);
    if (this.#highest.size <= MAX_PRODUCERS) return;
    const [oldest] = this.#highest.keys();
    this.#highest.delete(oldest as string);
  }

  [Symbol.iterator](): Iterator<[string, number]> {
    return this.#highest.entries();
  }
}
