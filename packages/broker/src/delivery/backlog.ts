import type { Held } from '../custody/held.ts';
import { Line } from './line.ts';

const HIGHEST_PRIORITY = 9;

/** What is known of a message that has been dispatched before. */
export interface History {
  /** The sequence of its first dispatch, which is its place among the messages that come back. */
  readonly order: number;
  readonly redeliveries: number;
}

/** The messages that wait in a queue: by priority if that counts, then those that came back, then by arrival. */
export class Backlog {
  size = 0;
  readonly #isPrioritized: boolean;
  /** Two for each priority, the highest first: one of messages that came back, and one of new messages. */
  readonly #lines: Line[];
  readonly #histories = new Map<Held, History>();

  constructor(isPrioritized: boolean) {
    this.#isPrioritized = isPrioritized;
    this.#lines = Array.from({ length: isPrioritized ? (HIGHEST_PRIORITY + 1) * 2 : 2 }, () => new Line());
  }

  push(held: Held): void {
    this.#lineFor(held, false).push(held);
    this.size++;
  }

  /** Puts messages back in the places that they had. */
  putBack(returned: readonly (History & { readonly held: Held })[]): void {
    for (const { held, order, redeliveries } of returned) this.#histories.set(held, { order, redeliveries });
    this.size += returned.length;
    const orderOf = (held: Held): number => (this.#histories.get(held) as History).order;
    const earlier = this.#lines.flatMap((line, index) => (index % 2 === 0 ? line.extract(() => true) : []));
    const all = earlier.concat(returned.map(({ held }) => held)).sort((a, b) => orderOf(a) - orderOf(b));
    for (const held of all) this.#lineFor(held, true).push(held);
  }

  /** Takes out the first message that the reader wants and has not passed over before. */
  take(reader: object, wants: (held: Held) => boolean): Held | undefined {
    for (const line of this.#lines) {
      const held = line.size > 0 && line.take(reader, wants);
      if (!held) continue;
      this.size--;
      return held;
    }
    return undefined;
  }

  historyOf(held: Held): History | undefined {
    return this.#histories.size > 0 ? this.#histories.get(held) : undefined;
  }

  /** The history of a message that has just been taken, which is then no longer kept here. */
  takeHistory(held: Held): History | undefined {
    const history = this.historyOf(held);
    if (history) this.#histories.delete(held);
    return history;
  }

  extract(test: (held: Held) => boolean): Held[] {
    const found = this.#lines.flatMap((line) => line.extract(test));
    for (const held of found) this.takeHistory(held);
    this.size -= found.length;
    return found;
  }

  toArray(): Held[] {
    return this.#lines.flatMap((line) => line.toArray());
  }

  /** Lets one reader, or all, see again what they have passed over. */
  rewind(reader?: object): void {
    for (const line of this.#lines) line.rewind(reader);
  }

  #lineFor({ priority }: Held, isReturned: boolean): Line {
    const rank = this.#isPrioritized ? HIGHEST_PRIORITY - priority : 0;
    return this.#lines[rank * 2 + (isReturned ? 0 : 1)] as Line;
  }
}
