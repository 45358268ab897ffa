import { AckType, type ConsumerInfo, isSameMessageId, MessageAck, type TransactionId } from '@steadywire/openwire';
import type { Connection } from '../connection.ts';
import type { Delivery } from './delivery.ts';

/** How far a durable subscription runs ahead of an unfinished message. The broker keeps all of that in memory. */
const MAX_EXTENSION = 10_000;

/**
 * Mirrors the broker's list of what it has dispatched to one consumer, and acknowledges from it in ranges, once per turn
 * of the event loop. A range covers all that the broker still has between its ends, so it stops at anything unfinished.
 *
 * One id can be in the list twice: a wildcard consumer gets a composite send from each queue. The broker takes any
 * acknowledgement of that id to mean the first of these twins, so the second is withheld until the first is gone.
 *
 * For a durable subscription the JDBC store keeps only the last acknowledged id, so any acknowledgement, be it of an
 * expiry or a dead letter, removes every earlier message. A client cannot tell the store, so on a durable subscription
 * all that follows an unfinished message is withheld, and the prefetch is extended by as much.
 */
export class Acknowledger {
  readonly #connection: Connection;
  readonly #info: ConsumerInfo;
  readonly #isOrdered: boolean;
  /** In an open transaction that could not carry their acknowledgements. */
  readonly #postponed = new Set<Delivery>();
  #dispatched: Delivery[] = [];
  /** How many of them are settled. */
  #settled = 0;
  #settledSinceFlush = 0;
  /** The broker's count of our credit beyond the prefetch. It takes one off for each message that is acknowledged. */
  #extension = 0;
  #flushing: NodeJS.Immediate | undefined;

  constructor(connection: Connection, info: ConsumerInfo) {
    this.#connection = connection;
    this.#info = info;
    this.#isOrdered = Boolean(info.subscriptionName);
  }

  get dispatched(): readonly Delivery[] {
    return this.#dispatched;
  }

  add(delivery: Delivery): void {
    this.#dispatched.push(delivery);
  }

  /** Call once a delivery in the list has been settled. */
  noteSettled(): void {
    this.#settled++;
    // Early when half the prefetch is done, so that the broker refills it while we work through the rest.
    if (++this.#settledSinceFlush * 2 >= this.#info.prefetchSize) this.flush();
    else this.#flushing ??= setImmediate(() => this.flush());
  }

  /** Acknowledges within a transaction. False if the acknowledgement must be withheld, and so follow the commit. */
  enlist(delivery: Delivery, transactionId: TransactionId): boolean {
    this.flush();
    const place = this.#dispatched.findIndex((other) => hasSameId(other, delivery));
    const before = this.#isOrdered && place > 0 ? this.#dispatched[place - 1] : undefined;
    if (this.#dispatched[place] !== delivery || (before && before.transactionId !== transactionId)) {
      this.#postponed.add(delivery);
      this.#extendPrefetch();
      return false;
    }
    this.#postponed.delete(delivery);
    // An individual acknowledgement also widens the prefetch by one, so a transaction can be larger than it.
    this.#send(AckType.individual, [delivery], transactionId);
    return true;
  }

  /** Call when a delivery's transaction has ended. */
  delist(delivery: Delivery): void {
    this.#postponed.delete(delivery);
  }

  flush(): void {
    this.#cancelFlush();
    const kept = new Kept();
    let run: Delivery[] = [];
    let scanned = 0;
    for (let due = this.#settled; due > 0; scanned++) {
      const delivery = this.#dispatched[scanned] as Delivery;
      const { state, isSettled } = delivery;
      if (isSettled) due--;
      else if (this.#isOrdered) break;
      if (state === 'committed') continue;
      const canGo = isSettled && !kept.hasTwinOf(delivery);
      if (canGo && state === 'acknowledged') {
        run.push(delivery);
        continue;
      }
      this.#sendRun(run);
      run = [];
      if (canGo) this.#send(state === 'rejected' ? AckType.poison : AckType.expired, [delivery]);
      else kept.add(delivery);
    }
    this.#sendRun(run);
    this.#settled -= scanned - kept.deliveries.length;
    if (scanned > 0) this.#dispatched = kept.deliveries.concat(this.#dispatched.slice(scanned));
    this.#extendPrefetch();
  }

  /** Forgets the list, as the broker has, and returns it. */
  reset(): Delivery[] {
    this.#cancelFlush();
    this.#postponed.clear();
    this.#settled = this.#extension = 0;
    return this.#dispatched.splice(0);
  }

  #cancelFlush(): void {
    clearImmediate(this.#flushing);
    this.#flushing = undefined;
    this.#settledSinceFlush = 0;
  }

  /** A `delivered` acknowledgement removes nothing. It must name a message of the list, and its count is the credit. */
  #extendPrefetch(): void {
    const missing = Math.min(this.#settled + this.#postponed.size, MAX_EXTENSION) - this.#extension;
    if (this.#isOrdered && missing > 0) this.#send(AckType.delivered, this.#dispatched.slice(-missing));
  }

  #sendRun(run: readonly Delivery[]): void {
    const last = run.at(-1);
    if (!last) return;
    // The broker would end the range at the first twin of its last message.
    if (run.find((other) => hasSameId(other, last)) === last) this.#send(AckType.standard, run);
    else for (const delivery of run) this.#send(AckType.individual, [delivery]);
  }

  #send(ackType: number, range: readonly Delivery[], transactionId?: TransactionId): void {
    const { consumerId, destination } = this.#info;
    const [first, last] = [range[0], range.at(-1)] as [Delivery, Delivery];
    if (ackType === AckType.delivered) this.#extension += range.length;
    else if (!transactionId) this.#extension = Math.max(0, this.#extension - range.length);
    this.#connection.send(
      MessageAck.create({
        consumerId,
        destination,
        ackType,
        // Always both ids: without the first, Classic and Artemis disagree about what is covered.
        firstMessageId: first.messageId,
        lastMessageId: last.messageId,
        messageCount: range.length,
        transactionId,
        // The broker instantiates the class that is named here, so it is always this one.
        poisonCause:
          ackType === AckType.poison
            ? { className: 'java.lang.Throwable', message: last.rejection ?? null }
            : undefined,
      }),
    );
  }
}

/** The deliveries that a flush leaves in the list. */
class Kept {
  readonly deliveries: Delivery[] = [];
  /** Spares nearly every search for a twin. */
  readonly #sequences = new Set<number | bigint>();

  add(delivery: Delivery): void {
    this.deliveries.push(delivery);
    this.#sequences.add(delivery.messageId.producerSequenceId);
  }

  hasTwinOf(delivery: Delivery): boolean {
    if (!this.#sequences.has(delivery.messageId.producerSequenceId)) return false;
    return this.deliveries.some((other) => hasSameId(other, delivery));
  }
}

function hasSameId(one: Delivery, other: Delivery): boolean {
  return isSameMessageId(one.messageId, other.messageId);
}
