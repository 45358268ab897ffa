import { SteadywireError } from '@steadywire/errors';
import * as wire from '@steadywire/openwire';
import { messageFilter } from '@steadywire/selector';
import { deferred } from '@steadywire/transports';
import { type CloseOptions, closeGracefully, closeTimeout } from '../closing.ts';
import type { Connection, Recipient } from '../connection.ts';
import { type ConsumerContext, Deliveries } from './deliveries.ts';
import type { Delivery } from './delivery.ts';
import type { Message } from './message.ts';
import { Pacer } from './pacer.ts';
import { Puller } from './puller.ts';
import type { RedeliveryPolicy } from './redelivery.ts';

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
}

/** One consumer on the broker, from its creation to its removal. */
export class Subscription implements Recipient {
  readonly connection: Connection;
  readonly info: wire.ConsumerInfo;
  readonly deliveries: Deliveries;
  readonly #isWanted: (message: wire.Message) => boolean;
  readonly #pacer = new Pacer(() => this.reader?.onReady());
  readonly #puller: Puller;
  readonly #accepted = deferred();
  readonly #ended = deferred<SteadywireError | undefined>();
  #closing: Promise<void> | undefined;
  #isPaused = false;
  #hasBrowsedAll = false;
  /** Set by the reader, in the turn in which the subscription is opened. */
  reader: Reader | undefined;

  constructor(context: ConsumerContext, info: wire.ConsumerInfo, policy: RedeliveryPolicy) {
    const { connection } = context;
    // ActiveMQ ends a browse at the first page that holds no match, so a browse applies its selector here.
    this.#isWanted = info.browser && info.selector ? messageFilter(info.selector) : () => true;
    this.info = info.browser ? { ...info, selector: null } : info;
    this.connection = connection;
    this.deliveries = new Deliveries(context, info, policy, () => this.#pacer.wake());
    // Later, because a refusal can come from within a call of the reader's.
    const onRefused = (cause: SteadywireError): void => queueMicrotask(() => this.end(cause));
    this.#puller = new Puller(connection, info, onRefused);
    connection.recipients.set(info.consumerId.value, this);
    connection.send(this.info, (error) => (error ? onRefused(error) : this.#accepted.resolve()));
  }

  /** Resolves when the broker has accepted the consumer. */
  get accepted(): Promise<void> {
    return this.#accepted.promise;
  }

  /** Resolves when the consumer is being removed: with nothing after `close`, or with the cause given to `end`. */
  get ended(): Promise<SteadywireError | undefined> {
    return this.#ended.promise;
  }

  get isPaused(): boolean {
    return this.#isPaused;
  }

  set isPaused(isPaused: boolean) {
    this.#isPaused = isPaused;
    this.#pacer.wake();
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
    this.#pacer.wake();
  }

  /** The next message, if a reader with room for so many may have one. If none is ready, pulls where that is needed. */
  take(room = 1, pullTimeout: number = wire.PullTimeout.forever): Message | undefined {
    const { deliveries } = this;
    if (room <= deliveries.blockingDelays || this.#isPaused || this.#closing || deliveries.isClosed) return undefined;
    if (deliveries.hasReady && !this.#pacer.hasTimeLeft()) return undefined;
    if (this.info.browser) return deliveries.browse(this.#isWanted);
    const message = deliveries.take(this.reader?.holdsGroups === true);
    if (!message) this.#puller.pull(pullTimeout);
    return message;
  }

  /** The link is lost. Returns the deliveries that the broker had not been told of. */
  reset(): Delivery[] {
    this.#hasBrowsedAll = this.isBrowseOver;
    this.#puller.reset();
    this.#pacer.wake();
    return this.deliveries.reset();
  }

  /** Delivers no more and waits for the reader. Resolves once the broker has taken back what is unacknowledged. */
  async close(options: CloseOptions = {}): Promise<void> {
    const timeout = closeTimeout(this.connection, options);
    if (!this.#closing) {
      const work = this.reader?.drain?.();
      this.#closing = closeGracefully(timeout, work && Promise.race([work, this.ended]), () => this.#remove(undefined));
    }
    return this.#closing;
  }

  /** Removes the consumer at once, with the acknowledgements that it has. */
  end(cause: SteadywireError): void {
    void this.#remove(cause);
  }

  async #remove(cause: SteadywireError | undefined): Promise<void> {
    if (this.deliveries.isClosed) return;
    const { connection } = this;
    const objectId = this.info.consumerId;
    // Only what the application has seen counts as delivered, so the merely prefetched do not come back as redelivered.
    const lastDeliveredSequenceId = this.deliveries.close();
    this.#puller.forget();
    connection.recipients.delete(objectId.value);
    this.#accepted.reject(cause ?? consumerClosed());
    this.#ended.resolve(cause);
    // A refusal means that the consumer is gone already.
    await connection.request(wire.RemoveInfo.create({ objectId, lastDeliveredSequenceId })).catch(() => {});
  }

  #onDispatch({ message, redeliveryCounter }: wire.MessageDispatch): void {
    this.#puller.forget();
    if (message) {
      message.redeliveryCounter = Math.max(message.redeliveryCounter, redeliveryCounter);
      this.deliveries.add(message);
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
