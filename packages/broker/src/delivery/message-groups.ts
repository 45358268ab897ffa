import type { Message } from '@steadywire/openwire';
import { forgetOlderHalf } from '../collections.ts';

const MAX_GROUPS = 100_000;

/** Which consumer each of a queue's message groups belongs to. */
export class MessageGroupMap<BrokerConsumer> {
  readonly #owners = new Map<string, BrokerConsumer>();
  readonly #onFreed: () => void;

  /** `onFreed` is called when some group no longer belongs to any consumer. */
  constructor(onFreed: () => void) {
    this.#onFreed = onFreed;
  }

  allows({ groupId }: Message, consumer: BrokerConsumer): boolean {
    return groupId === null || (this.#owners.get(groupId) ?? consumer) === consumer;
  }

  /** Notes that a consumer gets a message, and tells whether it is its first of that group. */
  assign({ groupId, groupSequence }: Message, consumer: BrokerConsumer): boolean {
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

  release(consumer: BrokerConsumer): void {
    const before = this.#owners.size;
    for (const [group, owner] of this.#owners) if (owner === consumer) this.#owners.delete(group);
    if (this.#owners.size < before) this.#onFreed();
  }
}
