/** After this many milliseconds of delivering, the event loop gets a turn, for acknowledgements and keep-alives. */
const TIME_SLICE = 20;

/** The time that all of a client's consumers together may take from one turn of the event loop. */
export class TimeSlice {
  /** Those that ran out of time, in the order in which they go on. */
  readonly #waiting = new Set<() => void>();
  #turnStartedAt: number | undefined;
  /** When it last read the clock, which is just before a message is taken. */
  checkedAt = 0;

  /** If not, `resume` is called in a later turn. */
  hasTimeLeft(resume: () => void): boolean {
    const now = performance.now();
    this.checkedAt = now;
    if (this.#turnStartedAt === undefined) {
      this.#turnStartedAt = now;
      setImmediate(() => this.#endTurn());
    }
    if (now - this.#turnStartedAt < TIME_SLICE) return true;
    this.#waiting.add(resume);
    return false;
  }

  #endTurn(): void {
    this.#turnStartedAt = undefined;
    for (const resume of [...this.#waiting]) {
      if (!this.hasTimeLeft(resume)) return;
      this.#waiting.delete(resume);
      resume();
    }
  }
}

/** Decides when one consumer's application runs: never inside the frame decoder, and never for long without a break. */
export class Pacer {
  readonly #slice: TimeSlice;
  readonly #run: () => void;
  #isWakeScheduled = false;

  constructor(slice: TimeSlice, run: () => void) {
    this.#slice = slice;
    this.#run = run;
  }

  /** Runs once after the present chunk of frames, however often it is called. */
  wake(): void {
    if (this.#isWakeScheduled) return;
    this.#isWakeScheduled = true;
    queueMicrotask(() => {
      this.#isWakeScheduled = false;
      this.#run();
    });
  }

  /** If not, it runs again in a later turn of the event loop. */
  hasTimeLeft(): boolean {
    return this.#slice.hasTimeLeft(this.#run);
  }
}
