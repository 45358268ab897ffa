import type { SteadywireError } from '@steadywire/errors';
import type { PendingSend } from './pending-send.ts';

/** The unsettled sends to one destination, oldest first. Those before the cursor are in flight, and the rest wait. */
export class DestinationQueue {
  readonly key: string;
  /** Set by a taker that serves other destinations, but has no broker for this one. */
  outage: SteadywireError | undefined;
  #first: PendingSend | undefined;
  #last: PendingSend | undefined;
  #cursor: PendingSend | undefined;

  constructor(key: string) {
    this.key = key;
  }

  get isEmpty(): boolean {
    return this.#first === undefined;
  }

  /** The oldest send that waits. */
  get next(): PendingSend | undefined {
    return this.#cursor;
  }

  /** The oldest send, in flight or not. */
  get first(): PendingSend | undefined {
    return this.#first;
  }

  /** Moves the cursor past `next`. The caller must then mark that send, or settle it. */
  advance(): void {
    this.#cursor = this.#cursor?.next;
  }

  append(send: PendingSend): void {
    send.previous = this.#last;
    if (this.#last) this.#last.next = send;
    else this.#first = send;
    this.#last = send;
    this.#cursor ??= send;
  }

  unlink(send: PendingSend): void {
    const { previous, next } = send;
    if (previous) previous.next = next;
    else this.#first = next;
    if (next) next.previous = previous;
    else this.#last = previous;
    if (this.#cursor === send) this.#cursor = next;
    send.previous = send.next = undefined;
  }

  *inFlight(): Generator<PendingSend> {
    for (let send = this.#first; send && send !== this.#cursor; send = send.next) yield send;
  }

  /** Makes the sends in flight wait again, ahead of the newer ones. */
  rewind(hasBrokerFailed: boolean): void {
    for (const send of this.inFlight()) send.rewind(hasBrokerFailed);
    this.#cursor = this.#first;
    this.outage = undefined;
  }
}
