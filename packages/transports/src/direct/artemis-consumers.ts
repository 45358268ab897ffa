import { setTimeout as delay } from 'node:timers/promises';
import { SteadywireError } from '@steadywire/errors';
import * as wire from '@steadywire/openwire';
import { markCountedReturn } from '../counted-returns.ts';
import type { OnResponse } from '../transport.ts';
import type { ArtemisConsumer } from './artemis-consumer.ts';
import { membersOf } from './artemis-producers.ts';
import { ArtemisSubscription } from './artemis-subscription.ts';
import type { BrokerConnection } from './broker-connection.ts';

/** Artemis frees a lost connection's client id just before its durable subscriptions. */
const STILL_ATTACHED = { text: 'since it already has subscriber', tries: 20, delay: 100 };
/** Artemis tells OpenWire neither where nor when a letter died, so a rejection carries both at the end of its cause. */
const REJECTION = / \[from ((?:temp-)?(?:queue|topic):\/\/[^[]+) at ([\d:.T-]+Z)\]$/;
const CAUSE_PROPERTY = Buffer.from('dlqDeliveryFailureCause');

interface Route {
  readonly subscription: ArtemisSubscription;
  readonly consumer: ArtemisConsumer;
}

interface HeldAck extends Route {
  readonly ack: wire.MessageAck;
}

/** Translates between the client's consumers, which follow Classic's rules, and Artemis's. */
export class ArtemisConsumers {
  readonly #connection: BrokerConnection;
  /** By the number in each broker consumer's id. A subscription's own is that of its first. */
  readonly #routes = new Map<wire.ConsumerId['value'], Route>();
  /** By transaction. A rollback would reorder the broker's list, and a later range then cover unhandled messages. */
  readonly #held = new Map<wire.TransactionId, HeldAck[]>();

  constructor(connection: BrokerConnection) {
    this.#connection = connection;
    connection.once('closed', () => {
      for (const { consumer } of this.#routes.values()) consumer.close();
    });
  }

  /** Returns whether the command was a consumer's, and has been dealt with. */
  send(command: wire.Command, onResponse: OnResponse): boolean {
    if (command.kind === 'ConsumerInfo') {
      this.#add(command, onResponse);
      return true;
    }
    const id = command.kind === 'RemoveInfo' ? command.objectId : 'consumerId' in command && command.consumerId;
    const subscription = id && id.kind === 'ConsumerId' && this.#routes.get(id.value)?.subscription;
    if (!subscription) return false;
    if (command.kind === 'MessageAck') this.#acknowledge(subscription, command);
    else if (command.kind === 'RemoveInfo') this.#remove(subscription, command.lastDeliveredSequenceId);
    else if (command.kind === 'MessagePull') for (const each of subscription.consumers) each.pull(command.timeout);
    else if (command.kind === 'ConsumerControl')
      for (const each of subscription.consumers) each.resize(command.prefetch);
    else return false;
    if (command.responseRequired) this.#connection.ping(onResponse);
    return true;
  }

  /** Returns whether the client should see the command, which may have been changed. */
  accept(command: wire.MessageDispatch | wire.ConsumerControl): boolean {
    const route = this.#routes.get(command.consumerId.value);
    if (!route) return false;
    const { subscription, consumer } = route;
    if (command.kind === 'ConsumerControl') {
      // Artemis announces a policy's prefetch without applying it.
      if (!command.close) for (const each of subscription.consumers) each.resize(command.prefetch);
      command.consumerId = subscription.info.consumerId;
      return true;
    }
    const { message } = command;
    if (message) {
      // A browser's is -1.
      message.redeliveryCounter = Math.max(0, message.redeliveryCounter);
      if (message.redeliveryCounter > 0) markCountedReturn(message);
      if (message.marshalledProperties?.includes(CAUSE_PROPERTY)) restoreRejection(message, consumer.info.destination);
    }
    return subscription.accept(consumer, command);
  }

  /** Returns whether the transaction had any. */
  writeAcks(transactionId: wire.TransactionId): boolean {
    const held = this.discardAcks(transactionId);
    for (const { subscription, ack } of held) subscription.acknowledge(ack);
    return held.length > 0;
  }

  discardAcks(transactionId: wire.TransactionId): HeldAck[] {
    const held = this.#held.get(transactionId) ?? [];
    this.#held.delete(transactionId);
    for (const { consumer } of held) consumer.delist();
    return held;
  }

  #add(info: wire.ConsumerInfo, onResponse: OnResponse): void {
    const unsupported = whyUnsupported(info);
    if (unsupported) {
      onResponse(new SteadywireError('UNSUPPORTED', unsupported));
      return;
    }
    const subscription = new ArtemisSubscription(this.#connection, info);
    let left = subscription.consumers.length;
    let refusal: SteadywireError | undefined;
    for (const consumer of subscription.consumers) {
      this.#routes.set(consumer.info.consumerId.value, { subscription, consumer });
      this.#open(consumer, STILL_ATTACHED.tries, (error) => {
        refusal ??= error;
        if (--left > 0) return;
        if (refusal) this.#remove(subscription, wire.LastDelivered.none);
        // Artemis calls it a filter.
        const isSelector = refusal?.code === 'INVALID_SELECTOR';
        onResponse(
          isSelector ? new SteadywireError('INVALID_SELECTOR', `Invalid selector: ${refusal?.message}`) : refusal,
        );
      });
    }
  }

  #open(consumer: ArtemisConsumer, triesLeft: number, onResponse: OnResponse): void {
    const { info } = consumer;
    const connection = this.#connection;
    const unwritable = connection.write({ ...info, responseRequired: true }, (error) => {
      const isStillAttached = connection.isReconnect && triesLeft > 0 && error?.message.includes(STILL_ATTACHED.text);
      if (!isStillAttached) return onResponse(error);
      void delay(STILL_ATTACHED.delay).then(() =>
        this.#routes.has(info.consumerId.value) ? this.#open(consumer, triesLeft - 1, onResponse) : onResponse(error),
      );
    });
    if (unwritable) onResponse(unwritable);
  }

  #acknowledge(subscription: ArtemisSubscription, ack: wire.MessageAck): void {
    const { transactionId, poisonCause } = ack;
    const consumer = subscription.sourceOf(ack.lastMessageId);
    if (transactionId) {
      const held = this.#held.get(transactionId) ?? [];
      held.push({ subscription, consumer, ack });
      this.#held.set(transactionId, held);
      consumer.enlist(ack);
    } else if (poisonCause) {
      const origin = wire.formatDestination(consumer.info.destination);
      const message = `${poisonCause.message ?? ''} [from ${origin} at ${new Date().toISOString()}]`;
      subscription.acknowledge({ ...ack, poisonCause: { ...poisonCause, message } });
    } else {
      subscription.acknowledge(ack);
    }
  }

  #remove(subscription: ArtemisSubscription, lastDelivered: number): void {
    // Once the consumer is gone, its transactions could not acknowledge. A rollback now returns these to the queue.
    for (const [transactionId, held] of this.#held) {
      for (const each of held) if (each.subscription === subscription) subscription.acknowledge(each.ack);
      this.#held.set(
        transactionId,
        held.filter((each) => each.subscription !== subscription),
      );
    }
    for (const consumer of subscription.consumers) {
      const objectId = consumer.info.consumerId;
      const lastDeliveredSequenceId = subscription.lastDelivered(consumer, lastDelivered);
      consumer.close();
      if (this.#routes.delete(objectId.value))
        this.#connection.write(wire.RemoveInfo.create({ objectId, lastDeliveredSequenceId }));
    }
  }
}

