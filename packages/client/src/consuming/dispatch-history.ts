import type { Delivery } from './delivery.ts';

/** As many as ActiveMQ's own audit remembers for each producer. */
const DEPTH = 2048;

/**
 * What one durable subscriber has been sent over one link. While a subscription becomes active after a restart,
 * ActiveMQ can dispatch a message both from its store and from its cache.
 */
export class DispatchHistory {
  #newer = new Set<string>();
  #older = new Set<string>();

  /** Records a dispatch, and says whether it is the second. The redeliveryPlugin's retry is not: it has a later time. */
  isRepeat({ key, brokerInTime }: Pick<Delivery, 'key' | 'brokerInTime'>): boolean {
    const entry = `${brokerInTime} ${key}`;
    if (this.#newer.has(entry) || this.#older.has(entry)) return true;
    if (this.#newer.size >= DEPTH) [this.#older, this.#newer] = [this.#newer, new Set()];
    this.#newer.add(entry);
    return false;
  }

  clear(): void {
    this.#newer.clear();
    this.#older.clear();
  }
}
