import { SteadywireError } from '@steadywire/errors';
import { type Message, sizeOf } from '@steadywire/openwire';

/** A body of 1 KiB, as `sizeOf` counts it. No broker's frame limit is lower. */
const HARMLESS_SIZE = 2048;
/** How many links one message may bring down. A size that was once confirmed is only too large for a changed broker. */
const MAX_STRIKES = { likely: 6, unlikely: 20 };

/** A send to give up, and why. */
export interface Culprit {
  readonly message: Message;
  readonly reason: SteadywireError;
}

/**
 * A broker drops the link, without a word, over a frame that is too large for it. Repeating that send for ever
 * would block all the others, so with each lost link the likeliest culprit gets a strike.
 */
export class Suspects {
  readonly #strikes = new WeakMap<Message, number>();
  #largestConfirmed = 0;

  noteConfirmed(message: Message): void {
    this.#largestConfirmed = Math.max(this.#largestConfirmed, sizeOf(message));
  }

  /** Takes the sends that a lost link was given and never answered. Returns the one that is out of strikes, if any. */
  blame(unanswered: readonly Message[], cause: SteadywireError): Culprit | undefined {
    if (unanswered.length === 0 || cause.code === 'CLOSED') return undefined;
    const message = unanswered.reduce((largest, each) => (sizeOf(each) > sizeOf(largest) ? each : largest));
    const brokerObjected = cause.cause instanceof SteadywireError && cause.cause.code === 'BROKER_ERROR';
    if (sizeOf(message) <= HARMLESS_SIZE && !brokerObjected) return undefined;

    const strikes = (this.#strikes.get(message) ?? 0) + 1;
    this.#strikes.set(message, strikes);
    const isLikely = brokerObjected || sizeOf(message) > this.#largestConfirmed;
    if (strikes < (isLikely ? MAX_STRIKES.likely : MAX_STRIKES.unlikely)) return undefined;
    const why = brokerObjected ? cause.message : "it may exceed the broker's frame limit";
    const text = `the link was lost each of the ${strikes} times that it was sent; ${why}`;
    return { message, reason: new SteadywireError('CONNECTION_LOST', text, { cause }) };
  }
}
