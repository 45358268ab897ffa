import type { SteadywireError } from '@steadywire/errors';
import { BrokerFailure } from '../broker-errors.ts';
import { DestinationQueue } from './destination-queue.ts';
import { OversizeSendGuard } from './oversize-send-guard.ts';
import type { PendingSend, SendOwner } from './pending-send.ts';

/** Sends that have not settled. They stay here while one transport at a time takes them, in order for each destination. */
export class SendQueue implements SendOwner {
  /** The destinations that the taker should look at, in turn. It deletes those that it can do nothing for. */
  readonly ready: Set<DestinationQueue> = new Set();
  readonly #destinations = new Map<string, DestinationQueue>();
  readonly #oversizeGuard = new OversizeSendGuard();
  #onReady: (() => void) | undefined;
  #count = 0;
  #bytes = 0;

  get count(): number {
    return this.#count;
  }

  get bytes(): number {
    return this.#bytes;
  }

  /** Whether a connected transport is taking from it. */
  get isAttached(): boolean {
    return this.#onReady !== undefined;
  }

  get destinations(): Iterable<DestinationQueue> {
    return this.#destinations.values();
  }

  has(key: string): boolean {
    return this.#destinations.has(key);
  }

  oldestInFlight(key: string): PendingSend | undefined {
    const { first, next } = this.#destinations.get(key) ?? {};
    return first === next ? undefined : first;
  }

  add(send: PendingSend): void {
    let destination = this.#destinations.get(send.key);
    if (!destination) {
      destination = new DestinationQueue(send.key);
      this.#destinations.set(send.key, destination);
    }
    send.owner = this;
    destination.append(send);
    this.#count++;
    this.#bytes += send.size;
    if (destination.next === send) this.#markReady(destination);
    else if (destination.outage && !send.mayWait) send.giveUp(destination.outage);
  }

  /** Called by a send as it settles. */
  remove(send: PendingSend): void {
    const destination = this.#destinations.get(send.key) as DestinationQueue;
    const wasNext = destination.next === send;
    destination.unlink(send);
    this.#count--;
    this.#bytes -= send.size;
    if (send.state === 'confirmed') this.#oversizeGuard.noteConfirmed(send);
    if (destination.isEmpty) {
      this.#destinations.delete(send.key);
      this.ready.delete(destination);
    } else if (wasNext || destination.first === destination.next) {
      this.#markReady(destination);
    }
  }

  /** Has the taker look at a destination again, as when a response has made room for it. */
  wake(key: string): void {
    const destination = this.#destinations.get(key);
    if (destination) this.#markReady(destination);
  }

  /** `onReady` is called whenever `ready` may have grown. */
  attach(onReady: () => void): void {
    this.#onReady = onReady;
    // ActiveMQ remembers the sequences of only the 64 latest producers, and each resend that it stores evicts one.
    // So the destinations that were sent to last, which it still remembers, go first.
    const sentAt = ({ first }: DestinationQueue): number => (first?.lostAttempt ? first.createdAt : -1);
    this.ready.clear();
    for (const destination of [...this.destinations].sort((a, b) => sentAt(b) - sentAt(a))) this.ready.add(destination);
    onReady();
  }

  /** The taker has lost its connection, so whatever it had in flight waits for the next. */
  detach(cause: SteadywireError): void {
    this.#onReady = undefined;
    const inFlight = [...this.destinations].flatMap((destination) => [...destination.inFlight()]);
    for (const destination of this.destinations) destination.rewind(cause instanceof BrokerFailure);
    this.#oversizeGuard.noteLostConnection(inFlight, cause);
  }

  /** Makes one destination's sends in flight wait again, as when their batch has failed. */
  rewind(key: string, cause: SteadywireError): void {
    this.#destinations.get(key)?.rewind(cause instanceof BrokerFailure);
    this.wake(key);
  }

  /** Gives up every send. */
  clear(cause: SteadywireError): void {
    for (const destination of this.destinations) while (destination.first) destination.first.giveUp(cause);
  }

  #markReady(destination: DestinationQueue): void {
    if (!destination.next) return;
    this.ready.add(destination);
    this.#onReady?.();
  }
}
