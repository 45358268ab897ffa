import TinyQueue from 'tinyqueue';
import { startTimer } from '../timers.ts';
import type { MessageManager } from './message-manager.ts';
import type { MessageReference } from './reference.ts';

const BATCH_BYTES = 4 * 1024 * 1024;
/** The least that a message counts for, so that a batch of small ones does not run long either. */
const LEAST_BYTES = 4096;
const RETRY_DELAY = 1000;

interface Timed<Item> {
  readonly item: Item;
  readonly dueAt: number;
  readonly order: number;
}

function byDueTime(a: Timed<unknown>, b: Timed<unknown>): number {
  return a.dueAt - b.dueAt || a.order - b.order;
}

/**
 * Messages that the broker must move by itself, each at its due time. Moving one reads it into memory, so they go a
 * batch at a time, and no faster than the store accepts them.
 */
export class TimerQueue<Item extends { readonly reference: MessageReference }> {
  readonly #messages: MessageManager;
  readonly #move: (item: Item) => void;
  #waiting = new TinyQueue<Timed<Item>>([], byDueTime);
  #lastOrder = 0;
  #timer: NodeJS.Timeout | undefined;
  #isBusy = false;
  readonly #onIdle: (() => void)[] = [];
  #isStopped = false;

  /** `move` must not throw. */
  constructor(messages: MessageManager, move: (item: Item) => void) {
    this.#messages = messages;
    this.#move = move;
  }

  add(item: Item, dueAt: number): void {
    this.#waiting.push({ item, dueAt, order: ++this.#lastOrder });
    if (this.#waiting.peek()?.item === item) this.#arm();
  }

  /** Adds an item again, for a later attempt, after it found no space. */
  retry(item: Item): void {
    this.add(item, Date.now() + RETRY_DELAY);
  }

  /** Calls back once no batch is being stored. Only then is every item in the queue. */
  whenIdle(callback: () => void): void {
    if (this.#isBusy) this.#onIdle.push(callback);
    else callback();
  }

  toArray(): Item[] {
    return this.#waiting.data.toSorted(byDueTime).map(({ item }) => item);
  }

  removeWhere(test: (item: Item) => boolean): void {
    this.#waiting = new TinyQueue(
      this.#waiting.data.filter(({ item }) => !test(item)),
      byDueTime,
    );
    this.#arm();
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
      bytes += Math.max(item.reference.size, LEAST_BYTES);
      this.#move(item);
    }
    this.#messages.afterWrites(() => {
      this.#isBusy = false;
      for (const callback of this.#onIdle.splice(0)) callback();
      this.#arm();
    });
  }
}
