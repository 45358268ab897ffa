import type * as wire from '@steadywire/openwire';
import type { Connection } from '../connection.ts';
import { describeThrown } from '../reporter.ts';
import { Acknowledger } from './acknowledger.ts';
import { Delivery, type Verdict } from './delivery.ts';
import { Inbox } from './inbox.ts';
import { Message } from './message.ts';
import { type RedeliveryPolicy, redeliveryDelay } from './redelivery.ts';
import type { Repeats } from './repeats.ts';
import type { Subscription } from './subscription.ts';

const MAX_CAUSE_LENGTH = 2000;

/** The messages that one subscription has been sent, and every change of their state. */
export class Deliveries {
  readonly #subscription: Subscription;
  readonly #connection: Connection;
  readonly #repeats: Repeats;
  readonly #policy: RedeliveryPolicy;
  readonly #inbox: Inbox;
  readonly #acknowledger: Acknowledger;
  readonly #delays = new Map<Delivery, NodeJS.Timeout>();
  /** What a browse has shown, since it starts over on a new link. */
  readonly #browsed: Set<string> | undefined;

  constructor(subscription: Subscription, policy: RedeliveryPolicy) {
    const { host, info } = subscription;
    this.#subscription = subscription;
    this.#connection = host.connection;
    this.#repeats = host.repeats;
    this.#policy = policy;
    this.#inbox = new Inbox(host.connection.options['jms.messagePrioritySupported']);
    this.#acknowledger = new Acknowledger(host.connection, info);
    this.#browsed = info.browser ? new Set() : undefined;
  }

  /** Whether a message waits to be taken. */
  get hasReady(): boolean {
    return !this.#inbox.isEmpty;
  }

  /** How many failed messages hold up the others while they wait for their next try. */
  get blockingDelays(): number {
    return this.#policy.nonBlocking ? 0 : this.#delays.size;
  }

  /** Whether the application has no message whose outcome is still to come. */
  get isIdle(): boolean {
    return this.#acknowledger.dispatched.every(({ state, isSettled }) => isSettled || state === 'ready');
  }

