/** Past either bound the oldest is forgotten, which can only let a message through twice. */
const MAX_STREAMS = 20_000;
const MAX_RANGES = 250_000;

/**
 * Sets of sequence numbers, one for each named stream, kept as ranges. A consumer that moves to another broker of a
 * fanout meets there all that was ever fanned out to it, far more than could be remembered one by one.
 */
export class SequenceSet {
  /** The first and last of each range, in rising order. The stream that has been idle longest comes first. */
  readonly #streams = new Map<string, number[]>();
  #latest: string | undefined;
  #rangeCount = 0;

  has(stream: string, sequence: number): boolean {
    const bounds = this.#streams.get(stream) ?? [];
    return sequence <= (bounds[placeAfter(bounds, sequence) - 1] ?? Number.NEGATIVE_INFINITY);
  }

  add(stream: string, sequence: number): void {
    if (this.has(stream, sequence)) return;
    const bounds = this.#touch(stream);
    const place = placeAfter(bounds, sequence);
    const joinsLower = bounds[place - 1] === sequence - 1;
    const joinsUpper = bounds[place] === sequence + 1;
    if (joinsLower && joinsUpper) bounds.splice(place - 1, 2);
    else if (joinsLower) bounds[place - 1] = sequence;
    else if (joinsUpper) bounds[place] = sequence;
    else bounds.splice(place, 0, sequence, sequence);
    this.#rangeCount += 1 - Number(joinsLower) - Number(joinsUpper);
    if (this.#rangeCount > MAX_RANGES || this.#streams.size > MAX_STREAMS) this.#forgetOldest();
  }

  #touch(stream: string): number[] {
    const bounds = this.#streams.get(stream) ?? [];
    if (stream !== this.#latest) this.#streams.delete(stream);
    this.#streams.set(stream, bounds);
    this.#latest = stream;
    return bounds;
  }

  /** Frees a tenth at a time, so that it is rare. */
  #forgetOldest(): void {
    for (const [stream, bounds] of this.#streams) {
      const excess = this.#streams.size > MAX_STREAMS * 0.9 ? bounds.length : this.#rangeCount - MAX_RANGES * 0.9;
      if (excess <= 0) return;
      this.#rangeCount -= bounds.splice(0, excess * 2).length / 2;
      if (bounds.length === 0) this.#streams.delete(stream);
    }
  }
}

/** The index of the first range that starts above the sequence. */
function placeAfter(bounds: readonly number[], sequence: number): number {
  let [low, high] = [0, bounds.length / 2];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((bounds[middle * 2] as number) <= sequence) low = middle + 1;
    else high = middle;
  }
  return low * 2;
}
