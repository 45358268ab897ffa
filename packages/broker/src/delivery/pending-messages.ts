import type { MessageReference } from '../messages/reference.ts';
import { PendingList } from './pending-list.ts';

const HIGHEST_PRIORITY = 9;

/** What is known of a message that has been dispatched before. */
export interface RedeliveryState {
  /** The sequence of its first dispatch. Redeliveries go out in this order. */
  readonly order: number;
  readonly redeliveries: number;
}

/** The messages that wait in a queue: by priority if the policy says so, then redeliveries, then by arrival. */
export class PendingMessages {
  size = 0;
  readonly #isPrioritized: boolean;
  /** Two for each priority, the highest first: one of redeliveries, and one of new messages. */
  readonly #lists: PendingList[];
  readonly #redeliveryStates = new Map<MessageReference, RedeliveryState>();

  constructor(isPrioritized: boolean) {
    this.#isPrioritized = isPrioritized;
    this.#lists = Array.from({ length: isPrioritized ? (HIGHEST_PRIORITY + 1) * 2 : 2 }, () => new PendingList());
  }

  push(reference: MessageReference): void {
    this.#listFor(reference, false).push(reference);
    this.size++;
  }

  /** Puts messages back in the places that they had. */
  putBack(returned: readonly (RedeliveryState & { readonly reference: MessageReference })[]): void {
    for (const { reference, order, redeliveries } of returned) {
      this.#redeliveryStates.set(reference, { order, redeliveries });
    }
    this.size += returned.length;
    const orderOf = (reference: MessageReference): number =>
      (this.#redeliveryStates.get(reference) as RedeliveryState).order;
    const earlier = this.#lists.flatMap((list, index) => (index % 2 === 0 ? list.extract(() => true) : []));
    const all = earlier.concat(returned.map(({ reference }) => reference)).sort((a, b) => orderOf(a) - orderOf(b));
    for (const reference of all) this.#listFor(reference, true).push(reference);
  }

  /** Removes the first message that the reader wants, among those that it has not already skipped. */
  take(reader: object, wants: (reference: MessageReference) => boolean): MessageReference | undefined {
    for (const list of this.#lists) {
      const reference = list.size > 0 && list.take(reader, wants);
      if (!reference) continue;
      this.size--;
      return reference;
    }
    return undefined;
  }

  redeliveryOf(reference: MessageReference): RedeliveryState | undefined {
    return this.#redeliveryStates.size > 0 ? this.#redeliveryStates.get(reference) : undefined;
  }

  /** Removes and returns the redelivery state of a message that has just been taken. */
  takeRedelivery(reference: MessageReference): RedeliveryState | undefined {
    const redelivery = this.redeliveryOf(reference);
    if (redelivery) this.#redeliveryStates.delete(reference);
    return redelivery;
  }

  extract(test: (reference: MessageReference) => boolean): MessageReference[] {
    const found = this.#lists.flatMap((list) => list.extract(test));
    for (const reference of found) this.takeRedelivery(reference);
    this.size -= found.length;
    return found;
  }

  toArray(): MessageReference[] {
    return this.#lists.flatMap((list) => list.toArray());
  }

  /** Resets the cursor of one reader, or of all, so that skipped messages are tested again. */
  rewind(reader?: object): void {
    for (const list of this.#lists) list.rewind(reader);
  }

  #listFor({ priority }: MessageReference, isReturned: boolean): PendingList {
    const rank = this.#isPrioritized ? HIGHEST_PRIORITY - priority : 0;
    return this.#lists[rank * 2 + (isReturned ? 0 : 1)] as PendingList;
  }
}
