import {
  AckType,
  type ConsumerInfo,
  formatId,
  isSameMessageId,
  MessageAck,
  type TransactionId,
} from '@steadywire/openwire';
import type { Connection } from '../connection.ts';
import { CreditPeak } from './credit-peak.ts';
import type { Delivery } from './delivery.ts';
import { MAX_BUFFERED_BYTES } from './prefetch-window.ts';
import { Stragglers } from './stragglers.ts';

/** How far a durable subscription runs ahead of an unfinished message. The broker keeps all of that in memory. */
const MAX_EXTENSION = 10_000;
/** A flush that passes more unfinished deliveries than this sets them apart. */
const MAX_PASSED = 512;
/** How many ranges may be on their way when the broker refuses one. */
const RANGES_REMEMBERED = 16;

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
  /** In an open transaction that carries their acknowledgements. Each extends the prefetch until it ends. */
  readonly #enlisted = new Set<Delivery>();
  readonly #creditPeak = new CreditPeak();
  /** Those that wait for their next try and let others go ahead, with their sizes. Each extends the prefetch. */
  readonly #lent = new Map<Delivery, number>();
  #lentBytes = 0;
  #stragglers = new Stragglers();
  #recentRanges: (readonly Delivery[])[] = [];
  #arrivalsSinceAck = 0;
  /** The list, after the stragglers. */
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

  get size(): number {
    return this.#dispatched.length + this.#stragglers.all.size;
  }

  get unsettled(): number {
    return this.#dispatched.length - this.#settled + this.#stragglers.unsettled;
  }

  /** How many of the unsettled do not count against the prefetch. */
  get lent(): number {
    return this.#lent.size;
  }

  /** How many messages the broker may have sent beyond the prefetch. */
  get peakCredit(): number {
    return this.#creditPeak.value;
  }

  get arrivalsSinceAck(): number {
    return this.#arrivalsSinceAck;
  }

  *[Symbol.iterator](): Iterator<Delivery> {
    yield* this.#stragglers.all;
    yield* this.#dispatched;
  }

  add(delivery: Delivery): void {
    this.#dispatched.push(delivery);
    this.#arrivalsSinceAck++;
    this.#creditPeak.noteArrival(this.#info.prefetchSize, this.#credit);
  }

  /** Has the broker send another message in the place of one that waits here, within a limit in bytes. */
  lend(delivery: Delivery, bytes: number): void {
    // Without a prefetch, credit is a pull.
    if (this.#info.prefetchSize === 0 || this.#lent.has(delivery)) return;
    if (this.#lent.size > 0 && this.#lentBytes + bytes > MAX_BUFFERED_BYTES) return;
    this.#lent.set(delivery, bytes);
    this.#lentBytes += bytes;
    this.#flushing ??= setImmediate(() => this.flush());
  }

  /** Has the broker look for more to dispatch, as any acknowledgement does, with one that changes nothing. */
  nudge(): void {
    // One in a transaction may have left the broker's list by the time that this arrives.
    const named = this.#dispatched.find(({ state }) => state === 'handling' || state === 'ready');
    if (named) this.#send(AckType.delivered, [named], undefined, 0);
  }

  /**
   * ActiveMQ refuses a whole range if one of its messages is gone, as after an operator has deleted the queue. Its
   * error quotes the range. Acknowledged singly, those that it still has are removed, and the rest are ignored.
   */
  resendRefused(error: string): boolean {
    const quotes = (field: string, id: string): boolean => error.includes(`${field} = ${id},`);
    const index = this.#recentRanges.findIndex(
      (range) =>
        quotes('consumerId', formatId(this.#info.consumerId)) &&
        quotes('lastMessageId', formatId((range.at(-1) as Delivery).messageId)),
    );
    if (index < 0) return false;
    for (const delivery of this.#recentRanges.splice(index, 1).flat()) this.#send(AckType.individual, [delivery]);
    return true;
  }

  /** Call once a delivery in the list has been settled. */
  noteSettled(delivery: Delivery): void {
    if (!this.#stragglers.noteSettled(delivery)) this.#settled++;
    // Early when half the prefetch is done, so that the broker refills it while we work through the rest.
    if (++this.#settledSinceFlush * 2 >= this.#info.prefetchSize) this.flush();
    else this.#flushing ??= setImmediate(() => this.flush());
  }

  /** Acknowledges within a transaction. False if the acknowledgement must be withheld, and so follow the commit. */
  enlist(delivery: Delivery, transactionId: TransactionId): boolean {
    this.flush();
    const place = this.#dispatched.findIndex((other) => hasSameId(other, delivery));
    const before = this.#isOrdered && place > 0 ? this.#dispatched[place - 1] : undefined;
    const first = this.#stragglers.firstWithIdOf(delivery) ?? this.#dispatched[place];
    if (first !== delivery || (before && before.transactionId !== transactionId)) {
      this.#postponed.add(delivery);
      this.#extendPrefetch();
      return false;
    }
    this.#postponed.delete(delivery);
    this.#enlisted.add(delivery);
    // An individual acknowledgement also widens the prefetch by one, so a transaction can be larger than it.
    this.#send(AckType.individual, [delivery], transactionId);
    return true;
  }

  /** Call when a delivery's transaction or its delay has ended. */
  delist(delivery: Delivery): void {
    this.#lentBytes -= this.#lent.get(delivery) ?? 0;
    this.#lent.delete(delivery);
    this.#enlisted.delete(delivery);
    this.#postponed.delete(delivery);
  }

  flush(): void {
    this.#cancelFlush();
    if (this.#stragglers.all.size > 0) for (const straggler of this.#stragglers.takeSettled()) this.#sendOne(straggler);
    const kept = new Kept();
    let run: Delivery[] = [];
    let scanned = 0;
    for (let due = this.#settled; due > 0; scanned++) {
      const delivery = this.#dispatched[scanned] as Delivery;
      const { state, isSettled } = delivery;
      if (isSettled) due--;
      else if (this.#isOrdered) break;
      if (state === 'committed') continue;
      const canGo = isSettled && !kept.hasTwinOf(delivery) && !this.#stragglers.firstWithIdOf(delivery);
      if (canGo && state === 'acknowledged') {
        run.push(delivery);
        continue;
      }
      this.#sendRun(run);
      run = [];
      if (canGo) this.#sendOne(delivery);
      else kept.add(delivery);
    }
    this.#sendRun(run);
    this.#settled -= scanned - kept.deliveries.length;
    for (const passed of kept.deliveries.length > MAX_PASSED ? kept.deliveries.splice(0) : []) {
      this.#stragglers.add(passed);
      if (passed.isSettled) this.#settled--;
    }
    if (scanned > 0) this.#dispatched = kept.deliveries.concat(this.#dispatched.slice(scanned));
    this.#extendPrefetch();
  }

  /** Forgets the list, as the broker has, and returns it. */
  reset(): Delivery[] {
    this.#cancelFlush();
    this.#postponed.clear();
    this.#enlisted.clear();
    this.#creditPeak.reset();
    const all = [...this];
    this.#lent.clear();
    this.#settled = this.#extension = this.#lentBytes = this.#arrivalsSinceAck = 0;
    [this.#dispatched, this.#recentRanges, this.#stragglers] = [[], [], new Stragglers()];
    return all;
  }

  get #credit(): number {
    return this.#extension + this.#enlisted.size;
  }

  #cancelFlush(): void {
    clearImmediate(this.#flushing);
    this.#flushing = undefined;
    this.#settledSinceFlush = 0;
  }

  /** A `delivered` acknowledgement removes nothing. It must name a message of the list, and its count is the credit. */
  #extendPrefetch(): void {
    const withheld = this.#isOrdered ? this.#settled + this.#postponed.size : 0;
    const missing = Math.min(withheld + this.#lent.size, MAX_EXTENSION) - this.#extension;
    if (missing <= 0) return;
    const [lent] = this.#lent.keys();
    if (this.#isOrdered) this.#send(AckType.delivered, this.#dispatched.slice(-missing));
    else this.#send(AckType.delivered, [lent as Delivery], undefined, missing);
  }

  #sendOne(delivery: Delivery): void {
    const { state } = delivery;
    if (state === 'acknowledged') this.#send(AckType.individual, [delivery]);
    else if (state !== 'committed') this.#send(state === 'rejected' ? AckType.poison : AckType.expired, [delivery]);
  }

  #sendRun(run: readonly Delivery[]): void {
    const last = run.at(-1);
    if (!last) return;
    // The broker would end the range at the first twin of its last message.
    if (run.find((other) => hasSameId(other, last)) === last) this.#send(AckType.standard, run);
    else for (const delivery of run) this.#send(AckType.individual, [delivery]);
  }

  #send(ackType: number, range: readonly Delivery[], transactionId?: TransactionId, count = range.length): void {
    const { consumerId, destination } = this.#info;
    const [first, last] = [range[0], range.at(-1)] as [Delivery, Delivery];
    this.#arrivalsSinceAck = 0;
    if (ackType === AckType.standard && count > 1 && this.#recentRanges.push(range) > RANGES_REMEMBERED)
      this.#recentRanges.shift();
    if (ackType === AckType.delivered) this.#extension += count;
    else if (!transactionId) this.#extension = Math.max(0, this.#extension - range.length);
    this.#creditPeak.noteCredit(this.#credit);
    this.#connection.send(
      MessageAck.create({
        consumerId,
        destination,
        ackType,
        // Always both ids: without the first, Classic and Artemis disagree about what is covered.
        firstMessageId: first.messageId,
        lastMessageId: last.messageId,
        messageCount: count,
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
