/** What a consumer holds beyond the messages that it is running. */
export const MAX_BUFFERED_BYTES = 32 * 1024 * 1024;
/** Milliseconds of work kept in hand, beyond two round trips, for the pauses of the broker and the event loop. */
const SLACK = 25;
/** A round trip that costs a handler less than this share of its time is not worth a message in hand. */
const NEGLIGIBLE_WAIT = 0.02;
/** Each finished message earns so many in hand, so that one quick job cannot draw a whole backlog of slow ones. */
const GROWTH = 10;
/** A buffer that would take this many milliseconds to work through is better shared. */
const HOARD_TIME = 1000;
/** The weight of each new size in the average. */
const WEIGHT = 1 / 8;
/** The pace is that of about so many calls or milliseconds of work, whichever is less. One pause then barely shows. */
const MEMORY = { calls: 256, time: 100 };
/** A consumer that needs no more than so many times its capacity is slow beyond doubt. */
const SLOW = 4;

/**
 * - `paced`: others compete for the messages, so it holds only what its pace and round trip need.
 * - `bounded`: nobody competes, but a backlog may be waiting, so it grows once it knows how large the messages are.
 * - `eager`: a broker drops or diverts what a full consumer cannot take, so it shrinks only while it holds too much.
 */
export type WindowMode = 'paced' | 'bounded' | 'eager';

export interface WindowSettings {
  readonly mode: WindowMode;
  /** How many messages the application can run at once. */
  readonly capacity: number;
  /** The largest size. ActiveMQ replaces its default prefetch, and no other, by that of its policy. */
  readonly ceiling: number;
  /** The least time for each message, in milliseconds, that a rate limit allows. */
  readonly minInterval: number;
  /** How many messages this client's last consumer of the queue may have given back. */
  readonly returned?: number | undefined;
}

/** Where a consumer's unsettled messages are. */
export interface Load {
  /** With the application, or in its way until their next try. */
  readonly held: number;
  /** Waiting to be delivered. */
  readonly buffered: number;
  /** Those of the buffered that do not wait for their message group. */
  readonly takeable: number;
}

/** Works out a consumer's prefetch from what it measures. It does no I/O and reads no clock. */
export class PrefetchWindow {
  readonly #settings: WindowSettings;
  #size: number;
  #finished = 0;
  /** Averages, for one message. */
  #bytes = 0;
  #duration = 0;
  /** How many calls the average duration stands for. */
  #calls = 0;
  #roundTrip = Number.POSITIVE_INFINITY;

  constructor(settings: WindowSettings) {
    const { mode, capacity, ceiling, returned = 0 } = settings;
    this.#settings = settings;
    this.#size = mode === 'eager' ? ceiling : Math.min(ceiling, Math.max(capacity, returned));
  }

  get size(): number {
    return this.#size;
  }

  /** How many messages of the present size it may hold. */
  get affordable(): number {
    return Math.floor(MAX_BUFFERED_BYTES / this.#bytes);
  }

  /** There is a new consumer, perhaps on another broker. */
  reset(size: number): void {
    this.#size = size;
    this.#roundTrip = Number.POSITIVE_INFINITY;
  }

  noteArrival(bytes: number): void {
    this.#bytes += (bytes - this.#bytes) * (this.#bytes === 0 ? 1 : WEIGHT);
  }

  /** The application took `duration` milliseconds over `count` messages, side by side. Returns whether to review. */
  noteWork(count: number, duration: number): boolean {
    const kept = duration < 1 ? this.#calls : this.#calls * Math.exp(-duration / MEMORY.time);
    this.#calls = Math.min(MEMORY.calls, kept + 1);
    this.#duration += (duration - this.#duration) / this.#calls;
    this.#finished += count;
    const { ceiling } = this.#settings;
    return this.#size < ceiling || this.#interval * ceiling > SLACK;
  }

  noteRoundTrip(duration: number): void {
    this.#roundTrip = Math.min(this.#roundTrip, duration);
  }

  /** Whether it took these when it was faster than it is now, and should give them back. */
  isHoarding(buffered: number): boolean {
    return buffered > 2 * this.#size && buffered * this.#interval > HOARD_TIME;
  }

  /** Takes no more while the application holds any. */
  pause(): void {
    if (this.#settings.mode === 'paced') this.#size = 1;
  }

  /** Changes the size, where that is worth a command. `room` is how many the application has just asked for in vain. */
  review(load: Load, room: number): void {
    const { mode, capacity, ceiling } = this.#settings;
    if (this.#bytes === 0) return;
    const needed = Math.max(capacity, load.held + room);
    const { affordable } = this;
    if (mode === 'eager' && load.buffered <= affordable) {
      // By steps, since the broker may have a backlog that it would send all at once.
      if (room > 0 && load.buffered === 0) this.#size = Math.min(ceiling, Math.max(needed, this.#size * 2));
      return;
    }
    const wanted = mode === 'paced' ? load.buffered - load.takeable + this.#spare : affordable;
    const target = Math.min(ceiling, needed + Math.min(wanted, affordable));
    const size = this.#size;
    const isStalled = room > 0 && load.held + load.buffered >= size;
    const grows = target > size && mode !== 'eager' && (isStalled || target >= size * 1.2 || target === ceiling);
    // A size that it began with is no surplus until there is a pace to judge it by.
    const shrinks = target * 2 <= size && (mode !== 'paced' || this.#finished > 0);
    // At the ceiling a broker's policy may be in force, and any other number could be above it.
    const keepsPolicy = size === ceiling && load.buffered <= target && target > capacity * SLOW && wanted < affordable;
    if (grows || (shrinks && !keepsPolicy)) this.#size = target;
  }

  /**
   * In place of `review`, takes no more than the application can run. Of the `outstanding`, which the broker counts,
   * some are of no use to it: they wait for their group, for their next try or for an earlier acknowledgement.
   */
  keepSmall({ held, takeable }: Load, outstanding: number, room: number): void {
    const { capacity, ceiling } = this.#settings;
    const waiting = Math.min(this.affordable, outstanding - held - takeable);
    const target = Math.min(ceiling, Math.max(capacity, held + room) + waiting);
    if ((room > 0 && target > this.#size) || target * 2 <= this.#size) this.#size = target;
  }

  /** After a review, which began at the size `before`: keeps to `limit`, where that is worth a command. */
  keepWithin(limit: number, before: number, room: number): void {
    if (this.#size <= limit) return;
    const isWorthChanging = (room > 0 && limit > before) || limit * 2 <= before;
    this.#size = isWorthChanging ? limit : Math.min(this.#size, before);
  }

  /** Milliseconds for each message, with all handlers busy. */
  get #interval(): number {
    return Math.max(this.#duration / this.#settings.capacity, this.#settings.minInterval);
  }

  /** How many messages it must have in hand, so that no handler waits for the broker. */
  get #spare(): number {
    if (this.#finished === 0) return 0;
    const roundTrip = Number.isFinite(this.#roundTrip) ? this.#roundTrip : 0;
    const least = roundTrip > this.#duration * NEGLIGIBLE_WAIT ? 1 : 0;
    return Math.min(this.#finished * GROWTH, Math.max(least, Math.floor((2 * roundTrip + SLACK) / this.#interval)));
  }
}