  /** Takes in what the broker has sent. A message that was met before a lost link carries on from where it was. */
  add(message: wire.Message): void {
    const arrival = new Delivery(this.#subscription, message);
    const earlier = this.#browsed ? undefined : this.#repeats.find(arrival);
    const delivery = earlier?.awaitsRepeat ? earlier.rebind(arrival) : arrival;
    this.#acknowledger.add(delivery);
    const wasHandled = earlier?.state === 'acknowledged' || (delivery === arrival && this.#repeats.wasHandled(arrival));
    if (wasHandled && this.#connection.options['jms.checkForDuplicates']) {
      this.#connection.counters.suppressed++;
      this.#settle(delivery, 'acknowledged');
    } else if (earlier?.state === 'rejected') {
      delivery.rejection = earlier.rejection;
      this.#settle(delivery, 'rejected');
    } else if (delivery.state === 'ready') {
      this.#inbox.add(delivery);
    }
  }

  /** Earns a browser more messages for one that it does not show. */
  passOver(message: wire.Message): void {
    const delivery = new Delivery(this.#subscription, message);
    this.#acknowledger.add(delivery);
    this.#settle(delivery, 'acknowledged');
  }

  /** The next to hand over. With `holdsGroup`, the rest of its group waits until `releaseGroup`. */
  take(holdsGroup: boolean): Message | undefined {
    for (let delivery = this.#inbox.take(holdsGroup); delivery; delivery = this.#inbox.take(holdsGroup)) {
      const message = delivery.message as wire.Message;
      if (this.#browsed) {
        // The acknowledgement only earns the browser more messages.
        this.#settle(delivery, 'acknowledged');
        if (this.#browsed.has(delivery.key)) continue;
        this.#browsed.add(delivery.key);
      } else if (this.#hasExpired(message)) {
        this.#connection.counters.expired++;
        this.#settle(delivery, 'expired');
        this.#inbox.release(delivery);
        continue;
      } else {
        delivery.state = 'handling';
      }
      delivery.count++;
      this.#connection.counters.received++;
      return new Message(delivery, message);
    }
    return undefined;
  }

  /** Lets the next of its group go, unless it is itself to be handed over again. */
  releaseGroup(delivery: Delivery): void {
    const { subscription, state, isStale } = delivery;
    const isDueAgain = subscription === this.#subscription && (state === 'delayed' || (state === 'ready' && !isStale));
    if (!isDueAgain) this.#inbox.release(delivery);
  }

  acknowledge(delivery: Delivery): void {
    this.#connection.counters.acknowledged++;
    this.#settle(delivery, 'acknowledged');
  }

  /** Redelivers after a delay, or dead-letters. The broker has no way to take a message back, so it waits here. */
  fail(delivery: Delivery, cause: unknown): void {
    if (this.#subscription.isClosed) return;
    const delay = redeliveryDelay(this.#policy, ++delivery.failures);
    if (delay === undefined) {
      const reason = describeThrown(cause).slice(0, MAX_CAUSE_LENGTH);
      delivery.rejection = `Delivery ${delivery.count} failed, and no redelivery is left: ${reason}`;
      this.#connection.counters.deadLettered++;
      this.#settle(delivery, 'rejected');
    } else {
      delivery.state = 'delayed';
      this.#delays.set(
        delivery,
        setTimeout(() => this.#endDelay(delivery), delay),
      );
    }
  }

  /** Hands the message over again at once, and not as a failure. */
  putBack(delivery: Delivery): void {
    delivery.state = 'ready';
    if (!delivery.isStale) this.#inbox.addFirst(delivery);
    this.#subscription.wake();
  }

  /** Makes the acknowledgement part of a transaction. Returns what to call if that commits. */
  enlist(delivery: Delivery, transactionId: wire.TransactionId): () => void {
    delivery.state = 'transacted';
    const isEnlisted = this.#acknowledger.enlist(delivery, transactionId);
    return () => {
      this.#connection.counters.acknowledged++;
      delivery.subscription.deliveries.#settle(delivery, isEnlisted ? 'committed' : 'acknowledged');
    };
  }

  /** The link is lost. Returns the deliveries that were open on it. */
  reset(): Delivery[] {
    const dispatched = this.#acknowledger.reset();
    for (const delivery of dispatched) {
      delivery.isStale = true;
      delivery.message = undefined;
    }
    this.#inbox.clear();
    return dispatched.filter(({ isSettled }) => !isSettled);
  }

  /** Sends the acknowledgements that are due and lets go of the rest. Returns those that the application has seen. */
  close(): Delivery[] {
    this.#acknowledger.flush();
    const seen = this.#acknowledger.dispatched.filter(({ wasHandedOver }) => wasHandedOver);
    // One of these may have come again to another consumer, which is waiting for this delay to end.
    for (const delivery of this.#delays.keys()) this.#endDelay(delivery);
    this.reset();
    return seen;
  }

  #settle(delivery: Delivery, verdict: Verdict): void {
    delivery.state = verdict;
    delivery.message = undefined;
    // The word to the broker may be lost with the link, and then the message comes again.
    if ((verdict === 'acknowledged' || verdict === 'rejected') && !this.#browsed) this.#repeats.remember(delivery);
    if (!delivery.isStale) this.#acknowledger.noteSettled();
  }

  #endDelay(delivery: Delivery): void {
    clearTimeout(this.#delays.get(delivery));
    this.#delays.delete(delivery);
    delivery.subscription.deliveries.putBack(delivery);
    this.releaseGroup(delivery);
    this.#subscription.wake();
  }

  #hasExpired({ expiration }: wire.Message): boolean {
    return expiration !== 0 && this.#connection.options['jms.consumerExpiryCheckEnabled'] && expiration < Date.now();
  }
}
