// A client that reconnects sends again whatever was not confirmed. A replay may be suppressed only if the first
// copy was really taken, so the broker remembers exactly which sequences it took, and not merely the highest.
import { forgetOlderHalf } from '../collections.ts';

const MAX_STREAMS = 4096;
const MAX_RUNS = 1024;

/** A set of sequence numbers, kept as runs of consecutive ones. The oldest are forgotten in time. */
export class Sequences {
  /** In rising order. */
  readonly #runs: { first: number; last: number }[] = [];

  has(sequence: number): boolean {
    return (this.#runs[this.#indexFor(sequence)]?.last ?? Number.NaN) >= sequence;
  }

  add(sequence: number): void {
    const index = this.#indexFor(sequence);
    const run = this.#runs[index];
    if (run && run.last >= sequence) return;
    if (run?.last === sequence - 1) run.last = sequence;
    else this.#runs.splice(index + 1, 0, { first: sequence, last: sequence });
    if (this.#runs.length > MAX_RUNS) this.#runs.splice(0, MAX_RUNS / 4);
  }

  delete(sequence: number): void {
    const index = this.#indexFor(sequence);
    const run = this.#runs[index];
    if (!run || run.last < sequence) return;
    const parts = [
      { first: run.first, last: sequence - 1 },
      { first: sequence + 1, last: run.last },
    ];
    this.#runs.splice(index, 1, ...parts.filter(({ first, last }) => first <= last));
  }

  /** The last run that starts at or before a sequence, or -1. That is nearly always the last of all. */
  #indexFor(sequence: number): number {
    let index = this.#runs.length - 1;
    while (index >= 0 && (this.#runs[index]?.first as number) > sequence) index--;
    return index;
  }
}

/** The sequences taken from the most recent streams. A stream is what one producer sends to one destination. */
export class Replays {
  readonly #streams = new Map<string, Sequences>();

  takenFrom(stream: string): Sequences {
    const sequences = this.#streams.get(stream) ?? new Sequences();
    this.keep(stream, sequences);
    return sequences;
  }

  /** Makes a stream the most recent. */
  keep(stream: string, sequences: Sequences): void {
    this.#streams.delete(stream);
    if (this.#streams.set(stream, sequences).size > MAX_STREAMS) forgetOlderHalf(this.#streams);
  }
}
