// Ids are immutable: the codec hands out one object for all the frames that repeat an id.
import {
  bytes,
  cachingLast,
  exactLong,
  type Field,
  int,
  long,
  nullable,
  type OptionalField,
  required,
  string,
} from './fields.ts';
import { type Layout, layout, oneOf, type Shape, type Tags } from './layout.ts';

/** A nested structure of one of these layouts, or null. */
export function optional<L extends Layout<Tags>[]>(...layouts: L): OptionalField<Shape<L[number]> | null> {
  return nullable(oneOf<L[number]>(() => layouts));
}

/** A nested id or destination that must be present. */
export function reference<L extends Layout<Tags>[]>(...layouts: L): Field<Shape<L[number]>> {
  return cachingLast(required(optional(...layouts)));
}

const name = required(string);

export const ConnectionId = layout(120, { kind: 'ConnectionId' }, { value: name });
export type ConnectionId = Shape<typeof ConnectionId>;

export const SessionId = layout(121, { kind: 'SessionId' }, { connectionId: name, value: exactLong });
export type SessionId = Shape<typeof SessionId>;

export const ConsumerId = layout(
  122,
  { kind: 'ConsumerId' },
  { connectionId: name, sessionId: exactLong, value: exactLong },
);
export type ConsumerId = Shape<typeof ConsumerId>;

export const ProducerId = layout(
  123,
  { kind: 'ProducerId' },
  { connectionId: name, value: exactLong, sessionId: exactLong },
);
export type ProducerId = Shape<typeof ProducerId>;

export const BrokerId = layout(124, { kind: 'BrokerId' }, { value: name });
export type BrokerId = Shape<typeof BrokerId>;

export const MessageId = layout(
  110,
  { kind: 'MessageId' },
  {
    /** The id that a message from another protocol came with. */
    textView: string,
    producerId: reference(ProducerId),
    producerSequenceId: exactLong,
    brokerSequenceId: long,
  },
);
export type MessageId = Shape<typeof MessageId>;

export const LocalTransactionId = layout(
  111,
  { kind: 'LocalTransactionId' },
  { value: exactLong, connectionId: reference(ConnectionId) },
);
/** Names a transaction of one connection, in the sends and acknowledgements that belong to it. */
export type LocalTransactionId = Shape<typeof LocalTransactionId>;

export const XaTransactionId = layout(
  112,
  { kind: 'XaTransactionId' },
  { formatId: int, globalTransactionId: bytes, branchQualifier: bytes },
);
export type TransactionId = LocalTransactionId | Shape<typeof XaTransactionId>;

/** The id of anything that a connection can open, and close with RemoveInfo. */
export type ResourceId = ConnectionId | SessionId | ConsumerId | ProducerId;

/** An id as ActiveMQ prints it. */
export function formatId(id: ResourceId | MessageId): string {
  switch (id.kind) {
    case 'ConnectionId':
      return id.value;
    case 'SessionId':
      return `${id.connectionId}:${id.value}`;
    case 'ConsumerId':
    case 'ProducerId':
      return `${id.connectionId}:${id.sessionId}:${id.value}`;
    case 'MessageId':
      if (id.textView === null) return formatSequenceId(id);
      return id.textView.startsWith('ID:') ? id.textView : `ID:${id.textView}`;
  }
}

/** A message's identity to the broker: its producer and sequence, whatever text it is shown as. */
export function formatSequenceId(id: MessageId): string {
  return `${formatId(id.producerId)}:${id.producerSequenceId}`;
}

/** How the connection ids of this client begin. */
export const OWN_ID_PREFIX = 'ID:steadywire-';

/**
 * The same for a message and its resends, which may have a new producer and the old id as their text. Any other text
 * was chosen by an application, and distinct messages may share it.
 */
export function formatOriginalId(id: MessageId): string {
  return isResend(id) ? (id.textView as string) : formatSequenceId(id);
}

export function isResend({ textView }: MessageId): boolean {
  return textView?.startsWith(OWN_ID_PREFIX) === true;
}

export function isSameMessageId(a: MessageId, b: MessageId): boolean {
  return a.producerSequenceId === b.producerSequenceId && formatId(a.producerId) === formatId(b.producerId);
}
