import { SteadywireError } from '@steadywire/errors';

/** How soon after a block the link's end must be read, to be put down to it. */
const AFTERMATH = 2000;

/** The loss of a link whose peer heard no keep-alives, because synchronous code held this process's event loop. */
export class BlockedEventLoopError extends SteadywireError {
  constructor(loss: string, duration: number) {
    const block = `this process's event loop was blocked for ${Math.round(duration)} ms`;
    const cure = 'Move long synchronous work to a worker thread, or raise wireFormat.maxInactivityDuration';
    super('CONNECTION_LOST', `${loss} after ${block}, so that it sent no keep-alives. ${cure}`);
  }
}

/** Notices from the gaps between a timer's ticks that the event loop was blocked for longer than a limit. */
export class LoopMonitor {
  readonly #limit: number;
  #tickedAt = performance.now();
  #block: { readonly duration: number; readonly endedAt: number } | undefined;

  constructor(limit: number) {
    this.#limit = limit;
  }

  /** The duration of a block that has only just ended. */
  get recentBlock(): number | undefined {
    this.tick();
    return this.#block && this.#tickedAt - this.#block.endedAt < AFTERMATH ? this.#block.duration : undefined;
  }

  tick(): void {
    const now = performance.now();
    if (now - this.#tickedAt > this.#limit) this.#block = { duration: now - this.#tickedAt, endedAt: now };
    this.#tickedAt = now;
  }
}
