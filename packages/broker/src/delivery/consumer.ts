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
import type { MessageEntry, MessageReference } from '../messages/reference.ts';
import { startTimer } from '../timers.ts';
import { DispatchedList } from './dispatched-list.ts';
import { type Filter, filterFor } from './filters.ts';
import type { RedeliveryState } from './pending-messages.ts';

/** However much a consumer asks for, no more than this is kept track of for it. */
const MAX_UNACKNOWLEDGED = 1_000_000;

/** Where a consumer's messages come from. */
export interface Source {
  /** Sends what its consumers have room for. */
  dispatch(): void;
  detach(consumer: BrokerConsumer, unacknowledged: readonly Delivery[]): void;
  putBack(deliveries: readonly Delivery[]): void;
  /** The entry that an ack removes. Undefined if the source keeps nothing after a dispatch. */
  entryOf(delivery: Delivery): MessageEntry | undefined;
  /** Called when the ack of one delivery is final. */
  settled(): void;
}

/** One message that has been dispatched to one consumer. It does not keep the body in memory. */
export interface Delivery extends RedeliveryState {
  readonly source: Source;
  readonly reference: MessageReference;
  readonly messageId: MessageId;
  readonly destination: Destination;
  /** The broker sequence that it was sent under. */
  readonly sequence: number;
}

/** Where a consumer's messages go. */
export interface DispatchOutput {
  /** Whether nothing more should be sent for now. */
  readonly isBlocked: boolean;
  send(frame: Frame): void;
}

// Broker sequences are given at dispatch, so that a client's `lastDeliveredSequenceId` tells exactly what it has seen.
let lastSequence = 0;

/** One consumer: how much it may be sent, and what it has yet to acknowledge. */
export class BrokerConsumer {
  readonly info: ConsumerInfo;
  readonly filter: Filter | undefined;
  readonly sources = new Set<Source>();
  readonly #output: DispatchOutput;
  readonly #unacknowledged = new DispatchedList<Delivery>();
  /** Acknowledged in a transaction that is still open. */
  #uncommitted = 0;
  /** Credit beyond the prefetch, for messages that the application has but has not yet acknowledged. */
  #extension = 0;
  #pull: { readonly timer: NodeJS.Timeout | undefined } | undefined;
  #hasBeenSentAny = false;
  #isHalted = false;

  /** Throws INVALID_SELECTOR. */
  constructor(info: ConsumerInfo, output: DispatchOutput) {
    this.info = info;
    this.filter = filterFor(info);
    this.#output = output;
  }

  get isReady(): boolean {
    const out = this.#outstanding;
    if (this.#isHalted || out >= MAX_UNACKNOWLEDGED || this.#output.isBlocked) return false;
    return this.info.prefetchSize > 0 ? out < this.info.prefetchSize + this.#extension : this.#pull !== undefined;
  }

  get unacknowledged(): Delivery[] {
    return this.#unacknowledged.toArray();
  }

  /**
   * Asks the sources to dispatch. The source that fills the prefetch moves to the back, so that the others get a turn.
   */
  wake(): void {
    for (const source of this.sources) {
      if (!this.isReady) return;
      source.dispatch();
      if (this.sources.size > 1 && !this.isReady && this.sources.delete(source)) this.sources.add(source);
    }
  }

  deliver(
    source: Source,
    reference: MessageReference,
    message: Message,
    redelivery: RedeliveryState | undefined,
  ): void {
    const sequence = ++lastSequence;
    const { messageId, destination } = message;
    const redeliveries = redelivery?.redeliveries ?? 0;
    const order = redelivery?.order ?? sequence;
    this.#unacknowledged.push({ source, reference, messageId, destination, sequence, order, redeliveries });
    this.#hasBeenSentAny = true;
    messageId.brokerSequenceId = sequence;
    message.redeliveryCounter = redeliveries;
    message.brokerOutTime = Date.now();
    this.#send(message, destination);
  }

  /** Ends a browse, or a pull that found nothing. */
  dispatchNull(): void {
    this.#send(null, this.info.destination);
  }

  /** Grants one message to a consumer that has no prefetch. */
  pull(timeout: number): void {
    if (this.info.prefetchSize > 0 || this.#isHalted) return;
    this.#endPull();
    const timer = timeout > 0 ? startTimer(timeout, () => this.dispatchNull()) : undefined;
    this.#pull = { timer };
    this.wake();
    if (this.#pull && timeout === PullTimeout.immediate) this.dispatchNull();
  }

  resize(prefetch: number): void {
    this.info.prefetchSize = prefetch;
    this.wake();
  }

  extendPrefetch(count: number): void {
    this.#extension = Math.min(this.#extension + Math.max(count, 0), this.#outstanding);
  }

  /** Removes the deliveries that an ack covers. They count against the prefetch until `settle` or `restore`. */
  take(ack: MessageAck): Delivery[] {
    // A reconnected client may acknowledge what its previous link delivered.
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

  /** Stops all dispatch to this consumer. */
  halt(): void {
    this.#isHalted = true;
    this.#endPull();
  }

  /** Returns unacknowledged messages to their queues. Those up to `lastDelivered` count one more redelivery. */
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
    this.#output.send(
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
