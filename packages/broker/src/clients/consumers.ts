import {
  AckType,
  type ConsumerId,
  type ConsumerInfo,
  formatId,
  type MessageAck,
  type Throwable,
} from '@steadywire/openwire';
import { BrokerConsumer, type Delivery, type DispatchOutput } from '../delivery/consumer.ts';
import type { MessageManager } from '../messages/message-manager.ts';
import { type Done, refuse } from '../refusal.ts';
import type { ConsumerRegistry } from '../routing/consumer-registry.ts';
import type { DeadLetters } from '../routing/dead-letters.ts';
import { isDurable } from '../routing/durables.ts';
import type { User } from '../security.ts';
import type { BrokerTransaction } from './transactions.ts';

const MAX_CONSUMERS = 100_000;

function describeCause(cause: Throwable | null): string {
  return [cause?.className, cause?.message].filter(Boolean).join(': ');
}

export interface ConsumerParts {
  readonly registry: ConsumerRegistry;
  readonly messages: MessageManager;
  readonly deadLetters: DeadLetters;
}

/** One connection's consumers, and what their acks do. */
export class ConnectionConsumers {
  readonly #parts: ConsumerParts;
  readonly #user: User;
  readonly #output: DispatchOutput;
  readonly #byId = new Map<string, BrokerConsumer>();
  /** The codec decodes the same id to the same object, so the last look-up can be reused for the next ack. */
  #last: { id: ConsumerId; consumer: BrokerConsumer | undefined } | undefined;

  constructor(parts: ConsumerParts, user: User, output: DispatchOutput) {
    this.#parts = parts;
    this.#user = user;
    this.#output = output;
  }

  find(id: ConsumerId): BrokerConsumer | undefined {
    if (this.#last?.id !== id) this.#last = { id, consumer: this.#byId.get(formatId(id)) };
    return this.#last.consumer;
  }

  add(info: ConsumerInfo, done: Done): void {
    if (this.find(info.consumerId)) {
      done();
      return;
    }
    if (this.#byId.size >= MAX_CONSUMERS) refuse('BROKER_FULL', `A connection may have ${MAX_CONSUMERS} consumers`);
    const { registry } = this.#parts;
    const consumer = new BrokerConsumer(info, this.#output);
    registry.attach(consumer, this.#user, (error) => {
      if (error) this.remove(consumer, 0);
      done(error);
    });
    this.#byId.set(formatId(info.consumerId), consumer);
    this.#last = undefined;
    registry.start(consumer);
    if (!isDurable(info)) done();
  }

  remove(consumer: BrokerConsumer, lastDelivered: number): void {
    if (!this.#byId.delete(formatId(consumer.info.consumerId))) return;
    this.#last = undefined;
    this.#parts.registry.detach(consumer, lastDelivered);
  }

  haltAll(): void {
    for (const consumer of this.#byId.values()) consumer.halt();
  }

  /** Removes the consumers of one session, or all. */
  removeAll(lastDelivered: number, sessionId?: number | bigint): void {
    const leaving = [...this.#byId.values()].filter(
      ({ info }) => sessionId === undefined || sessionId === info.consumerId.sessionId,
    );
    // All are halted first, so that one's unacknowledged messages do not go to another that is also leaving.
    for (const consumer of leaving) consumer.halt();
    for (const consumer of leaving) this.remove(consumer, lastDelivered);
  }

  /** Resumes dispatch. The consumer that fills the link moves to the back, so that the others get a turn. */
  wakeAll(): void {
    for (const [id, consumer] of this.#byId) {
      consumer.wake();
      if (!this.#output.isBlocked) continue;
      this.#byId.delete(id);
      this.#byId.set(id, consumer);
      return;
    }
  }

  acknowledge(ack: MessageAck, transaction: BrokerTransaction | undefined): void {
    const consumer = this.find(ack.consumerId);
    if (!consumer || ack.ackType === AckType.redelivered) return;
    if (ack.ackType === AckType.delivered) {
      consumer.extendPrefetch(ack.messageCount);
    } else if (ack.ackType === AckType.poison && transaction) {
      refuse('PROTOCOL_ERROR', 'Poison ack cannot be transacted');
    } else if (!(ack.ackType >= AckType.poison && ack.ackType <= AckType.expired)) {
      refuse('PROTOCOL_ERROR', `Unknown acknowledgement type ${ack.ackType}`);
    } else if (transaction && ack.ackType !== AckType.expired) {
      const deliveries = consumer.take(ack);
      transaction.addAcknowledged(consumer, deliveries);
      if (ack.ackType === AckType.individual) consumer.extendPrefetch(deliveries.length);
    } else {
      const deliveries = consumer.take(ack);
      for (const delivery of deliveries) this.#dispose(delivery, ack);
      consumer.settle(deliveries);
    }
    consumer.wake();
  }

  #dispose(delivery: Delivery, { ackType, poisonCause }: MessageAck): void {
    const entry = delivery.source.entryOf(delivery);
    if (!entry) return;
    const { messages, deadLetters } = this.#parts;
    if (ackType === AckType.expired) deadLetters.sendToDeadLetterQueue(entry);
    else if (ackType === AckType.poison)
      deadLetters.sendToDeadLetterQueue({ ...entry, cause: describeCause(poisonCause) });
    else messages.release(entry.reference, entry.container);
  }
}
