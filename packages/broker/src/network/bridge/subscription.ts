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
import type { Connection } from '../../clients/connection.ts';

const AFTER_REFUSAL: BackoffPolicy = {
  initialReconnectDelay: 100,
  maxReconnectDelay: 10_000,
  useExponentialBackOff: true,
  backOffMultiplier: 2,
};

/** A message that a subscription has been given, without its body. */
export interface Receipt {
  readonly subscription: Subscription;
  readonly messageId: MessageId;
  readonly destination: Destination;
}

/**
 * A consumer that a bridge keeps on its own broker. It leaves only once each of its messages has been answered for:
 * what it gave back any sooner would be delivered on both brokers.
 */
export class Subscription {
  readonly info: ConsumerInfo;
  readonly #local: Connection;
  /** `resting` follows a refusal, and ends in a new start. `leaving` waits for the last answers. */
  #state: 'active' | 'resting' | 'leaving' | 'gone' = 'active';
  #unanswered = 0;
  #refusals = 0;
  #rest: NodeJS.Timeout | undefined;
  readonly #onGone: () => void;

  constructor(local: Connection, info: ConsumerInfo, onGone: () => void) {
    this.#local = local;
    this.info = info;
    this.#onGone = onGone;
  }

  /** Messages may be dispatched before this returns. */
  open(): void {
    this.#state = 'active';
    this.#local.handle(this.info);
  }

  take(messageId: MessageId, destination: Destination): Receipt {
    this.#unanswered++;
    return { subscription: this, messageId, destination };
  }

  /** Lets go of a message for good: to the dead-letter queue, if there is a cause. */
  acknowledge({ messageId, destination }: Receipt, poisonCause: Throwable | null = null): void {
    if (this.#state === 'gone') return;
    if (this.#state === 'active') this.#refusals = 0;
    this.#local.handle(
      MessageAck.create({
        consumerId: this.info.consumerId,
        destination,
        // Never a range: ActiveMQ confirms later sends while an earlier one is parked, and may yet be lost.
        ackType: poisonCause ? AckType.poison : AckType.individual,
        firstMessageId: poisonCause && messageId,
        lastMessageId: messageId,
        messageCount: 1,
        poisonCause,
      }),
    );
    this.#answered();
  }

  /** Keeps a message that the far broker has refused, and tries again later. Other subscriptions go on meanwhile. */
  keep(): void {
    if (this.#state === 'gone') return;
    if (this.#state === 'active') this.#halt('resting');
    this.#answered();
  }

  close(): void {
    if (this.#state === 'gone') return;
    clearTimeout(this.#rest);
    this.#halt('leaving');
    if (this.#unanswered === 0) this.abandon();
  }

  /** Leaves without waiting for answers. */
  abandon(): void {
    if (this.#state === 'gone') return;
    clearTimeout(this.#rest);
    this.#state = 'gone';
    this.#remove();
    this.#onGone();
  }

  #halt(state: 'resting' | 'leaving'): void {
    this.#state = state;
    this.#local.client?.consumers.find(this.info.consumerId)?.halt();
  }

  #answered(): void {
    if (--this.#unanswered > 0) return;
    if (this.#state === 'leaving') this.abandon();
    if (this.#state !== 'resting') return;
    this.#remove();
    this.#rest = setTimeout(() => this.open(), longestDelay(AFTER_REFUSAL, ++this.#refusals));
  }

  /** No application has seen these messages, so they must not come any nearer to their redelivery limit. */
  #remove(): void {
    const objectId = this.info.consumerId;
    this.#local.handle(RemoveInfo.create({ objectId, lastDeliveredSequenceId: LastDelivered.none }));
  }
}
