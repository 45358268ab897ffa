import Denque from 'denque';
import type { Delivery } from './delivery.ts';

interface Group {
  /** The one delivery of the group that may be delivered. */
  holder: Delivery;
  readonly waiting: Denque<Delivery>;
}

/** The deliveries that wait to be delivered, in order of arrival or of priority, and one at a time per message group. */
export class Inbox {
  readonly #ready = new Denque<Delivery>();
  readonly #groups = new Map<string, Group>();
  readonly #heldGroups = new Map<Delivery, string>();
  readonly #isByPriority: boolean;
  #waitingForGroup = 0;

  constructor(isByPriority: boolean) {
    this.#isByPriority = isByPriority;
  }

  get isEmpty(): boolean {
    return this.#ready.isEmpty();
  }

  get size(): number {
    return this.#ready.length + this.#waitingForGroup;
  }

  /** How many are not known to wait for their group. */
  get takeable(): number {
    return this.#ready.length;
  }

  get next(): Delivery | undefined {
    return this.#ready.peekFront();
  }

  add(delivery: Delivery): void {
    const priorityOf = (each: Delivery | undefined): number => each?.message?.priority ?? 0;
    let place = this.#ready.length;
    while (this.#isByPriority && place > 0 && priorityOf(this.#ready.peekAt(place - 1)) < priorityOf(delivery)) place--;
    if (place === this.#ready.length) this.#ready.push(delivery);
    else this.#ready.splice(place, 0, delivery);
  }

  addFirst(delivery: Delivery): void {
    this.#ready.unshift(delivery);
  }

  /** With `holdsGroup`, the rest of the delivery's group waits until `release`. */
  take(holdsGroup: boolean): Delivery | undefined {
    for (let delivery = this.#ready.shift(); delivery; delivery = this.#ready.shift()) {
      const groupId = holdsGroup ? delivery.message?.groupId : undefined;
      if (!groupId) return delivery;
      const group = this.#groups.get(groupId) ?? { holder: delivery, waiting: new Denque() };
      if (group.holder === delivery) {
        this.#groups.set(groupId, group);
        this.#heldGroups.set(delivery, groupId);
        return delivery;
      }
      group.waiting.push(delivery);
      this.#waitingForGroup++;
    }
    return undefined;
  }

  /** Has the rest of a group wait for a delivery that another consumer took. False if it holds nothing. */
  hold(delivery: Delivery): boolean {
    const groupId = delivery.message?.groupId;
    if (!groupId || this.#groups.has(groupId)) return false;
    this.#groups.set(groupId, { holder: delivery, waiting: new Denque() });
    this.#heldGroups.set(delivery, groupId);
    return true;
  }

  /** Lets the next of the delivery's group go, if it holds one. */
  release(delivery: Delivery): void {
    const groupId = this.#heldGroups.size > 0 ? this.#heldGroups.get(delivery) : undefined;
    if (groupId === undefined) return;
    this.#heldGroups.delete(delivery);
    const group = this.#groups.get(groupId) as Group;
    const next = group.waiting.shift();
    if (!next) {
      this.#groups.delete(groupId);
      return;
    }
    group.holder = next;
    this.#waitingForGroup--;
    this.#heldGroups.set(next, groupId);
    this.addFirst(next);
  }

  /** Drops all that waits. A group stays held while its handler runs or its redelivery is due. */
  clear(): void {
    this.#ready.clear();
    this.#waitingForGroup = 0;
    for (const { holder, waiting } of this.#groups.values()) {
      waiting.clear();
      if (holder.state === 'ready') this.release(holder);
    }
  }
}
