import { SteadywireError } from '@steadywire/errors';
import * as wire from '@steadywire/openwire';
import { deferred } from '@steadywire/transports';
import { type CloseOptions, closeGracefully, closeTimeout } from '../closing.ts';
import type { Connection, Recipient } from '../connection.ts';
import { AdaptivePrefetch } from './adaptive-prefetch.ts';
import { isResizable } from './consume-options.ts';
import type { ConsumerStatus } from './consumer-status.ts';
import { type ConsumerContext, Deliveries } from './deliveries.ts';
import type { Delivery } from './delivery.ts';
import type { Message } from './message.ts';
import { Pacer } from './pacer.ts';
import type { WindowSettings } from './prefetch-window.ts';
import { Puller } from './puller.ts';
import type { RedeliveryPolicy } from './redelivery.ts';

/** How long a pause lasts before the consumer leaves its queue, and how long one that the broker closed stays away. */
const DELAY = { leave: 250, resubscribe: 1000 };

/** What takes a subscription's messages for the application. */
export interface Reader {
  /** Whether the rest of a message's group waits until the reader releases it. */
  readonly holdsGroups?: boolean;
  /** There may be something to `take`. */
  onReady(): void;
  /** A pull that would not wait has found nothing. */
  onExhausted?(): void;
  /** A graceful close has begun. Returns the work that it should wait for, if there is any. */
  drain?(): Promise<void> | undefined;
  /** Whether the running code is part of that work. */
  isCalling?(): boolean;
  /** Adds what only the reader knows. */
  describe?(status: ConsumerStatus): ConsumerStatus;
}

/**
 * One consumer, from its creation to its removal. A broker takes messages back only with their consumer, so to give
 * them back it unsubscribes, and subscribes again under a new id.
 */
export class Subscription implements Recipient {
  readonly connection: Connection;
  /** Its consumer id and its prefetch are the present ones. */
  readonly info: wire.ConsumerInfo;
  readonly deliveries: Deliveries;
  readonly #context: ConsumerContext;
  readonly #pacer: Pacer;
  readonly #puller: Puller;
  readonly #prefetch: AdaptivePrefetch | undefined;
  /** Whether others could do the work that it holds. */
  readonly #isShared: boolean;
  readonly #accepted = deferred();
  readonly #ended = deferred<SteadywireError | undefined>();
  readonly #dismissed = deferred();
  #onBroker: 'subscribing' | 'subscribed' | 'unsubscribed' = 'unsubscribed';
  /** The removal of the last consumer, until the broker has responded. */
  #removal: Promise<unknown> | undefined;
  /** What a failover restores. */
  #sent: wire.ConsumerInfo | undefined;
  /** Whether that has a larger prefetch, until its first message. */
  #isWidened = false;
  #returned = 0;
  #timer: NodeJS.Timeout | undefined;
  #closing: Promise<void> | undefined;
  #endCause: SteadywireError | undefined;
  #isPaused = false;
  /** A brief pause, as for back-pressure, keeps the prefetch: growing again would cost round trips each time. */
  #hasPausedLong = false;
  #hasBrowsedAll = false;
  #hasGroups = false;
  /** Whether the reader has asked for more since it was last served. */
  #hasAsked = false;
  /** Set by the reader, in the turn in which the subscription is opened. */
  reader: Reader | undefined;

