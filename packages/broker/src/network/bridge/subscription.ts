import {
  AckType,
  type ConsumerInfo,
  type Destination,
  LastDelivered,
  MessageAck,
  type MessageId,
  RemoveInfo,
  type Throwable,
} from '@steadywire/openwire';
import { type BackoffPolicy, longestDelay } from '@steadywire/transports';
import type { TransportConnection } from '../../clients/connection.ts';

const AFTER_REFUSAL: BackoffPolicy = {
  initialReconnectDelay: 100,
  maxReconnectDelay: 10_000,
  useExponentialBackOff: true,
  backOffMultiplier: 2,
};

/** A message that a subscription has been given, without its body. */
export interface PendingAck {
  readonly subscription: DemandSubscription;
  readonly messageId: MessageId;
  readonly destination: Destination;
}

/**
 * A consumer that a bridge keeps on its own broker. It closes only once the remote broker has responded to each of its
 * messages: one that went back to the queue sooner would be delivered on both brokers.
 */
export class DemandSubscription {
  readonly info: ConsumerInfo;
  readonly #local: TransportConnection;
  /** `backoff` follows a refusal, and ends by subscribing again. `closing` waits for the last responses. */
  #state: 'active' | 'backoff' | 'closing' | 'closed' = 'active';
  #unconfirmed = 0;
  #refusals = 0;
  #retryTimer: NodeJS.Timeout | undefined;
  readonly #onClosed: () => void;

  constructor(local: TransportConnection, info: ConsumerInfo, onClosed: () => void) {
    this.#local = local;
    this.info = info;
    this.#onClosed = onClosed;
  }

  /** Messages may be dispatched before this returns. */
  open(): void {
    this.#state = 'active';
    this.#local.handle(this.info);
  }

  take(messageId: MessageId, destination: Destination): PendingAck {
    this.#unconfirmed++;
    return { subscription: this, messageId, destination };
  }

  /** Removes a message from this broker, or dead-letters it if there is a cause. */
  acknowledge({ messageId, destination }: PendingAck, poisonCause: Throwable | null = null): void {
    if (this.#state === 'closed') return;
    if (this.#state === 'active') this.#refusals = 0;
    this.#local.handle(
      MessageAck.create({
        consumerId: this.info.consumerId,
        destination,
        // Never a range: ActiveMQ confirms later sends while an earlier one is blocked, and may yet be lost.
        ackType: poisonCause ? AckType.poison : AckType.individual,
        firstMessageId: poisonCause && messageId,
        lastMessageId: messageId,
        messageCount: 1,
        poisonCause,
      }),
    );
    this.#onResponse();
  }

  /** Keeps a message that the remote broker has refused, and retries later. Other subscriptions go on meanwhile. */
  retryLater(): void {
    if (this.#state === 'closed') return;
    if (this.#state === 'active') this.#halt('backoff');
    this.#onResponse();
  }

  close(): void {
    if (this.#state === 'closed') return;
    clearTimeout(this.#retryTimer);
    this.#halt('closing');
    if (this.#unconfirmed === 0) this.abandon();
  }

  /** Closes without waiting for responses. */
  abandon(): void {
    if (this.#state === 'closed') return;
    clearTimeout(this.#retryTimer);
    this.#state = 'closed';
    this.#remove();
    this.#onClosed();
  }

  #halt(state: 'backoff' | 'closing'): void {
    this.#state = state;
    this.#local.context?.consumers.find(this.info.consumerId)?.halt();
  }

  #onResponse(): void {
    if (--this.#unconfirmed > 0) return;
    if (this.#state === 'closing') this.abandon();
    if (this.#state !== 'backoff') return;
    this.#remove();
    this.#retryTimer = setTimeout(() => this.open(), longestDelay(AFTER_REFUSAL, ++this.#refusals));
  }

  /** No application has seen these messages, so they must not come any nearer to their redelivery limit. */
  #remove(): void {
    const objectId = this.info.consumerId;
    this.#local.handle(RemoveInfo.create({ objectId, lastDeliveredSequenceId: LastDelivered.none }));
  }
}
