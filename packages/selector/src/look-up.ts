import { decodeMap, formatDestination, formatId, java, type Message, type TypedPrimitive } from '@steadywire/openwire';

type Properties = ReadonlyMap<string, TypedPrimitive>;

/** What a selector sees besides the properties. */
const HEADERS = new Map<string, (message: Message) => unknown>([
  ['JMSDestination', (message) => formatDestination(message.originalDestination ?? message.destination)],
  ['JMSReplyTo', ({ replyTo }) => replyTo && formatDestination(replyTo)],
  ['JMSType', (message) => message.type],
  ['JMSDeliveryMode', (message) => (message.persistent ? 'PERSISTENT' : 'NON_PERSISTENT')],
  ['JMSPriority', (message) => java.int(message.priority)],
  ['JMSMessageID', (message) => formatId(message.messageId)],
  ['JMSTimestamp', (message) => BigInt(message.timestamp)],
  ['JMSCorrelationID', (message) => message.correlationId],
  ['JMSExpiration', (message) => BigInt(message.expiration)],
  ['JMSRedelivered', (message) => message.redeliveryCounter > 0],
  ['JMSXDeliveryCount', (message) => message.redeliveryCounter + 1],
  ['JMSXGroupID', (message) => message.groupId],
  ['JMSXGroupSeq', (message) => java.int(message.groupSequence)],
  ['JMSXUserID', (message) => message.userId],
  ['JMSActiveMQBrokerInTime', (message) => BigInt(message.brokerInTime)],
]);

// The last message's properties are cached, since one message is often tested by several selectors in a row.
let last: { bytes: Buffer | null; properties: Properties } = { bytes: null, properties: new Map() };

/** A message's properties. Damaged ones count as none: they are for the consumer to complain of. */
export function propertiesOf({ marshalledProperties: bytes }: Message): Properties {
  if (bytes === last.bytes) return last.properties;
  try {
    last = { bytes, properties: decodeMap(bytes, true) };
  } catch {
    last = { bytes, properties: new Map() };
  }
  return last.properties;
}

/** The header or property that a selector means by a name. */
export function lookUp(message: Message, name: string): unknown {
  const header = HEADERS.get(name);
  return header ? header(message) : propertiesOf(message).get(name);
}
