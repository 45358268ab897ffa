import type { SteadywireError } from '@steadywire/errors';
import * as wire from '@steadywire/openwire';
import { Acknowledger } from './acknowledger.ts';
import { Delivery, type DeliveryOwner, type DeliveryState } from './delivery.ts';
import { DispatchHistory, repeatWarning } from './dispatch-history.ts';
import { Inbox } from './inbox.ts';
import { Message, type MessageContext } from './message.ts';
import type { MessageAudit } from './message-audit.ts';
import type { TimeSlice } from './pacer.ts';
import type { RedeliveryPolicy } from './redelivery.ts';

/** So many dispatches with no acknowledgement may be a consumer's share of one of the broker's pages. */
const PAGE_SHARE = 10;

/** What all of a client's consumers share. */
export interface ConsumerContext extends MessageContext {
  readonly audit: MessageAudit;
  readonly timeSlice: TimeSlice;
}

/** What the broker has dispatched to one consumer. It files each delivery where its state says that it belongs. */
export class Deliveries implements DeliveryOwner {
  readonly scope: string;
  readonly policy: RedeliveryPolicy;
  readonly #context: ConsumerContext;
  readonly #info: wire.ConsumerInfo;
  readonly #wake: () => void;
  readonly #inbox: Inbox;
  readonly #acknowledger: Acknowledger;
  readonly #delayed = new Set<Delivery>();
  /** Those of the delayed that take up a handler's place. */
  readonly #blocking = new Set<Delivery>();
  /** Those that hold their group here, while another consumer of this client finishes what it began before a lost link. */
  readonly #adopted = new Set<Delivery>();
  readonly #history: DispatchHistory | undefined;
  readonly #maxPrefetch: number;
  /** The keys of what a browse has shown, since it starts over on a new link. */
  readonly #browsed = new Set<string>();
  isClosed = false;

  /** `wake` is called when a delivery that was held up may be taken. */
  constructor(context: ConsumerContext, info: wire.ConsumerInfo, policy: RedeliveryPolicy, wake: () => void) {
    const { destination, subscriptionName, consumerId } = info;
    const subscriber = subscriptionName ?? (wire.isTopic(destination) ? consumerId.value : '');
    this.scope = JSON.stringify([wire.formatDestination(destination), subscriber]);
    this.policy = policy;
    this.#context = context;
    this.#info = info;
    this.#wake = wake;
    this.#inbox = new Inbox(context.connection.options['jms.messagePrioritySupported']);
    this.#acknowledger = new Acknowledger(context.connection, info);
    this.#history = subscriptionName ? new DispatchHistory() : undefined;
    this.#maxPrefetch = info.prefetchSize;
    context.audit.addPrefetch(info.prefetchSize);
  }

  /** Whether a message waits to be taken. */
  get hasReady(): boolean {
    return !this.#inbox.isEmpty;
  }

  /** How many failed messages take up a handler's place while they wait for their next try. */
  get blockingDelays(): number {
    return this.#blocking.size;
  }

  get delayed(): number {
    return this.#delayed.size;
  }

  get buffered(): number {
    return this.#inbox.size;
  }

  get takeable(): number {
    return this.#inbox.takeable;
  }

  /** How many count against the prefetch, and are not in the inbox. */
  get held(): number {
    return this.#acknowledger.unsettled - this.#inbox.size - this.#acknowledger.lent;
  }

  /** How many the broker has dispatched, and has not been told to remove. */
  get outstanding(): number {
    return this.#acknowledger.size;
  }

  get peakCredit(): number {
    return this.#acknowledger.peakCredit;
  }

