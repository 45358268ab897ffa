import TinyQueue from 'tinyqueue';
import { startTimer } from '../timers.ts';
import type { Custody } from './custody.ts';
import type { Held } from './held.ts';

const BATCH_BYTES = 4 * 1024 * 1024;
/** What each message counts for at least, so that a batch of small ones is brief too. */
const LEAST_BYTES = 4096;
const RETRY_DELAY = 1000;

/**
 * Messages that the broker must move by itself, each at its time. Moving one reads it into memory, so they go a batch
 * at a time, and no faster than the store takes them.
 */
export class Agenda<Item extends { readonly held: Held }> {
  readonly #custody: Custody;
  readonly #move: (item: Item) => void;
  readonly #waiting = new TinyQueue<{ item: Item; dueAt: number; order: number }>(
    [],
    (a, b) => a.dueAt - b.dueAt || a.order - b.order,
  );
  #lastOrder = 0;
  #timer: NodeJS.Timeout | undefined;
  #isBusy = false;
  #isStopped = false;

  /** `move` must not throw. */
  constructor(custody: Custody, move: (item: Item) => void) {
    this.#custody = custody;
    this.#move = move;
  }

  add(item: Item, dueAt: number): void {
    this.#waiting.push({ item, dueAt, order: ++this.#lastOrder });
    if (this.#waiting.peek()?.item === item) this.#arm();
  }

  /** Takes back an item that found no room. */
  retry(item: Item): void {
    this.add(item, Date.now() + RETRY_DELAY);
  }

  stop(): void {
    this.#isStopped = true;
    clearTimeout(this.#timer);
  }

  #arm(): void {
    clearTimeout(this.#timer);
    const next = this.#waiting.peek();
    if (!next || this.#isBusy || this.#isStopped) return;
    this.#timer = startTimer(next.dueAt - Date.now(), () => this.#moveBatch());
  }

  #moveBatch(): void {
    const now = Date.now();
    this.#isBusy = true;
    for (let bytes = 0; bytes < BATCH_BYTES && (this.#waiting.peek()?.dueAt ?? Number.NaN) <= now; ) {
      const { item } = this.#waiting.pop() as { item: Item };
      bytes += Math.max(item.held.size, LEAST_BYTES);
      this.#move(item);
    }
    this.#custody.afterWrites(() => {
      this.#isBusy = false;
      this.#arm();
    });
  }
}
