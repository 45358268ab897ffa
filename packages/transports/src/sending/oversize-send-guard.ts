import { SteadywireError } from '@steadywire/errors';
import { BrokerFailure } from '../broker-errors.ts';
import type { PendingSend } from './pending-send.ts';

/** A body of 1 KiB, as `sizeOf` counts it. No broker's frame limit is lower. */
const HARMLESS_SIZE = 2048;
/** How many connections one send may bring down. A size that was once confirmed is only too large for a changed broker. */
const MAX_STRIKES = { likely: 6, all: 20 };

/**
 * A broker drops the connection, without a word, over a frame that is too large for it. Resending that message for
 * ever would block all the others, so with each lost connection the largest send in flight gets a strike.
 */
export class OversizeSendGuard {
  readonly #strikes = new WeakMap<PendingSend, typeof MAX_STRIKES>();
  #largestConfirmed = 0;

  noteConfirmed({ size }: PendingSend): void {
    this.#largestConfirmed = Math.max(this.#largestConfirmed, size);
  }

  /** Gives up the send that is out of strikes, if any. */
  noteLostConnection(inFlight: readonly PendingSend[], cause: SteadywireError): void {
    if (inFlight.length === 0 || cause.code === 'CLOSED') return;
    const send = inFlight.reduce((largest, each) => (each.size > largest.size ? each : largest));
    const hasBrokerFailed = cause instanceof BrokerFailure;
    if (send.size <= HARMLESS_SIZE && !hasBrokerFailed) return;

    const strikes = this.#strikes.get(send) ?? { all: 0, likely: 0 };
    this.#strikes.set(send, strikes);
    strikes.all++;
    if (hasBrokerFailed || send.size > this.#largestConfirmed) strikes.likely++;
    if (strikes.likely < MAX_STRIKES.likely && strikes.all < MAX_STRIKES.all) return;
    const why = hasBrokerFailed ? cause.message : "it may exceed the broker's frame limit";
    const text = `the connection was lost each of the ${strikes.all} times that it was sent; ${why}`;
    send.giveUp(new SteadywireError('CONNECTION_LOST', text, { cause }));
  }
}
