import { advisoryOf, type Message } from '@steadywire/client';
import { SteadywireError } from '@steadywire/errors';
import { mapToJson, valueToJson } from './values.ts';

/** A message as one line of `mq-recv --json` holds it. Headers that are not set are undefined. */
export function toRecord(message: Message): Record<string, unknown> {
  return {
    ...headersOf(message),
    properties: propertiesToJson(message),
    advisory: advisoryOf(message),
    body: bodyToJson(message),
  };
}

export function headersOf(message: Message): Record<string, string | number | boolean | undefined> {
  return {
    id: message.id,
    destination: message.destination,
    originalDestination: message.originalDestination,
    timestamp: message.timestamp,
    expiration: message.expiration || undefined,
    persistent: message.persistent,
    priority: message.priority,
    redelivered: message.redelivered,
    deliveryCount: message.deliveryCount,
    correlationId: message.correlationId,
    replyTo: message.replyTo,
    type: message.type,
    groupId: message.groupId,
    groupSequence: message.groupSequence || undefined,
    userId: message.userId,
    bodyType: message.bodyType,
  };
}

export function propertiesToJson(message: Message): Record<string, unknown> {
  return mapToJson(Object.entries(message.typedProperties));
}

/** Null for a message with no content. Throws for a body that is damaged, or is not in the message. */
export function bodyToJson(message: Message): unknown {
  if (message.bodyType === 'blob') throw new SteadywireError('UNSUPPORTED', "A BlobMessage's body is kept elsewhere");
  if (!message.hasBody) return null;
  switch (message.bodyType) {
    case 'text':
      return message.text();
    case 'map':
      return mapToJson(message.map({ typed: true }));
    case 'stream':
      return valueToJson(message.stream({ typed: true }));
    case 'object':
      return valueToJson(message.object({ typed: true }));
    default:
      return message.bytes().toString('base64');
  }
}
