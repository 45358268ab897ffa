import type { MessageReference } from '../messages/reference.ts';

const MIN_HOLES_TO_COMPACT = 1024;

/**
 * Messages in order, any of which can be removed. Each reader has a cursor, so that a message which its selector has
 * skipped is not tested again, however long that message stays.
 */
export class PendingList {
  size = 0;
  #slots: (MessageReference | undefined)[] = [];
  #head = 0;
  readonly #cursors = new Map<object, number>();

  push(reference: MessageReference): void {
    this.#slots.push(reference);
    this.size++;
  }

  /** Removes the first message that the reader wants. `wants` must not change the list. */
  take(reader: object, wants: (reference: MessageReference) => boolean): MessageReference | undefined {
    const slots = this.#slots;
    const start = this.#cursors.size === 0 ? this.#head : Math.max(this.#head, this.#cursors.get(reader) ?? 0);
    let at = start;
    while (at < slots.length && !(slots[at] && wants(slots[at] as MessageReference))) at++;
    if (at > start) this.#cursors.set(reader, at);
    const reference = slots[at];
    if (reference) this.#vacate(at);
    return reference;
  }

  /** Takes out every message that passes the test. */
  extract(test: (reference: MessageReference) => boolean): MessageReference[] {
    const found: MessageReference[] = [];
    for (const [at, reference] of this.#slots.entries()) {
      if (!reference || !test(reference)) continue;
      found.push(reference);
      this.#slots[at] = undefined;
    }
    this.size -= found.length;
    if (found.length > 0) this.#compact();
    return found;
  }

  toArray(): MessageReference[] {
    return this.#slots.filter((reference) => reference !== undefined);
  }

  /** Sends one reader, or all, back to the start. */
  rewind(reader?: object): void {
    if (reader) this.#cursors.delete(reader);
    else this.#cursors.clear();
  }

  #vacate(at: number): void {
    const slots = this.#slots;
    slots[at] = undefined;
    this.size--;
    while (this.#head < slots.length && !slots[this.#head]) this.#head++;
    if (slots.length - this.size > Math.max(this.size, MIN_HOLES_TO_COMPACT)) this.#compact();
  }

  #compact(): void {
    const cursors = [...this.#cursors].sort(([, a], [, b]) => a - b);
    let at = 0;
    let kept = 0;
    for (const [reader, cursor] of cursors) {
      for (; at < cursor; at++) if (this.#slots[at]) kept++;
      this.#cursors.set(reader, kept);
    }
    this.#slots = this.toArray();
    this.#head = 0;
  }
}
