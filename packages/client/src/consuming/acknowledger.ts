import { AckType, type ConsumerInfo, isSameMessageId, MessageAck, type TransactionId } from '@steadywire/openwire';
import type { Connection } from '../connection.ts';
import type { Delivery } from './delivery.ts';

/**
 * Mirrors the broker's list of what it has sent to one consumer, and acknowledges from it in ranges, once per turn
 * of the event loop. A range covers all that the broker still has between its ends, so it stops at anything unfinished.
 *
 * One id can be in the list twice: a wildcard consumer gets a composite send from each queue. The broker takes any word
 * about that id to mean the first of these twins, so nothing is said of the second until the first is gone.
 */
export class Acknowledger {
  readonly #connection: Connection;
  readonly #info: ConsumerInfo;
  #dispatched: Delivery[] = [];
  /** How many of them are settled, and due to leave the list. */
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

  /** Call once a delivery in the list has been settled. */
  noteSettled(): void {
    // Early when half the prefetch is done, so that the broker refills it while we work through the rest.
    if (++this.#due * 2 >= this.#info.prefetchSize) this.flush();
    else this.#flushing ??= setImmediate(() => this.flush());
  }

  /** Acknowledges within a transaction. False for a second twin, which must be acknowledged after the commit. */
  enlist(delivery: Delivery, transactionId: TransactionId): boolean {
    this.flush();
    if (this.#dispatched.find((other) => hasSameId(other, delivery)) !== delivery) return false;
    // An individual acknowledgement also widens the prefetch by one, so a transaction can be larger than it.
    this.#send(AckType.individual, [delivery], transactionId);
    return true;
  }

  flush(): void {
    this.#cancelFlush();
    if (this.#due === 0) return;
    const kept = new Kept();
    let run: Delivery[] = [];
    let scanned = 0;
    for (let due = this.#due; due > 0; ) {
      const delivery = this.#dispatched[scanned++] as Delivery;
      const { state, isSettled } = delivery;
      if (isSettled) due--;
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
    this.#due = kept.deliveries.filter(({ isSettled }) => isSettled).length;
    this.#dispatched = kept.deliveries.concat(this.#dispatched.slice(scanned));
  }

  /** Forgets the list, as the broker has, and returns it. */
  reset(): Delivery[] {
    this.#cancelFlush();
    this.#due = 0;
    return this.#dispatched.splice(0);
  }

  #cancelFlush(): void {
    clearImmediate(this.#flushing);
    this.#flushing = undefined;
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
        poisonCause: last.rejection ? { className: 'java.lang.Throwable', message: last.rejection } : undefined,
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