  /** How many the application has, and has not settled. */
  get open(): number {
    return Math.max(0, this.#acknowledger.unsettled - this.#inbox.size - this.#delayed.size);
  }

  /** Whether the next message has been here before, or is a suspect, and so need not wait for a batch to fill. */
  get isNextRepeated(): boolean {
    const { next } = this.#inbox;
    return next !== undefined && (next.wasDelivered || next.isSuspect);
  }

  /** Whether any has been delivered. If they are given back, the broker counts a delivery of all up to that one. */
  get hasDelivered(): boolean {
    return [...this.#acknowledger].some(({ wasDelivered, isSettled }) => wasDelivered && !isSettled);
  }

  /** Whether the application has no message whose outcome is still to come. */
  get isIdle(): boolean {
    return this.#acknowledger.unsettled === this.#inbox.size;
  }

  /** Takes in a dispatch. The duplicate of a message from a lost link carries on from that message's state. */
  add(message: wire.Message, source?: wire.Destination | null): void {
    const { audit, connection } = this.#context;
    const arrival = new Delivery(this, message, source);
    const checksDuplicates = connection.options['jms.checkForDuplicates'];
    const copy = checksDuplicates && !this.#info.browser ? audit.findCopy(arrival, this.#acknowledger) : undefined;
    const earlier = this.#info.browser
      ? undefined
      : (audit.find(arrival) ?? (copy?.awaitsDuplicate ? copy : undefined));
    const delivery = earlier?.awaitsDuplicate ? earlier : arrival;
    const isAdopted = !delivery.isOwnedBy(this) && delivery.state !== 'ready';
    if (delivery !== arrival) delivery.rebind(arrival);
    if (isAdopted && this.#inbox.hold(delivery)) this.#adopted.add(delivery);
    this.#acknowledger.add(delivery);
    const isSecondCopy = copy !== undefined && copy !== delivery && !copy.awaitsDuplicate && !delivery.wasDelivered;
    const isRepeat = this.#history?.isRepeat(arrival) === true && delivery === arrival;
    if (isRepeat && this.#history?.repeats === 1) connection.reporter.report('warning', repeatWarning(this.#info));
    delivery.isSpare = isSecondCopy && !copy.isSettled;
    if (checksDuplicates && (earlier?.state === 'acknowledged' || (isSecondCopy && copy.isSettled) || isRepeat)) {
      delivery.isRepeat = isRepeat;
      this.#suppress(delivery);
    } else if (
      this.#info.noLocal &&
      wire.isTopic(message.destination) &&
      message.messageId.producerId.connectionId === connection.id.value
    ) {
      // ActiveMQ tells a client's own messages by the connection that carried them, and batches have another.
      delivery.acknowledge();
    } else if (earlier?.state === 'rejected' && earlier.brokerInTime === arrival.brokerInTime) {
      // The rejection was lost. With a later time, this is the redeliveryPlugin's retry, which keeps the id.
      delivery.reject(earlier.rejection);
    } else if (delivery.state === 'delayed') {
      this.#beginDelay(delivery);
    } else if (delivery.state === 'ready') {
      this.#inbox.add(delivery);
    }
  }

  /** Delivers the next message. With `holdsGroup`, the rest of its group waits until `releaseGroup`. */
  take(holdsGroup: boolean, fits?: (delivery: Delivery) => boolean): Message | undefined {
    const { options } = this.#context.connection;
    for (let delivery = this.#inbox.take(holdsGroup); delivery; delivery = this.#inbox.take(holdsGroup)) {
      if (fits && !fits(delivery)) {
        this.#inbox.addFirst(delivery);
        return undefined;
      }
      // Only now, so that the broker keeps it until the other copy has been delivered.
      if (delivery.isSpare) this.#suppress(delivery);
      else if (delivery.hasExpired && options['jms.consumerExpiryCheckEnabled']) delivery.expire();
      else return this.#deliver(delivery);
      this.#inbox.release(delivery);
    }
    return undefined;
  }

  /** A browse's next message. The acknowledgements only earn the browser more messages. */
  browse(): Message | undefined {
    for (let delivery = this.#inbox.take(false); delivery; delivery = this.#inbox.take(false)) {
      const isShown = !this.#browsed.has(delivery.key);
      const message = isShown ? this.#deliver(delivery) : undefined;
      delivery.acknowledge();
      if (!message) continue;
      this.#browsed.add(delivery.key);
      return message;
    }
    return undefined;
  }

  /** Lets the next of its group go, unless it is itself to be delivered here again. */
  releaseGroup(delivery: Delivery): void {
    const { state, isStale } = delivery;
    const isDueAgain = (state === 'delayed' || (state === 'ready' && !isStale)) && delivery.isOwnedBy(this);
    if (!isDueAgain) this.#inbox.release(delivery);
  }

  nudge(): void {
    this.#acknowledger.nudge();
  }

  /** ActiveMQ reads a queue 200 messages at a time, and goes on only when something happens to that queue. */
  askForNextPage(): void {
    if (this.#acknowledger.arrivalsSinceAck >= PAGE_SHARE && !wire.isTopic(this.#info.destination)) this.nudge();
  }

  /** Whether an error of the broker's was about one of this consumer's acknowledgements, which is now put right. */
  resendRefused(error: string): boolean {
    return this.#acknowledger.resendRefused(error);
  }

  enlist(delivery: Delivery, transactionId: wire.TransactionId): boolean {
    return this.#acknowledger.enlist(delivery, transactionId);
  }

  onTransition(delivery: Delivery, from: DeliveryState): void {
    if (from === 'transacted' || from === 'delayed') this.#acknowledger.delist(delivery);
    if (delivery.isSettled) {
      if (!this.#info.browser) this.#record(delivery, from);
      if (!delivery.isStale) this.#acknowledger.noteSettled(delivery);
      if (this.#adopted.size > 0) this.#endAdoption(delivery);
    } else if (delivery.state === 'delayed') {
      this.#beginDelay(delivery);
    } else if (delivery.state === 'ready') {
      if (!delivery.isStale) this.#inbox.addFirst(delivery);
      this.#endAdoption(delivery);
      this.#endDelay(delivery);
    }
  }

  onMoved(delivery: Delivery): void {
    this.#endAdoption(delivery);
    this.#endDelay(delivery);
  }

  /** The link is lost. Returns the deliveries that the broker had not been told of. */
  reset(): Delivery[] {
    const dispatched = this.#acknowledger.reset();
    for (const delivery of dispatched) delivery.makeStale();
    this.#inbox.clear();
    this.#history?.clear();
    // A browser's acknowledgements consume nothing, so the audit must not take those messages for handled.
    return this.#info.browser ? [] : dispatched;
  }

  /**
   * Sends the acknowledgements that can be sent. Returns the last message that was delivered, so that the merely
   * prefetched do not come back as redelivered.
   */
  flush(): number {
    this.#acknowledger.flush();
    const delivered = [...this.#acknowledger].filter(({ wasDelivered }) => wasDelivered);
    const numbers = delivered.map(({ messageId }) => messageId.brokerSequenceId);
    const last = numbers.at(-1) ?? wire.LastDelivered.none;
    // With priorities, the order of dispatch is not that of the numbers. Some brokers go by one, some by the other.
    return numbers.every((number) => number <= last) ? last : wire.LastDelivered.unknown;
  }

  /** Does what `flush` does, and lets go of the rest. */
  close(cause?: SteadywireError): number {
    const { audit } = this.#context;
    const lastDelivered = this.flush();
    this.isClosed = true;
    const returned = this.reset();
    for (const delivery of this.#delayed) delivery.putBack();
    // A durable subscription's next consumer is sent what was settled behind an unfinished message.
    const withheld = this.#info.subscriptionName ? returned.filter(({ isSettled }) => isSettled) : [];
    if (withheld.length > 0) audit.expect(withheld);
    audit.addPrefetch(-this.#maxPrefetch);
    for (const delivery of returned) if (delivery.state === 'handling') delivery.abort(cause, delivery.count);
    return lastDelivered;
  }

  #deliver(delivery: Delivery): Message {
    delivery.deliver();
    this.#context.connection.counters.received++;
    return new Message(delivery, this.#context);
  }

  #suppress(duplicate: Delivery): void {
    this.#context.connection.counters.suppressed++;
    duplicate.acknowledge();
  }

  #record(delivery: Delivery, from: DeliveryState): void {
    const { counters } = this.#context.connection;
    const { state } = delivery;
    if (state === 'expired') counters.expired++;
    else if (from !== 'ready' && state === 'rejected') counters.deadLettered++;
    else if (from !== 'ready' && from !== 'rescheduling') counters.acknowledged++;
    // The acknowledgement can be lost with the link, and the broker then redelivers.
    if (state === 'acknowledged' || state === 'rejected') this.#context.audit.remember(delivery);
  }

  #endAdoption(delivery: Delivery): void {
    if (!this.#adopted.delete(delivery)) return;
    this.releaseGroup(delivery);
    this.#wake();
  }

  #beginDelay(delivery: Delivery): void {
    this.#delayed.add(delivery);
    if (delivery.blocksOthers) {
      this.#blocking.add(delivery);
      return;
    }
    this.#blocking.delete(delivery);
    if (delivery.message) this.#acknowledger.lend(delivery, wire.sizeOf(delivery.message));
  }

  #endDelay(delivery: Delivery): void {
    this.#blocking.delete(delivery);
    if (this.#delayed.delete(delivery)) this.releaseGroup(delivery);
    this.#wake();
  }
}