  /** Without `window`, the prefetch stays as `info` has it. */
  constructor(context: ConsumerContext, info: wire.ConsumerInfo, policy: RedeliveryPolicy, window?: WindowSettings) {
    const { connection } = context;
    this.info = info;
    this.connection = connection;
    this.#context = context;
    this.#pacer = new Pacer(context.timeSlice, () => this.#serve());
    this.deliveries = new Deliveries(context, this.info, policy, () => this.#pacer.wake());
    this.#prefetch = window && new AdaptivePrefetch(connection, this.info, this.deliveries, window);
    this.#isShared = window?.mode === 'paced';
    this.#puller = new Puller(connection, this.info, this.#onRefused);
    this.#subscribe();
  }

  /** Resolves when the broker has accepted the consumer. */
  get accepted(): Promise<void> {
    return this.#accepted.promise;
  }

  /** Resolves when the consumer is being removed: with nothing after `close`, or with the cause given to `end`. */
  get ended(): Promise<SteadywireError | undefined> {
    return this.#ended.promise;
  }

  /** Resolves when it has ended, and its owner has closed it. */
  get dismissed(): Promise<void> {
    return this.#dismissed.promise;
  }

  /** Once it has ended: how many messages it may have given back to a queue. */
  get returned(): number {
    return this.#returned;
  }

  /** When the last message was taken, without another reading of the clock. */
  get takenAt(): number {
    return this.#context.timeSlice.checkedAt;
  }

  get isAdaptive(): boolean {
    return this.#prefetch !== undefined;
  }

  get isPaused(): boolean {
    return this.#isPaused;
  }

  set isPaused(isPaused: boolean) {
    if (isPaused === this.#isPaused) return;
    this.#isPaused = isPaused;
    this.#hasPausedLong = false;
    this.#pacer.wake();
    if (!this.#isShared || this.deliveries.isClosed) return;
    clearTimeout(this.#timer);
    if (isPaused) this.#leaveWhenIdle();
    else this.#resubscribe();
  }

  /** Whether this is a browse whose last message has been taken. */
  get isBrowseOver(): boolean {
    return this.#hasBrowsedAll && !this.deliveries.hasReady;
  }

  get status(): ConsumerStatus {
    const { deliveries, info } = this;
    const status = {
      destination: wire.formatDestination(info.destination),
      state: this.#state,
      running: deliveries.open,
      buffered: deliveries.buffered + deliveries.delayed,
      oldestHandlerAge: 0,
      prefetch: info.prefetchSize,
      ...(this.#endCause && { cause: this.#endCause }),
    };
    return this.reader?.describe?.(status) ?? status;
  }

  onCommand(command: wire.MessageDispatch | wire.ConsumerControl): void {
    if (this.#onBroker === 'unsubscribed') return;
    if (command.kind === 'MessageDispatch') {
      this.#onDispatch(command);
    } else if (command.close) {
      this.#onClosedByBroker();
    } else {
      this.#puller.prefetch = command.prefetch;
      this.#prefetch?.overrule();
    }
    this.#pacer.wake();
  }

  recoverFrom(error: string): boolean {
    return this.#onBroker !== 'unsubscribed' && this.deliveries.resendRefused(error);
  }

  /** The next message, if a reader with room for so many may have one. If none is ready, it asks for more. */
  take(room = 1, pullTimeout: number = wire.PullTimeout.forever): Message | undefined {
    if (!this.mayTake(room)) return undefined;
    if (this.info.browser) return this.deliveries.browse();
    const message = this.deliveries.take(this.reader?.holdsGroups === true);
    if (!message) this.askForMore(room - this.deliveries.blockingDelays, pullTimeout);
    return message;
  }

  /** Whether a reader with so many free handlers may be given anything now. */
  mayTake(room: number): boolean {
    const { deliveries } = this;
    if (room <= deliveries.blockingDelays || this.#isPaused || this.#closing || deliveries.isClosed) return false;
    if (this.#isHoarding) {
      const { prefetchSize } = this.info;
      this.#unsubscribe();
      this.#prefetch?.beginSmall(prefetchSize);
      this.#resubscribe();
    }
    return !deliveries.hasReady || this.#pacer.hasTimeLeft();
  }

  /** The reader could use `room` more messages than are ready. */
  askForMore(room: number, pullTimeout: number = wire.PullTimeout.forever): void {
    if (this.#onBroker === 'unsubscribed') return;
    this.#hasAsked = true;
    this.#puller.pull(pullTimeout);
    this.#prefetch?.review(room, false);
    this.deliveries.askForNextPage();
  }

  /** Nobody waits for the open pull. Its message would be kept from others for as long as this consumer lives. */
  cancelPull(): void {
    if (!this.deliveries.isClosed) this.#puller.cancel();
  }

  /** The reader took `duration` milliseconds over `count` messages. */
  noteWork(count: number, duration: number): void {
    if (this.#prefetch?.window.noteWork(count, duration)) this.#prefetch.review(0, this.#hasPausedLong);
  }

  /** The link is lost. Returns the deliveries that the broker had not been told of. */
  reset(): Delivery[] {
    this.#hasBrowsedAll = this.isBrowseOver;
    const surplus = this.#surplus;
    this.#prefetch?.reset();
    this.#isWidened = surplus > 0;
    if (this.#sent) this.#sent.prefetchSize = this.info.prefetchSize + surplus;
    this.#puller.reset();
    this.#pacer.wake();
    return this.deliveries.reset();
  }

  /** Delivers no more and waits for the reader. Resolves once the broker has taken back what is unacknowledged. */
  async close(options?: CloseOptions): Promise<void> {
    return this.beginClose(options);
  }

  /** The same as `close`, but it throws if the options are wrong. */
  beginClose(options: CloseOptions = {}): Promise<void> {
    const timeout = closeTimeout(this.connection, options);
    if (!this.#closing) {
      const work = this.reader?.drain?.();
      this.#closing = closeGracefully(timeout, work && Promise.race([work, this.ended]), () => this.#remove(undefined));
      void this.ended.then(() => this.#dismissed.resolve());
    }
    return this.#closing;
  }

  /** Removes the consumer at once, with the acknowledgements that it has. */
  end(cause: SteadywireError): void {
    void this.#remove(cause);
  }

  get #state(): ConsumerStatus['state'] {
    if (this.deliveries.isClosed) return 'ended';
    if (this.#closing) return 'closing';
    if (this.#isPaused) return 'paused';
    return this.#onBroker === 'subscribed' && this.connection.state === 'connected' ? 'active' : 'subscribing';
  }

  /** What a restored consumer needs beyond its prefetch to take back at once, and so in order, all that it held. */
  get #surplus(): number {
    const { destination } = this.info;
    // A policy's zero counts too: ActiveMQ then gives no credit, and would not apply the policy to a wider prefetch.
    const hasCredit = this.#puller.prefetch > 0;
    if (this.#prefetch?.isCounted) return 0;
    return hasCredit && !wire.isTopic(destination) && isResizable(destination) ? this.deliveries.peakCredit : 0;
  }

  /**
   * A consumer that leaves loses its message groups, and would have its unfinished messages handled twice. Another
   * client would not know how many tries a failed one has used.
   */
  get #isHoarding(): boolean {
    const { deliveries } = this;
    const prefetch = this.#isShared ? this.#prefetch : undefined;
    if (!prefetch?.isExposed && !prefetch?.window.isHoarding(deliveries.buffered)) return false;
    if (this.#hasGroups || deliveries.open + deliveries.delayed > 0) return false;
    return prefetch.isExposed ? !deliveries.hasDelivered : !deliveries.isNextRepeated;
  }

  /** Later, because a refusal can come from within a call of the reader's. */
  readonly #onRefused = (cause: SteadywireError): void => queueMicrotask(() => this.end(cause));

  #serve(): void {
    this.#hasAsked = false;
    this.reader?.onReady();
    // A review with no room would take back what the reader has just asked for, and it does not ask again.
    if (!this.#hasAsked) this.#prefetch?.review(0, this.#hasPausedLong);
  }

  #subscribe(): void {
    const { connection, info } = this;
    const { consumerId } = info;
    this.#onBroker = 'subscribing';
    connection.recipients.set(consumerId.value, this);
    this.#sent = { ...info };
    this.#isWidened = false;
    connection.send(this.#sent, (error) => {
      if (consumerId !== info.consumerId) return;
      if (error) return this.#onRefused(error);
      if (this.#onBroker === 'subscribing') this.#onBroker = 'subscribed';
      this.#accepted.resolve();
    });
  }

  #resubscribe(): void {
    const isWanted = !this.#closing && !this.deliveries.isClosed && !(this.#isPaused && this.#isShared);
    if (this.#onBroker !== 'unsubscribed' || !isWanted) return;
    // Artemis requeues in the background, and would send a new consumer later messages first.
    if (this.#removal) return void this.#removal.then(() => this.#resubscribe());
    this.connection.recipients.delete(this.info.consumerId.value);
    // So that a late dispatch to the old consumer is not taken for the new one's.
    this.info.consumerId = this.connection.identity.newConsumerId();
    this.#subscribe();
    this.#pacer.wake();
  }

  /** Gives back all that is unacknowledged. Should any come again, it carries on as it does after a lost link. */
  #unsubscribe(): void {
    const lastDelivered = this.deliveries.flush();
    this.#takeRemainder(lastDelivered);
    const delivered = this.reset().filter(({ wasDelivered }) => wasDelivered);
    if (delivered.length > 0) this.#context.audit.expect(delivered);
    void this.#sendRemoval(lastDelivered);
  }

  /** Where the last delivered message is unknown, the broker counts a delivery of all that the consumer holds. */
  #takeRemainder(lastDelivered: number): void {
    if (this.#onBroker === 'unsubscribed' || this.connection.state === 'interrupted') return;
    if (lastDelivered !== wire.LastDelivered.unknown) this.#prefetch?.takeRemainder();
  }

  /** It stays among the recipients, so that no transaction blocks the link that it needs in order to come back. */
  async #sendRemoval(lastDeliveredSequenceId: number): Promise<void> {
    if (this.#onBroker === 'unsubscribed') return;
    const objectId = this.info.consumerId;
    this.#onBroker = 'unsubscribed';
    // A refusal means that the consumer is gone already.
    const removal = wire.RemoveInfo.create({ objectId, lastDeliveredSequenceId });
    this.#removal = this.connection.request(removal).catch(() => {});
    await this.#removal;
    this.#removal = undefined;
  }

  #leaveWhenIdle(): void {
    this.#timer = setTimeout(() => {
      if (this.#onBroker === 'unsubscribed') return;
      this.#hasPausedLong = true;
      this.#pacer.wake();
      if (this.#onBroker === 'subscribed' && this.deliveries.open + this.deliveries.delayed === 0) this.#unsubscribe();
      else this.#leaveWhenIdle();
    }, DELAY.leave).unref();
  }

  /** A broker's policy does that to a consumer that it finds too slow, and takes its messages back. */
  #onClosedByBroker(): void {
    const text = `The broker closed the consumer of ${wire.formatDestination(this.info.destination)}`;
    if (this.info.browser) {
      this.end(new SteadywireError('BROKER_ERROR', text));
      return;
    }
    this.#context.audit.expect(this.reset());
    void this.#sendRemoval(wire.LastDelivered.unknown);
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#resubscribe(), DELAY.resubscribe);
    this.connection.counters.resubscribed++;
    this.connection.reporter.report('warning', new SteadywireError('BROKER_ERROR', `${text}. It will subscribe again`));
  }

  async #remove(cause: SteadywireError | undefined): Promise<void> {
    if (this.deliveries.isClosed) return;
    this.#takeRemainder(this.deliveries.flush());
    // Even with nothing buffered, messages may be on their way.
    if (this.#prefetch?.isCounted === false && !wire.isTopic(this.info.destination))
      this.#returned = this.#prefetch.peak + this.#surplus;
    const lastDelivered = this.deliveries.close(cause ?? consumerClosed());
    clearTimeout(this.#timer);
    this.#prefetch?.reset();
    this.#puller.forget();
    this.#endCause = cause;
    this.#accepted.reject(cause ?? consumerClosed());
    this.#ended.resolve(cause);
    this.connection.recipients.delete(this.info.consumerId.value);
    await (this.#removal ?? this.#sendRemoval(lastDelivered));
  }

  #narrow(): void {
    const { consumerId, destination, prefetchSize: prefetch } = this.info;
    this.#isWidened = false;
    this.connection.send(wire.ConsumerControl.create({ consumerId, destination, prefetch }));
  }

  #onDispatch({ message, destination, redeliveryCounter }: wire.MessageDispatch): void {
    this.#puller.forget();
    if (message) {
      if (this.#isWidened) this.#narrow();
      message.redeliveryCounter = Math.max(message.redeliveryCounter, redeliveryCounter);
      if (message.groupId) this.#hasGroups = true;
      this.#prefetch?.noteArrival(message);
      this.deliveries.add(message, destination);
    } else if (this.info.browser) {
      this.#hasBrowsedAll = true;
    } else {
      this.reader?.onExhausted?.();
    }
  }
}

export function consumerClosed(): SteadywireError {
  return new SteadywireError('CLOSED', 'The consumer was closed');
}
