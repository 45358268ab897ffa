import { messageOf, SteadywireError } from '@steadywire/errors';
import * as wire from '@steadywire/openwire';
import { deferred } from '@steadywire/transports';
import type { Connection, Recipient } from '../connection.ts';
import type { Body } from '../producing/body.ts';
import type { SendOptions, SendResult } from '../producing/send-options.ts';
import { Acknowledger } from './acknowledger.ts';
import { Delivery } from './delivery.ts';
import { Inbox } from './inbox.ts';
import { Message } from './message.ts';
import { type RedeliveryPolicy, redeliveryDelay } from './redelivery.ts';
import type { Repeats } from './repeats.ts';

/** After this many milliseconds of handing over, the event loop gets a turn, for acknowledgements and keep-alives. */
const TIME_SLICE = 20;
const MAX_CAUSE_LENGTH = 2000;

export interface SubscriptionHost {
  readonly connection: Connection;
  readonly repeats: Repeats;
  reply(request: Message, body: Body, options: SendOptions | undefined): Promise<SendResult>;
}

/** What hands a subscription's messages to the application. */
export interface Reader {
  /** There may be something to `take`. */
  onReady(): void;
  /** The broker has nothing more: a browse is over, or a pull that would not wait has found nothing. */
  onExhausted(): void;
  /** The subscription has ended without being closed. */
  onFailed(cause: SteadywireError): void;
  /** Ends gracefully, within the time. */
  close(timeout: number): Promise<void>;
}

/** One consumer on the broker, and every change of state of the messages that it is sent. */
export class Subscription implements Recipient {
  readonly host: SubscriptionHost;
  readonly info: wire.ConsumerInfo;
  /** Among whom a repeat may arrive: any consumer of the same queue, but only the same subscription to a topic. */
  readonly scope: string;
  readonly reader: Reader;
  readonly #policy: RedeliveryPolicy;
  readonly #inbox: Inbox;
  readonly #acknowledger: Acknowledger;
  readonly #delays = new Map<Delivery, NodeJS.Timeout>();
  readonly #accepted = deferred();
  readonly #closed = deferred();
  /** A browse starts over on a new link. */
  readonly #browsed = new Set<string>();
  #isClosed = false;
  #isPulled: boolean;
  #pullTimeout: number | undefined;
  #isWakeScheduled = false;
  #turnStartedAt: number | undefined;

  constructor(host: SubscriptionHost, info: wire.ConsumerInfo, policy: RedeliveryPolicy, reader: Reader) {
    const { destination, subscriptionName, consumerId } = info;
    this.host = host;
    this.info = info;
    this.reader = reader;
    const owner = subscriptionName ?? (wire.isTopic(destination) || info.browser ? consumerId.value : '');
    this.scope = JSON.stringify([wire.formatDestination(destination), owner]);
    this.#policy = policy;
    this.#inbox = new Inbox(host.connection.options['jms.messagePrioritySupported']);
    this.#acknowledger = new Acknowledger(host.connection, info);
    this.#isPulled = info.prefetchSize === 0;
    host.repeats.addPrefetch(info.prefetchSize);
    host.connection.recipients.set(consumerId.value, this);
    host.connection.watch(info, (error) => this.#onAnswer(error));
  }

  /** Resolves when the broker has accepted the consumer. */
  get accepted(): Promise<void> {
    return this.#accepted.promise;
  }

  get closed(): Promise<void> {
    return this.#closed.promise;
  }

  get isClosed(): boolean {
    return this.#isClosed;
  }

  /** Whether a message waits to be taken. */
  get hasMessages(): boolean {
    return !this.#inbox.isEmpty;
  }

  /** How many failed messages hold up the others while they wait for their next try. */
  get blockingDelays(): number {
    return this.#policy.nonBlocking ? 0 : this.#delays.size;
  }

  /** Whether the broker waits for nothing from us. */
  get isIdle(): boolean {
    return this.#acknowledger.dispatched.every(
      ({ state }) => state !== 'handling' && state !== 'transacted' && state !== 'delayed',
    );
  }

  onCommand(command: wire.MessageDispatch | wire.ConsumerControl): void {
    if (command.kind === 'MessageDispatch') {
      this.#pullTimeout = undefined;
      if (command.message) this.#onMessage(command.message, command.redeliveryCounter);
      else this.reader.onExhausted();
    } else if (command.close) {
      this.end(
        new SteadywireError(
          'BROKER_ERROR',
          `The broker closed the consumer of ${wire.formatDestination(this.info.destination)}`,
        ),
      );
    } else {
      // A policy on the broker can replace the prefetch.
      this.#isPulled = command.prefetch === 0;
    }
    this.wake();
  }

