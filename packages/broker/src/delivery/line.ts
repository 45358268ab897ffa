import type { Held } from '../custody/held.ts';

const MIN_HOLES_TO_COMPACT = 1024;

/**
 * Messages in order, any of which can be taken. Each reader's place is remembered, so that a message which it has
 * passed over is not put to it again, however long that message stays.
 */
export class Line {
  size = 0;
  #slots: (Held | undefined)[] = [];
  #head = 0;
  readonly #places = new Map<object, number>();

  push(held: Held): void {
    this.#slots.push(held);
    this.size++;
  }

  /** Takes out the first message that the reader wants. `wants` must not change the line. */
  take(reader: object, wants: (held: Held) => boolean): Held | undefined {
    const slots = this.#slots;
    const start = this.#places.size === 0 ? this.#head : Math.max(this.#head, this.#places.get(reader) ?? 0);
    let at = start;
    while (at < slots.length && !(slots[at] && wants(slots[at] as Held))) at++;
    if (at > start) this.#places.set(reader, at);
    const held = slots[at];
    if (held) this.#vacate(at);
    return held;
  }

  /** Takes out every message that passes the test. */
  extract(test: (held: Held) => boolean): Held[] {
    const found: Held[] = [];
    for (const [at, held] of this.#slots.entries()) {
      if (!held || !test(held)) continue;
      found.push(held);
      this.#slots[at] = undefined;
    }
    this.size -= found.length;
    if (found.length > 0) this.#compact();
    return found;
  }

  toArray(): Held[] {
    return this.#slots.filter((held) => held !== undefined);
  }

  /** Sends one reader, or all, back to the start. */
  rewind(reader?: object): void {
    if (reader) this.#places.delete(reader);
    else this.#places.clear();
  }

  #vacate(at: number): void {
    const slots = this.#slots;
    slots[at] = undefined;
    this.size--;
    while (this.#head < slots.length && !slots[this.#head]) this.#head++;
    if (slots.length - this.size > Math.max(this.size, MIN_HOLES_TO_COMPACT)) this.#compact();
  }

  #compact(): void {
    const places = [...this.#places].sort(([, a], [, b]) => a - b);
    let at = 0;
    let kept = 0;
    for (const [reader, place] of places) {
      for (; at < place; at++) if (this.#slots[at]) kept++;
      this.#places.set(reader, kept);
    }
    this.#slots = this.toArray();
    this.#head = 0;
  }
}
