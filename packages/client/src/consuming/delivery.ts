import { type Destination, formatSequenceId, type Message, type MessageId } from '@steadywire/openwire';
import type { Subscription } from './subscription.ts';

/**
 *     ready -> handling -> acknowledged
 *       ^         |------> transacted -> finished (committed), or on rollback as for a failure
 *       |         |------> rejected -> finished (dead-lettered)
 *       '-- delayed <-'
 */
export type DeliveryState = 'ready' | 'handling' | 'delayed' | 'transacted' | 'acknowledged' | 'rejected' | 'finished';

/**
 * One message's passage through this client. It outlives a lost link: it is then stale, and if the broker sends
 * the message again, the new copy is bound to it and carries on from the same state.
 */
export class Delivery {
  readonly #destination: Destination;
  /** An operator's retry of a dead letter keeps the id, but is a new arrival with a new time. */
  readonly #resentAt: number;
  state: DeliveryState = 'ready';
  subscription: Subscription;
  /** As the broker last sent it, which is how it must be acknowledged. */
  messageId: MessageId;
  /** Dropped as soon as it is not needed, since a delivery may be remembered for long. */
  message: Message | undefined;
  /** Whether the link that delivered it is gone, so that nothing can be said of it to the broker. */
  isStale = false;
  /** How often it has been handed over: by the broker's count when first seen, and by our own since. */
  count: number;
  /** Why it is to be dead-lettered. */
  rejection: string | undefined;

  constructor(subscription: Subscription, message: Message) {
    this.#destination = message.destination;
    this.#resentAt = message.originalDestination ? message.brokerInTime : 0;
    this.subscription = subscription;
    this.messageId = message.messageId;
    this.message = message;
    this.count = message.redeliveryCounter;
  }

  /** The same for a repeat of this message to the same subscription, and for nothing else. */
  get key(): string {
    const { scope } = this.subscription;
    return `${formatSequenceId(this.messageId)} ${this.#resentAt} ${scope.length} ${scope} ${this.#destination.name}`;
  }

  /** Whether a repeat should carry on from here. Once its consumer is closed, nobody is left to finish it. */
  get awaitsRepeat(): boolean {
    return this.isStale && !this.subscription.isClosed && this.state !== 'acknowledged' && this.state !== 'finished';
  }

  rebind(repeat: Delivery): void {
    this.subscription = repeat.subscription;
    this.messageId = repeat.messageId;
    this.message = repeat.message;
    this.isStale = false;
  }
}