  /**
   * The next message, if one is ready. If not, and the prefetch is zero, asks the broker for one.
   * With `holdsGroup`, the rest of its message group waits until `releaseGroup`.
   */
  take(holdsGroup: boolean, pullTimeout: number = wire.PullTimeout.forever): Message | undefined {
    if (this.#isClosed) return undefined;
    if (!this.#inbox.isEmpty && !this.#hasTimeLeft()) return undefined;
    for (let delivery = this.#inbox.take(holdsGroup); delivery; delivery = this.#inbox.take(holdsGroup)) {
      const message = delivery.message as wire.Message;
      if (this.#hasExpired(message)) {
        this.#finish(delivery, wire.AckType.expired);
        this.#inbox.release(delivery);
        continue;
      }
      delivery.state = 'handling';
      delivery.count++;
      this.host.connection.counters.received++;
      if (this.info.browser) this.#skip(delivery);
      return new Message(delivery, message);
    }
    if (this.#isPulled) this.#pull(pullTimeout);
    return undefined;
  }

  releaseGroup(delivery: Delivery): void {
    const awaitsRedelivery =
      delivery.subscription === this &&
      (delivery.state === 'delayed' || (delivery.state === 'ready' && !delivery.isStale));
    if (!awaitsRedelivery) this.#inbox.release(delivery);
  }

  acknowledge(delivery: Delivery): void {
    this.host.connection.counters.acknowledged++;
    this.#skip(delivery);
  }

  /** Redelivers after a delay, or dead-letters. The broker has no way to take a message back, so it waits here. */
  fail(delivery: Delivery, cause: unknown): void {
    if (this.#isClosed) return;
    const delay = redeliveryDelay(this.#policy, delivery.count);
    if (delay === undefined) {
      delivery.rejection = `Delivery ${delivery.count} failed, and no redelivery is left: ${messageOf(cause).slice(0, MAX_CAUSE_LENGTH)}`;
      this.#deadLetter(delivery);
      return;
    }
    delivery.state = 'delayed';
    const timer = setTimeout(() => {
      this.#delays.delete(delivery);
      delivery.subscription.putBack(delivery);
      this.releaseGroup(delivery);
      this.wake();
    }, delay);
    this.#delays.set(delivery, timer);
  }

  /** Hands the message over again at once, and not as a failure. */
  putBack(delivery: Delivery): void {
    delivery.state = 'ready';
    if (delivery.isStale) delivery.message = undefined;
    else this.#inbox.addFirst(delivery);
    this.wake();
  }

  enlist(delivery: Delivery, transactionId: wire.TransactionId): void {
    delivery.state = 'transacted';
    // An individual acknowledgement also widens the prefetch by one, so a transaction can be larger than it.
    this.#acknowledger.sendOne(delivery, wire.AckType.individual, transactionId);
  }

  noteCommitted(delivery: Delivery): void {
    this.host.connection.counters.acknowledged++;
    this.#finish(delivery);
  }

  /** The link is lost. Returns the deliveries that were open on it. */
  reset(): Delivery[] {
    const open = this.#acknowledger.reset().filter(({ state }) => state !== 'finished');
    for (const delivery of open) {
      delivery.isStale = true;
      delivery.message = undefined;
    }
    this.#inbox.clear();
    this.#pullTimeout = undefined;
    this.wake();
    return open;
  }

  /** Resolves once the broker has our acknowledgements and has taken back the rest. */
  async close(): Promise<void> {
    if (this.#isClosed) return;
    this.#acknowledger.flush();
    // Only what the application has seen counts as delivered, so the merely prefetched do not come back as redelivered.
    const seen = this.#acknowledger.dispatched.filter(
      ({ state, count, message }) => state !== 'ready' || count > (message?.redeliveryCounter ?? 0),
    );
    const lastDeliveredSequenceId = seen.reduce<number>(
      (last, { messageId }) => Math.max(last, messageId.brokerSequenceId),
      wire.LastDelivered.none,
    );
    this.#dispose();
    // A refusal means that the consumer is gone already.
    await this.host.connection
      .request(wire.RemoveInfo.create({ objectId: this.info.consumerId, lastDeliveredSequenceId }))
      .catch(() => {});
  }

  /** Ends for a reason other than `close`. */
  end(cause: SteadywireError): void {
    if (this.#isClosed) return;
    this.#accepted.reject(cause);
    void this.close();
    this.reader.onFailed(cause);
  }

  /** After the present chunk of frames, so that the application never runs inside the decoder. */
  wake(): void {
    if (this.#isWakeScheduled) return;
    this.#isWakeScheduled = true;
    queueMicrotask(() => {
      this.#isWakeScheduled = false;
      this.reader.onReady();
    });
  }

  #onAnswer(error: SteadywireError | undefined): void {
    // Later, because a refusal can come before the reader has its subscription.
    if (error) queueMicrotask(() => this.end(error));
    else this.#accepted.resolve();
  }

  #onMessage(message: wire.Message, redeliveryCounter: number): void {
    message.redeliveryCounter = Math.max(message.redeliveryCounter, redeliveryCounter);
    const arrival = new Delivery(this, message);
    const earlier = this.info.browser ? undefined : this.host.repeats.find(arrival);
    if (earlier?.awaitsRepeat) {
      this.#resume(earlier, arrival);
      return;
    }
    this.#acknowledger.add(arrival);
    if (earlier?.state === 'acknowledged' && this.host.connection.options['jms.checkForDuplicates']) {
      this.host.connection.counters.suppressed++;
      this.#skip(arrival);
    } else if (this.info.browser && this.#browsed.size === this.#browsed.add(arrival.key).size) {
      this.#skip(arrival);
    } else {
      this.#inbox.add(arrival);
    }
  }

  /** A message that was open on a lost link has come again. One that is still being handled just waits for the outcome. */
  #resume(delivery: Delivery, repeat: Delivery): void {
    delivery.rebind(repeat);
    this.#acknowledger.add(delivery);
    if (delivery.state === 'ready') this.#inbox.add(delivery);
    else if (delivery.state === 'rejected') this.#deadLetter(delivery);
  }

  #skip(delivery: Delivery): void {
    delivery.state = 'acknowledged';
    delivery.message = undefined;
    if (!this.info.browser) this.host.repeats.noteAcknowledged(delivery);
    if (!delivery.isStale) this.#acknowledger.noteSettled();
  }

  #deadLetter(delivery: Delivery): void {
    delivery.state = 'rejected';
    if (delivery.isStale) return;
    this.host.connection.counters.deadLettered++;
    // The broker instantiates the class that is named here, so it is always this one.
    this.#finish(delivery, wire.AckType.poison, {
      className: 'java.lang.Throwable',
      message: delivery.rejection ?? null,
    });
  }

