import type { Message } from '@steadywire/openwire';
import { forgetOlderHalf } from '../collections.ts';

const MAX_GROUPS = 100_000;

/** Which consumer each of a queue's message groups belongs to. */
export class Groups<Consumer> {
  readonly #owners = new Map<string, Consumer>();
  readonly #onFreed: () => void;

  /** `onFreed` hears that some group no longer belongs to anyone. */
  constructor(onFreed: () => void) {
    this.#onFreed = onFreed;
  }

  allows({ groupId }: Message, consumer: Consumer): boolean {
    return groupId === null || (this.#owners.get(groupId) ?? consumer) === consumer;
  }

  /** Notes that a consumer gets a message, and tells whether it is its first of that group. */
  assign({ groupId, groupSequence }: Message, consumer: Consumer): boolean {
    if (groupId === null) return false;
    const isFirst = !this.#owners.has(groupId);
    const closesGroup = groupSequence < 0;
    if (closesGroup) {
      if (this.#owners.delete(groupId)) this.#onFreed();
    } else if (isFirst && this.#owners.set(groupId, consumer).size > MAX_GROUPS) {
      forgetOlderHalf(this.#owners);
      this.#onFreed();
    }
    return isFirst;
  }

  release(consumer: Consumer): void {
    const before = this.#owners.size;
    for (const [group, owner] of this.#owners) if (owner === consumer) this.#owners.delete(group);
    if (this.#owners.size < before) this.#onFreed();
  }
}
