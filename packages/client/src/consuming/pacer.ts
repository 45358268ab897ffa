/** After this many milliseconds of delivering, the event loop gets a turn, for acknowledgements and keep-alives. */
const TIME_SLICE = 20;

/** Decides when the application runs: never inside the frame decoder, and never for long without a break. */
export class Pacer {
  readonly #run: () => void;
  #isWakeScheduled = false;
  #turnStartedAt: number | undefined;
  #wasCutShort = false;

  constructor(run: () => void) {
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

  /** If not, it runs again in the next turn of the event loop. */
  hasTimeLeft(): boolean {
    const now = performance.now();
    if (this.#turnStartedAt === undefined) {
      this.#turnStartedAt = now;
      setImmediate(() => this.#endTurn());
    }
    this.#wasCutShort = now - this.#turnStartedAt >= TIME_SLICE;
    return !this.#wasCutShort;
  }

  #endTurn(): void {
    this.#turnStartedAt = undefined;
    if (this.#wasCutShort) this.#run();
  }
}
