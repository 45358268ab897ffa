import {
  type ConsumerInfo,
  type Destination,
  type Frame,
  isTopic,
  LastDelivered,
  type Message,
  type MessageAck,
  MessageDispatch,
  type MessageId,
  PullTimeout,
} from '@steadywire/openwire';
import { getOrAdd } from '../collections.ts';
import type { Held, Hold } from '../custody/held.ts';
import { type Filter, filterFor } from '../routing/filters.ts';
import { startTimer } from '../timers.ts';
import type { History } from './backlog.ts';
import { Unacknowledged } from './unacknowledged.ts';

/** However much a consumer asks for, no more than this is kept track of for it. */
const MAX_UNACKNOWLEDGED = 1_000_000;

/** Where a consumer's messages come from. */
export interface Source {
  /** Sends what its consumers have room for. */
  dispatch(): void;
  detach(consumer: Consumer, unacknowledged: readonly Delivery[]): void;
  putBack(deliveries: readonly Delivery[]): void;
  /** The hold that an acknowledgement ends, if any is left. */
  holdOf(delivery: Delivery): Hold | undefined;
  /** Hears that one delivery has been acknowledged for good. */
  settled(): void;
}

/** One message, out with one consumer. It leaves the body where it is. */
export interface Delivery extends History {
  readonly source: Source;
  readonly held: Held;
  readonly messageId: MessageId;
  readonly destination: Destination;
  /** The broker sequence that it was sent under. */
  readonly sequence: number;
}

/** Where a consumer's messages go. */
export interface Outlet {
  /** Whether nothing more should be sent for now. */
  readonly isBlocked: boolean;
  send(frame: Frame): void;
}

// Numbered at dispatch, so that "the last one that I saw" tells exactly which messages a consumer has seen.
let lastSequence = 0;

/** One consumer: how much it may be sent, and what it has yet to acknowledge. */
export class Consumer {
  readonly info: ConsumerInfo;
  readonly filter: Filter | undefined;
  readonly sources = new Set<Source>();
  readonly #outlet: Outlet;
  readonly #unacknowledged = new Unacknowledged();
  /** Acknowledged in a transaction that is still open. */
  #uncommitted = 0;
  /** Credit beyond the prefetch, for messages that the application has but has not yet acknowledged. */
  #extension = 0;
  #pull: { readonly timer: NodeJS.Timeout | undefined } | undefined;
  #hasBeenSentAny = false;
  #isHalted = false;

  /** Throws INVALID_SELECTOR. */
  constructor(info: ConsumerInfo, outlet: Outlet) {
    this.info = info;
    this.filter = filterFor(info);
    this.#outlet = outlet;
  }

  get isReady(): boolean {
    const out = this.#outstanding;
    if (this.#isHalted || out >= MAX_UNACKNOWLEDGED || this.#outlet.isBlocked) return false;
    return this.info.prefetchSize > 0 ? out < this.info.prefetchSize + this.#extension : this.#pull !== undefined;
  }

  get unacknowledged(): Delivery[] {
    return this.#unacknowledged.toArray();
  }

  /** Asks the sources for more. The one that was served first goes last the next time. */
  wake(): void {
    for (const source of this.sources) {
      if (!this.isReady) return;
      source.dispatch();
      if (this.sources.size > 1 && !this.isReady && this.sources.delete(source)) this.sources.add(source);
    }
  }

  deliver(source: Source, held: Held, message: Message, history: History | undefined): void {
    const sequence = ++lastSequence;
    const { messageId, destination } = message;
    const redeliveries = history?.redeliveries ?? 0;
    const order = history?.order ?? sequence;
    this.#unacknowledged.push({ source, held, messageId, destination, sequence, order, redeliveries });
    this.#hasBeenSentAny = true;
    messageId.brokerSequenceId = sequence;
    message.redeliveryCounter = redeliveries;
    message.brokerOutTime = Date.now();
    this.#send(message, destination);
  }

  /** Ends a browse, or a pull that found nothing. */
  deliverNothing(): void {
    this.#send(null, this.info.destination);
  }

  /** Grants one message to a consumer that has no prefetch. */
  pull(timeout: number): void {
    if (this.info.prefetchSize > 0 || this.#isHalted) return;
    this.#endPull();
    const timer = timeout > 0 ? startTimer(timeout, () => this.deliverNothing()) : undefined;
    this.#pull = { timer };
    this.wake();
    if (this.#pull && timeout === PullTimeout.immediate) this.deliverNothing();
  }

  resize(prefetch: number): void {
    this.info.prefetchSize = prefetch;
    this.wake();
  }

  extendPrefetch(count: number): void {
    this.#extension = Math.min(this.#extension + Math.max(count, 0), this.#outstanding);
  }

  /** Takes out the deliveries that an ack covers. They keep their credit until `settle` or `restore`. */
  take(ack: MessageAck): Delivery[] {
    // A reconnected client may acknowledge what the link before delivered.
    if (!this.#hasBeenSentAny) return [];
    const { browser, destination, subscriptionName } = this.info;
    const isStrict = !browser && (!isTopic(destination) || subscriptionName !== null);
    const deliveries = this.#unacknowledged.take(ack, isStrict);
    this.#uncommitted += deliveries.length;
    return deliveries;
  }

  settle(deliveries: readonly Delivery[]): void {
    this.#uncommitted -= deliveries.length;
    this.#extension = Math.max(0, this.#extension - deliveries.length);
    for (const { source } of deliveries) source.settled();
  }

  /** Undoes `take`. The messages stay with this consumer, whose client redelivers them itself. */
  restore(deliveries: readonly Delivery[]): void {
    this.#uncommitted -= deliveries.length;
    if (!this.#isHalted) this.#unacknowledged.restore(deliveries);
    else for (const [source, own] of bySource(deliveries, LastDelivered.unknown)) source.putBack(own);
  }

  /** Takes nothing more. */
  halt(): void {
    this.#isHalted = true;
    this.#endPull();
  }

  /** Gives back what is unacknowledged. Messages up to `lastDelivered` count as delivered once more. */
  close(lastDelivered: number): void {
    this.halt();
    const returned = bySource(this.unacknowledged, lastDelivered);
    this.#unacknowledged.clear();
    const sources = new Set([...this.sources, ...returned.keys()]);
    for (const source of sources) source.detach(this, returned.get(source) ?? []);
    this.sources.clear();
  }

  /** How many messages count against the prefetch. */
  get #outstanding(): number {
    return this.#unacknowledged.length + this.#uncommitted;
  }

  #send(message: Message | null, destination: Destination): void {
    this.#endPull();
    const redeliveryCounter = message?.redeliveryCounter;
    this.#outlet.send(
      MessageDispatch.create({ consumerId: this.info.consumerId, destination, message, redeliveryCounter }),
    );
  }

  #endPull(): void {
    if (!this.#pull) return;
    clearTimeout(this.#pull.timer);
    this.#pull = undefined;
  }
}

function bySource(deliveries: readonly Delivery[], lastDelivered: number): Map<Source, Delivery[]> {
  const groups = new Map<Source, Delivery[]>();
  for (const delivery of deliveries) {
    const wasSeen = lastDelivered === LastDelivered.unknown || delivery.sequence <= lastDelivered;
    const redeliveries = delivery.redeliveries + (wasSeen ? 1 : 0);
    getOrAdd(groups, delivery.source, () => []).push({ ...delivery, redeliveries });
  }
  return groups;
}
