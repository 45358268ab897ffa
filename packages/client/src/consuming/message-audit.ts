import { isResend, isSameMessageId } from '@steadywire/openwire';
import Denque from 'denque';
import type { Delivery } from './delivery.ts';
import { DeliveryIndex } from './delivery-index.ts';

/** Acknowledgements that a broker has read, but may not have stored by the time that it dies. */
const UNSYNCED_ACKS = 4096;
const MAX_RECENT = 100_000;
/** A duplicate may come only after further links are lost, so this many links' worth stay expected. */
const LINKS_REMEMBERED = 3;
/** The most links' worth that stay expected, with those that are kept for their lanes. */
const MAX_LINKS_REMEMBERED = 12;

/** Recognises the duplicates of lost links, resends and bridges, in bounded memory. One serves all of a client's consumers. */
export class MessageAudit {
  readonly #recentlySettled = new Denque<Delivery>();
  /** Oldest first. */
  readonly #expected = new Map<string, Delivery>();
  /** The sequence numbers of recent resends. They spare nearly every message the search for a copy. */
  readonly #resentSequences = new Set<number | bigint>();
  /** Of the recent and the expected. It is kept only while there are searches, since it costs each message something. */
  #index: DeliveryIndex | undefined;
  #settledSinceSearch = 0;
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
    if (this.#index && ++this.#settledSinceSearch > this.#capacity) this.#index = undefined;
    this.#index?.add(delivery);
    while (this.#recentlySettled.length > this.#capacity) {
      const oldest = this.#recentlySettled.shift() as Delivery;
      this.#index?.delete(oldest);
    }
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
    this.#index = undefined;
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
   * Another copy of a message that its sender has resent or a bridge has forwarded, if that copy is handled or still
   * will be. `open` is what the arrival's consumer holds.
   */
  findCopy(arrival: Delivery, open: Iterable<Delivery>): Delivery | undefined {
    const { messageId } = arrival;
    if (isResend(messageId)) {
      if (this.#resentSequences.size >= UNSYNCED_ACKS) this.#resentSequences.clear();
      this.#resentSequences.add(messageId.producerSequenceId);
    }
    const wasResent = this.#resentSequences.size > 0 && this.#resentSequences.has(messageId.producerSequenceId);
    if (!wasResent && !arrival.message?.brokerPath?.length) return undefined;
    this.#index ??= new DeliveryIndex([...this.#expected.values(), ...this.#recentlySettled.toArray()]);
    this.#settledSinceSearch = 0;
    for (const list of [wasResent ? open : [], this.#index.withIdOf(arrival)])
      for (const other of list) if (other.isCopyOf(arrival) && standsIn(other, arrival)) return other;
    return undefined;
  }

  /** The earlier delivery of which this one is a duplicate. */
  find(arrival: Delivery): Delivery | undefined {
    return this.#expected.size > 0 ? this.#expected.get(arrival.key) : undefined;
  }
}

function standsIn(copy: Delivery, arrival: Delivery): boolean {
  if (copy.isSettled) return copy.state === 'acknowledged' && copy.wasDelivered;
  if (copy.isSpare) return false;
  // A store has one entry for an id, so the arrival's acknowledgement would remove an unfinished copy too.
  return !isSameMessageId(copy.messageId, arrival.messageId) && (!copy.isStale || copy.awaitsDuplicate);
}
