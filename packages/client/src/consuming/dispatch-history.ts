import { SteadywireError } from '@steadywire/errors';
import { type ConsumerInfo, formatDestination } from '@steadywire/openwire';
import type { Delivery } from './delivery.ts';

/** As many as ActiveMQ's own audit remembers for each producer. */
const DEPTH = 2048;

/**
 * What one durable subscriber has been sent over one link. After a subscription has become active again, ActiveMQ can
 * dispatch a message both from its store and from its cache.
 */
export class DispatchHistory {
  #newer = new Set<string>();
  #older = new Set<string>();
  #repeats = 0;

  get repeats(): number {
    return this.#repeats;
  }

  /** Records a dispatch, and says whether it is the second. The redeliveryPlugin's retry is not: it has a later time. */
  isRepeat({ key, brokerInTime }: Pick<Delivery, 'key' | 'brokerInTime'>): boolean {
    const entry = `${brokerInTime} ${key}`;
    if (this.#newer.has(entry) || this.#older.has(entry)) {
      this.#repeats++;
      return true;
    }
    if (this.#newer.size >= DEPTH) [this.#older, this.#newer] = [this.#newer, new Set()];
    this.#newer.add(entry);
    return false;
  }

  clear(): void {
    this.#newer.clear();
    this.#older.clear();
    this.#repeats = 0;
  }
}

/** Each repeat may have taken the place of a later message, as `DurableRestart` explains. */
export function repeatWarning({ subscriptionName, destination }: ConsumerInfo): SteadywireError {
  const subscription = `the durable subscription ${subscriptionName} to ${formatDestination(destination)}`;
  return new SteadywireError(
    'BROKER_ERROR',
    `The broker sent a message twice to ${subscription}. If it is short of memory, it may now withhold others until it restarts. <storeDurableSubscriberCursor useCache="false"/> in the topic's policy prevents that`,
  );
}