function whyUnsupported({ exclusive, subscriptionName, destination }: wire.ConsumerInfo): string | undefined {
  if (exclusive) return 'Artemis ignores exclusive on a consumer; make the queue exclusive in the broker instead';
  if (subscriptionName && wire.isComposite(destination))
    return 'On Artemis a durable subscription has one topic; make one for each';
  return undefined;
}

function restoreRejection(message: wire.Message, source: wire.Destination): void {
  try {
    const cause = wire.decodeMap(message.marshalledProperties).get(CAUSE_PROPERTY.toString());
    const [, name, time] = REJECTION.exec(String(cause)) ?? [];
    if (!name || !time) return;
    // An operator's retry keeps the id. As on Classic, the time then tells it from a duplicate of what was rejected.
    message.brokerInTime = Date.parse(time) || 0;
    const [origin] = membersOf({ kind: 'queue', name });
    if (origin && !isSharedWith(origin, source, message.destination.name)) message.originalDestination = origin;
  } catch {
    // Properties that cannot be read are the error of whoever reads them, and must not end the link.
  }
}

/** The queues of one address share a message in memory, so a rejection's cause also shows on the others' live copies. */
function isSharedWith(origin: wire.Destination, source: wire.Destination, address: string): boolean {
  if (wire.isTopic(origin)) return wire.isTopic(source) || origin.name === address;
  return origin.name !== source.name && (origin.name.endsWith(`.${address}`) || origin.name.startsWith(`${address}::`));
}
