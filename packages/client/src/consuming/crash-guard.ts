import { messageOf, SteadywireError } from '@steadywire/errors';

/** A message is dead-lettered once this many processes have ended in the middle of it. */
export const MAX_CRASHES = 4;
/** After the broker has failed to keep a marker, suspects are handled without one for this long. */
const REST = 60_000;

/** Markers on the broker, which outlive this process. */
export interface Markers {
  count(key: string): Promise<number>;
  add(key: string): Promise<void>;
  /** Takes away up to so many. It waits out an outage. */
  remove(key: string, count: number): Promise<void>;
}

/**
 * Finds the message that kills its process. A broker's delivery count cannot: it also rises with each lost link, and
 * for all that was prefetched. So a suspect is handled alone, with a marker on the broker that any survivor takes away.
 */
export class CrashGuard {
  readonly #markers: Markers;
  readonly #warn: (warning: SteadywireError) => void;
  /** One trial at a time, so that two suspects cannot be blamed for each other. */
  #lastTrial: Promise<unknown> = Promise.resolve();
  #open: { readonly key: string; readonly count: number } | undefined;
  #removing: Promise<void> | undefined;
  #restUntil = 0;

  constructor(markers: Markers, warn: (warning: SteadywireError) => void) {
    this.#markers = markers;
    this.#warn = warn;
  }

  /** Calls `handle`, or `condemn` if the message has killed too many processes. Neither may throw. */
  trial(key: string, handle: () => Promise<void>, condemn: () => void): Promise<void> {
    const trial = this.#lastTrial.then(async () => {
      const crashes = await this.#mark(key);
      if (crashes >= MAX_CRASHES) condemn();
      else await handle();
      await this.acquit();
    });
    this.#lastTrial = trial;
    return trial;
  }

  /** Takes the open trial's markers away. After a lost link, another worker must not take them for crashes. */
  async acquit(): Promise<void> {
    const open = this.#open;
    this.#open = undefined;
    if (open) this.#removing = this.#markers.remove(open.key, open.count).catch((cause) => this.#rest(cause));
    await this.#removing;
  }

  /** Returns how many markers there were. */
  async #mark(key: string): Promise<number> {
    if (performance.now() < this.#restUntil) return 0;
    let count: number | undefined;
    try {
      count = await this.#markers.count(key);
      if (count < MAX_CRASHES) await this.#markers.add(key);
    } catch (cause) {
      this.#rest(cause);
    }
    // A marker whose send failed may be there all the same.
    if (count !== undefined) this.#open = { key, count: count < MAX_CRASHES ? count + 1 : count };
    return count ?? 0;
  }

  #rest(cause: unknown): void {
    const code = cause instanceof SteadywireError ? cause.code : 'BROKER_ERROR';
    if (code === 'CLOSED') return;
    const text = `A message that crashes this process cannot be recognised: ${messageOf(cause)}`;
    if (this.#restUntil === 0) this.#warn(new SteadywireError(code, text, { cause }));
    this.#restUntil = performance.now() + REST;
  }
}