  #finish(delivery: Delivery, ackType?: number, poisonCause?: wire.Throwable): void {
    if (ackType !== undefined) this.#acknowledger.sendOne(delivery, ackType, undefined, poisonCause);
    delivery.state = 'finished';
    delivery.message = undefined;
    if (!delivery.isStale) this.#acknowledger.noteSettled();
  }

  #hasExpired({ expiration }: wire.Message): boolean {
    if (expiration === 0 || this.info.browser) return false;
    return this.host.connection.options['jms.consumerExpiryCheckEnabled'] && expiration < Date.now();
  }

  #hasTimeLeft(): boolean {
    const now = performance.now();
    if (this.#turnStartedAt !== undefined) return now - this.#turnStartedAt < TIME_SLICE;
    this.#turnStartedAt = now;
    setImmediate(() => {
      this.#turnStartedAt = undefined;
      if (!this.#inbox.isEmpty) this.reader.onReady();
    });
    return true;
  }

  /** Pulls do not add up, so one is under way at a time. As a request, it waits out an outage. */
  #pull(timeout: number): void {
    if (this.#pullTimeout === timeout) return;
    this.#pullTimeout = timeout;
    const { consumerId, destination } = this.info;
    this.host.connection
      .request(wire.MessagePull.create({ consumerId, destination, timeout }))
      .catch((cause) => this.end(cause));
  }

  #dispose(): void {
    const { connection, repeats } = this.host;
    this.#isClosed = true;
    this.#accepted.reject(new SteadywireError('CLOSED', 'The consumer was closed'));
    for (const [delivery, timer] of this.#delays) {
      clearTimeout(timer);
      // It may have come again to another consumer, which is waiting for this delay to end.
      delivery.subscription.putBack(delivery);
    }
    this.#delays.clear();
    this.reset();
    repeats.addPrefetch(-this.info.prefetchSize);
    connection.recipients.delete(this.info.consumerId.value);
    connection.unwatch(this.info);
    this.#closed.resolve();
  }
}
