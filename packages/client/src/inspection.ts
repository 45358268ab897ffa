// What the commands read from a message beyond its JMS view.
import * as wire from '@steadywire/openwire';
import { type Message, wireMessageOf } from './consuming/message.ts';

type Subject = wire.Command | null;

/** When the broker took the message in, by its own clock. For a dead letter on Classic, that is when it died. */
export function arrivalTimeOf(message: Message): number {
  return wireMessageOf(message).brokerInTime;
}

/** What an advisory is about. Undefined for any other message. It never holds a password. */
export function advisoryOf(message: Message): Record<string, unknown> | undefined {
  const subject = wireMessageOf(message).dataStructure as Subject;
  if (!subject) return undefined;
  return Object.fromEntries(Object.entries(describe(subject)).filter(([, value]) => value !== null));
}

function describe(subject: NonNullable<Subject>): Record<string, unknown> {
  const named = (destination: wire.Destination | null): string | null =>
    destination && wire.formatDestination(destination);
  switch (subject.kind) {
    case 'DestinationInfo': {
      const change = subject.operationType === wire.DestinationOperation.add ? 'added' : 'removed';
      return { event: `destination ${change}`, destination: named(subject.destination) };
    }
    case 'ConnectionInfo': {
      const { connectionId, clientId, userName: user, clientIp: address } = subject;
      return { event: 'connection added', id: connectionId.value, clientId, user, address };
    }
    case 'ConsumerInfo': {
      const { consumerId, clientId, selector, subscriptionName: durable, prefetchSize: prefetch } = subject;
      const destination = named(subject.destination);
      return {
        event: 'consumer added',
        id: wire.formatId(consumerId),
        destination,
        clientId,
        selector,
        durable,
        prefetch,
      };
    }
    case 'ProducerInfo':
      return {
        event: 'producer added',
        id: wire.formatId(subject.producerId),
        destination: named(subject.destination),
      };
    case 'RemoveInfo':
      return {
        event: `${subject.objectId.kind.replace(/Id$/, '').toLowerCase()} removed`,
        id: wire.formatId(subject.objectId),
      };
    case 'RemoveSubscriptionInfo':
      return { event: 'subscription removed', clientId: subject.clientId, durable: subject.subscriptionName };
    case 'Message':
      return { event: 'message', id: wire.formatId(subject.messageId), destination: named(subject.destination) };
    case 'BrokerInfo':
      return {
        event: 'broker',
        id: subject.brokerId?.value ?? null,
        name: subject.brokerName,
        address: subject.brokerUrl,
      };
    default:
      return { event: subject.kind };
  }
}
