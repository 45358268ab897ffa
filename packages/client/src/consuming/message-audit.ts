import { isResend } from '@steadywire/openwire';
import Denque from 'denque';
import type { Delivery } from './delivery.ts';

/** Acknowledgements that a broker has read, but may not have stored by the time that it dies. */
const UNSYNCED_ACKS = 4096;
const MAX_RECENT = 100_000;
/** A duplicate may come only after further links are lost, so this many links' worth stay expected. */
const LINKS_REMEMBERED = 3;
/** The most links' worth that stay expected, with those that are kept for their lanes. */
const MAX_LINKS_REMEMBERED = 12;

/** Recognises the duplicates that follow a lost link, in bounded memory. One serves all of a client's consumers. */
export class MessageAudit {
  readonly #recentlySettled = new Denque<Delivery>();
  /** Oldest first. */
  readonly #expected = new Map<string, Delivery>();
  /** The sequence numbers of recent resends. They spare nearly every message the search for a copy. */
  readonly #resentSequences = new Set<number | bigint>();
  /** A broker sends no more than this ahead of the acknowledgements that it has read, so no more can be lost in transit. */
  #totalPrefetch = 0;

  get #capacity(): number {
    return Math.min(MAX_RECENT, UNSYNCED_ACKS + this.#totalPrefetch);
  }

  addPrefetch(change: number): void {
    this.#totalPrefetch += change;
  }

  /** Call when a delivery has been acknowledged or rejected. */
  remember(delivery: Delivery): void {
    this.#recentlySettled.push(delivery);
    while (this.#recentlySettled.length > this.#capacity) this.#recentlySettled.shift();
  }

  /** Expects duplicates of these, which the broker was not told of, and of those that it was told of lately. */
  expect(untold: readonly Delivery[]): void {
    // Of two with one key the later counts: a retry by the broker must not be taken for the message that was rejected.
    for (const delivery of [...this.#recentlySettled.toArray(), ...untold]) {
      if (delivery.isRepeat) continue;
      const { key } = delivery;
      const earlier = this.#expected.get(key);
      // But a duplicate that was dropped must not hide that the message has been handled.
      const wasDropped = earlier?.state === 'acknowledged' && !delivery.wasDelivered;
      this.#expected.delete(key);
      this.#expected.set(key, wasDropped ? earlier : delivery);
    }
    this.#recentlySettled.clear();
    this.#forgetOldest();
  }

  /**
   * Each lane also keeps one link's worth of its own. Its duplicates can come after any number of other messages, if its
   * consumer is away or its priority is low.
   */
  #forgetOldest(): void {
    const capacity = this.#capacity;
    if (this.#expected.size <= LINKS_REMEMBERED * capacity) return;
    const counts = new Map<string, number>();
    let kept = 0;
    for (const [key, { lane }] of [...this.#expected].reverse()) {
      const count = (counts.get(lane) ?? 0) + 1;
      counts.set(lane, count);
      if (kept < (count <= capacity ? MAX_LINKS_REMEMBERED : LINKS_REMEMBERED) * capacity) kept++;
      else this.#expected.delete(key);
    }
  }

  /**
   * Another copy of a message that its sender has resent, if that copy is handled or still will be. `open` is what the
   * arrival's consumer holds.
   */
  findCopy(arrival: Delivery, open: Iterable<Delivery>): Delivery | undefined {
    const { messageId } = arrival;
    if (isResend(messageId)) {
      if (this.#resentSequences.size >= UNSYNCED_ACKS) this.#resentSequences.clear();
      this.#resentSequences.add(messageId.producerSequenceId);
    }
    if (this.#resentSequences.size === 0 || !this.#resentSequences.has(messageId.producerSequenceId)) return undefined;
    const standsIn = (other: Delivery): boolean =>
      other.isCopyOf(arrival) &&
      (other.isSettled
        ? other.state === 'acknowledged' && other.wasDelivered
        : !other.isStale || other.awaitsDuplicate);
    const lists = [open, this.#recentlySettled.toArray(), this.#expected.values()];
    for (const list of lists) for (const other of list) if (standsIn(other)) return other;
    return undefined;
  }

  /** The earlier delivery of which this one is a duplicate. */
  find(arrival: Delivery): Delivery | undefined {
    return this.#expected.size > 0 ? this.#expected.get(arrival.key) : undefined;
  }
}
