import {
  AckType,
  type ConsumerInfo,
  isSameMessageId,
  MessageAck,
  type Throwable,
  type TransactionId,
} from '@steadywire/openwire';
import type { Connection } from '../connection.ts';
import type { Delivery } from './delivery.ts';

/**
 * Mirrors the broker's list of what it has sent to one consumer, and acknowledges from it in ranges, once per turn
 * of the event loop. A range covers all that the broker still has between its ends, so it stops at anything unfinished.
 */
export class Acknowledger {
  readonly #connection: Connection;
  readonly #info: ConsumerInfo;
  readonly #dispatched: Delivery[] = [];
  /** How many of them are acknowledged or finished, and due to leave the list. */
  #due = 0;
  #flushing: NodeJS.Immediate | undefined;

  constructor(connection: Connection, info: ConsumerInfo) {
    this.#connection = connection;
    this.#info = info;
  }

  get dispatched(): readonly Delivery[] {
    return this.#dispatched;
  }

  add(delivery: Delivery): void {
    this.#dispatched.push(delivery);
  }

  /** Call once a delivery has become acknowledged or finished. */
  noteSettled(): void {
    // Early when half the prefetch is done, so that the broker refills it while we work through the rest.
    if (++this.#due * 2 >= this.#info.prefetchSize) this.flush();
    else this.#flushing ??= setImmediate(() => this.flush());
  }

  /** An acknowledgement of one message that cannot be part of a range. */
  sendOne(delivery: Delivery, ackType: number, transactionId?: TransactionId, poisonCause?: Throwable): void {
    this.flush();
    this.#send(ackType, delivery, delivery, 1, transactionId, poisonCause);
  }

  flush(): void {
    clearImmediate(this.#flushing);
    this.#flushing = undefined;
    const kept: Delivery[] = [];
    let run: Delivery[] = [];
    let scanned = 0;
    for (let due = this.#due; due > 0 && scanned < this.#dispatched.length; ) {
      const delivery = this.#dispatched[scanned++] as Delivery;
      if (delivery.state === 'acknowledged' || delivery.state === 'finished') due--;
      if (delivery.state === 'acknowledged') run.push(delivery);
      else if (delivery.state !== 'finished') {
        this.#sendRun(run, kept);
        run = [];
        kept.push(delivery);
      }
    }
    this.#sendRun(run, kept);
    this.#due = kept.filter(({ state }) => state === 'acknowledged').length;
    if (scanned > 0) this.#dispatched.splice(0, scanned, ...kept);
  }

  /** Forgets the list, as the broker has, and returns it. */
  reset(): Delivery[] {
    clearImmediate(this.#flushing);
    this.#flushing = undefined;
    this.#due = 0;
    return this.#dispatched.splice(0);
  }

  /**
   * The broker takes the first message with a given id, and one id can be in the list twice: a wildcard consumer
   * gets a composite send from each queue. A twin is acknowledged singly, and only after the one before it.
   */
  #sendRun(run: readonly Delivery[], kept: Delivery[]): void {
    const [first] = run;
    const last = run.at(-1);
    if (!first || !last) return;
    const twinIn = (list: readonly Delivery[], delivery: Delivery): boolean =>
      list.some((other) => other !== delivery && isSameMessageId(other.messageId, delivery.messageId));
    if (!twinIn(kept, first) && !twinIn(kept, last) && !twinIn(run, last)) {
      this.#send(AckType.standard, first, last, run.length);
      return;
    }
    for (const delivery of run) {
      if (twinIn(kept, delivery)) kept.push(delivery);
      else this.#send(AckType.individual, delivery, delivery, 1);
    }
  }

  #send(
    ackType: number,
    first: Delivery,
    last: Delivery,
    messageCount: number,
    transactionId?: TransactionId,
    poisonCause?: Throwable,
  ): void {
    const { consumerId, destination } = this.#info;
    // Always both ids: without the first, Classic and Artemis disagree about what is covered.
    const [firstMessageId, lastMessageId] = [first.messageId, last.messageId];
    this.#connection.send(
      MessageAck.create({
        consumerId,
        destination,
        ackType,
        firstMessageId,
        lastMessageId,
        messageCount,
        transactionId,
        poisonCause,
      }),
    );
  }
}
