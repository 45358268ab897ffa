import { isComposite, isTemporary, isTopic, type Message, sizeOf } from '@steadywire/openwire';
import type { BrokerDescription } from '../transport.ts';

const SCHEDULER_PROPERTY = Buffer.from('AMQ_SCHEDULED_');
const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i;

/** Artemis borrows Classic's handshake, product name included, but its broker id is a UUID. */
export function isActiveMqClassic(broker: BrokerDescription | undefined): boolean {
  return broker?.product === 'ActiveMQ' && !UUID.test(broker.id ?? '');
}

/**
 * Scheduled messages are stored one by one after a commit, so the commit does not confirm them. A temporary
 * destination may be gone at any time, which would fail a whole batch.
 */
export function isBatchable(message: Message, batchSize: number): boolean {
  if (isTemporary(message.destination) || sizeOf(message) > batchSize) return false;
  return !isScheduled(message);
}

/**
 * ActiveMQ stores a plain send to several queues one queue at a time. If it dies half-way, it drops the repeat as
 * a duplicate, and the other queues never get the message. In a transaction, all get it or none.
 */
export function needsTransaction(message: Message): boolean {
  const { persistent, destination } = message;
  const fansOut = isComposite(destination) || (isTopic(destination) && destination.name.startsWith('VirtualTopic.'));
  return persistent && fansOut && !isScheduled(message);
}

function isScheduled({ marshalledProperties }: Message): boolean {
  return marshalledProperties?.includes(SCHEDULER_PROPERTY) ?? false;
}
