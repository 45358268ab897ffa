import * as wire from '@steadywire/openwire';
import { ArtemisConsumer } from './artemis-consumer.ts';
import { membersOf } from './artemis-producers.ts';
import type { BrokerConnection } from './broker-connection.ts';

interface Dispatched {
  readonly consumer: ArtemisConsumer;
  /** As its consumer numbered it. */
  readonly messageId: wire.MessageId;
  /** As the client was shown it. */
  readonly sequence: number;
}

/** One consumer of the client. Artemis drops a composite's acknowledgements and pulls, so each member has its own. */
export class ArtemisSubscription {
  readonly info: wire.ConsumerInfo;
  readonly consumers: readonly ArtemisConsumer[];
  /** Only for a composite: the one list that the client believes the broker to have. */
  readonly #dispatched: Dispatched[] | undefined;
  #lastSequence = 0;
  /** Artemis may report the end of one browse several times. */
  readonly #browsing: Set<ArtemisConsumer>;

  constructor(connection: BrokerConnection, info: wire.ConsumerInfo) {
    const members = membersOf(info.destination);
    this.info = info;
    this.consumers = members.map((destination, index) => {
      const consumerId = index === 0 ? info.consumerId : connection.identity.newConsumerId();
      // Artemis's noLocal also drops others' messages and breaks selectors. The client skips its own by itself.
      return new ArtemisConsumer(connection, { ...info, consumerId, destination, noLocal: false });
    });
    this.#dispatched = members.length > 1 ? [] : undefined;
    this.#browsing = new Set(this.consumers);
  }

  /** Makes a dispatch this subscription's. Returns whether the client should see it. */
  accept(consumer: ArtemisConsumer, dispatch: wire.MessageDispatch): boolean {
    const { message } = dispatch;
    dispatch.consumerId = this.info.consumerId;
    // Artemis names the message's address here, where Classic names the queue that held it.
    dispatch.destination = consumer.info.destination;
    if (!message && this.info.browser) return this.#browsing.delete(consumer) && this.#browsing.size === 0;
    if (!message) return consumer.onEmpty() && !this.consumers.some(({ isPulling }) => isPulling);
    consumer.onMessage();
    if (this.#dispatched) {
      const { messageId } = message;
      this.#dispatched.push({ consumer, messageId, sequence: ++this.#lastSequence });
      message.messageId = wire.MessageId.create({ ...messageId, brokerSequenceId: this.#lastSequence });
    }
    return true;
  }

  /** The consumer that dispatched a message. */
  sourceOf(messageId: wire.MessageId | null): ArtemisConsumer {
    return (this.#dispatched?.[this.#placeOf(messageId)]?.consumer ?? this.consumers[0]) as ArtemisConsumer;
  }

  acknowledge(ack: wire.MessageAck): void {
    if (!this.#dispatched) {
      this.sourceOf(null).acknowledge(ack);
      return;
    }
    const start = this.#placeOf(ack.firstMessageId ?? ack.lastMessageId);
    if (start < 0) return;
    const range = this.#dispatched.slice(start, start + ack.messageCount);
    if (ack.ackType !== wire.AckType.delivered) this.#dispatched.splice(start, range.length);
    for (const consumer of this.consumers) {
      const own = range.filter((each) => each.consumer === consumer);
      const { consumerId, destination } = consumer.info;
      const ends = { firstMessageId: own[0]?.messageId, lastMessageId: own.at(-1)?.messageId };
      if (own.length > 0)
        consumer.acknowledge(
          wire.MessageAck.create({ ...ack, ...ends, consumerId, destination, messageCount: own.length }),
        );
    }
  }

  /** The last delivered sequence in one consumer's own numbers. */
  lastDelivered(consumer: ArtemisConsumer, sequence: number): number {
    if (!this.#dispatched || sequence < 0) return sequence;
    const last = this.#dispatched.findLast((each) => each.consumer === consumer && each.sequence <= sequence);
    return last?.messageId.brokerSequenceId ?? wire.LastDelivered.none;
  }

  #placeOf(messageId: wire.MessageId | null): number {
    if (!messageId || !this.#dispatched) return -1;
    return this.#dispatched.findIndex((each) => wire.isSameMessageId(each.messageId, messageId));
  }
}
