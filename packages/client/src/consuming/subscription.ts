import { SteadywireError } from '@steadywire/errors';
import * as wire from '@steadywire/openwire';
import { messageFilter } from '@steadywire/selector';
import { deferred } from '@steadywire/transports';
import type { Connection, Recipient } from '../connection.ts';
import type { Body } from '../producing/body.ts';
import type { SendOptions, SendResult } from '../producing/send-options.ts';
import { Deliveries } from './deliveries.ts';
import type { Delivery } from './delivery.ts';
import type { Message } from './message.ts';
import { Pacer } from './pacer.ts';
import { Puller } from './puller.ts';
import type { RedeliveryPolicy } from './redelivery.ts';
import type { Repeats } from './repeats.ts';

export interface SubscriptionHost {
  readonly connection: Connection;
  readonly repeats: Repeats;
  reply(request: Message, body: Body, options: SendOptions | undefined): Promise<SendResult>;
}

/** What hands a subscription's messages to the application. */
export interface Reader {
  /** There may be something to `take`. */
  onReady(): void;
  /** A pull that would not wait has found nothing. */
  onExhausted?(): void;
  /** The subscription has ended without being closed. */
  onFailed(cause: SteadywireError): void;
  /** Ends gracefully, within the time. */
  close(timeout: number): Promise<void>;
}

/** One consumer on the broker, from its creation to its removal. */
export class Subscription implements Recipient {
  readonly host: SubscriptionHost;
  readonly info: wire.ConsumerInfo;
  readonly reader: Reader;
  readonly deliveries: Deliveries;
  /** Among whom a repeat may arrive: any consumer of the same queue, but only the same subscription to a topic. */
  readonly scope: string;
  readonly #isWanted: ((message: wire.Message) => boolean) | undefined;
  readonly #pacer: Pacer;
  readonly #puller: Puller;
  readonly #accepted = deferred();
  readonly #closed = deferred();
  #isClosed = false;
  #hasBrowsedAll = false;

  constructor(host: SubscriptionHost, info: wire.ConsumerInfo, policy: RedeliveryPolicy, reader: Reader) {
    const { destination, subscriptionName, consumerId } = info;
    const owner = subscriptionName ?? (wire.isTopic(destination) ? consumerId.value : '');
    this.host = host;
    // ActiveMQ ends a browse at the first page that holds no match, so a browse applies its selector here.
    this.#isWanted = info.browser && info.selector ? messageFilter(info.selector) : undefined;
    this.info = this.#isWanted ? { ...info, selector: null } : info;
    this.reader = reader;
    this.scope = JSON.stringify([wire.formatDestination(destination), owner]);
    this.deliveries = new Deliveries(this, policy);
    this.#pacer = new Pacer(() => reader.onReady());
    this.#puller = new Puller(host.connection, info, (cause) => this.#onRefused(cause));
    host.repeats.addPrefetch(info.prefetchSize);
    host.connection.recipients.set(consumerId.value, this);
    host.connection.watch(this.info, (error) => (error ? this.#onRefused(error) : this.#accepted.resolve()));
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

  /** Whether this is a browse whose last message has been taken. */
  get isBrowseOver(): boolean {
    return this.#hasBrowsedAll && !this.deliveries.hasReady;
  }

  onCommand(command: wire.MessageDispatch | wire.ConsumerControl): void {
    if (command.kind === 'MessageDispatch') this.#onDispatch(command);
    else if (!command.close) this.#puller.prefetch = command.prefetch;
    else {
      const destination = wire.formatDestination(this.info.destination);
      this.end(new SteadywireError('BROKER_ERROR', `The broker closed the consumer of ${destination}`));
    }
    this.wake();
  }

  /**
   * The next message, if one is ready. If not, and the prefetch is zero, asks the broker for one.
   * With `holdsGroup`, the rest of its message group waits until it is released.
   */
  take(holdsGroup: boolean, pullTimeout: number = wire.PullTimeout.forever): Message | undefined {
    if (this.#isClosed || (this.deliveries.hasReady && !this.#pacer.hasTimeLeft())) return undefined;
    const message = this.deliveries.take(holdsGroup);
    if (!message) this.#puller.pull(pullTimeout);
    return message;
  }

  /** Has the reader look for messages, shortly. */
  wake(): void {
    this.#pacer.wake();
  }

  /** The link is lost. Returns the deliveries that were open on it. */
  reset(): Delivery[] {
    this.#hasBrowsedAll = this.isBrowseOver;
    this.#puller.reset();
    this.wake();
    return this.deliveries.reset();
  }

  /** Resolves once the broker has our acknowledgements and has taken back the rest. */
  async close(): Promise<void> {
    if (this.#isClosed) return;
    const { connection, repeats } = this.host;
    const { consumerId, prefetchSize } = this.info;
    this.#isClosed = true;
    // Only what the application has seen counts as delivered, so the merely prefetched do not come back as redelivered.
    const lastDeliveredSequenceId = this.deliveries
      .close()
      .reduce<number>((last, { messageId }) => Math.max(last, messageId.brokerSequenceId), wire.LastDelivered.none);
    this.#puller.forget();
    repeats.addPrefetch(-prefetchSize);
    connection.recipients.delete(consumerId.value);
    connection.unwatch(this.info);
    this.#accepted.reject(new SteadywireError('CLOSED', 'The consumer was closed'));
    this.#closed.resolve();
    // A refusal means that the consumer is gone already.
    await connection.request(wire.RemoveInfo.create({ objectId: consumerId, lastDeliveredSequenceId })).catch(() => {});
  }

  /** Ends for a reason other than `close`. */
  end(cause: SteadywireError): void {
    if (this.#isClosed) return;
    this.#accepted.reject(cause);
    void this.close();
    this.reader.onFailed(cause);
  }

  /** Later, because a refusal can come before the reader has its subscription. */
  #onRefused(cause: SteadywireError): void {
    queueMicrotask(() => this.end(cause));
  }

  #onDispatch({ message, redeliveryCounter }: wire.MessageDispatch): void {
    this.#puller.forget();
    if (message) {
      message.redeliveryCounter = Math.max(message.redeliveryCounter, redeliveryCounter);
      if (this.#isWanted?.(message) === false) this.deliveries.passOver(message);
      else this.deliveries.add(message);
    } else if (this.info.browser) {
      this.#hasBrowsedAll = true;
    } else {
      this.reader.onExhausted?.();
    }
  }
}
