// Every OpenWire v12 command, with its fields in wire order. Client and broker share these layouts.
import { DESTINATION_LAYOUTS, type Destination } from './destination.ts';
import {
  array,
  boolean,
  byte,
  bytes,
  cachingLast,
  type Field,
  int,
  long,
  magic,
  nullable,
  type OptionalField,
  required,
  string,
  throwable,
} from './fields.ts';
import {
  BrokerId,
  ConnectionId,
  ConsumerId,
  LocalTransactionId,
  MessageId,
  optional,
  ProducerId,
  reference,
  SessionId,
  XaTransactionId,
} from './ids.ts';
import { type Fields, type Init, type Layout, layout, oneOf, type Shape, type Tags, type Values } from './layout.ts';

const header = { commandId: int, responseRequired: boolean };

function command<const Kind extends string, F extends Fields>(
  code: number,
  kind: Kind,
  fields: F,
): Layout<{ readonly kind: Kind } & Values<typeof header & F>, Init<typeof header & F>> {
  return layout<{ readonly kind: Kind }, typeof header & F>(code, { kind }, { ...header, ...fields });
}

const destination = (): Field<Destination> => reference(...DESTINATION_LAYOUTS);
const optionalDestination = optional(...DESTINATION_LAYOUTS);
const transactionId = optional(LocalTransactionId, XaTransactionId);
const brokerPath = array(required(optional(BrokerId)));
const anyStructure: OptionalField<Tags | null> = nullable(oneOf((): Layout<Tags>[] => NESTABLE_LAYOUTS));

// Links

export const WireFormatInfo = layout(
  1,
  { kind: 'WireFormatInfo' },
  { magic: magic('ActiveMQ'), version: int, properties: bytes },
);
export type WireFormatInfo = Shape<typeof WireFormatInfo>;

export const BrokerInfo = command(2, 'BrokerInfo', {
  brokerId: optional(BrokerId),
  brokerUrl: string,
  peerBrokerInfos: array(anyStructure),
  brokerName: string,
  slaveBroker: boolean,
  masterBroker: boolean,
  faultTolerantConfiguration: boolean,
  duplexConnection: boolean,
  networkConnection: boolean,
  connectionId: long,
  brokerUploadUrl: string,
  networkProperties: string,
});
export type BrokerInfo = Shape<typeof BrokerInfo>;

export const KeepAliveInfo = command(10, 'KeepAliveInfo', {});
export const ShutdownInfo = command(11, 'ShutdownInfo', {});

export const Response = command(30, 'Response', { correlationId: int });
export const ExceptionResponse = command(31, 'ExceptionResponse', { correlationId: int, exception: throwable });

// Connections

export const ConnectionInfo = command(3, 'ConnectionInfo', {
  connectionId: reference(ConnectionId),
  clientId: string,
  password: string,
  userName: string,
  brokerPath,
  brokerMasterConnector: boolean,
  manageable: boolean,
  clientMaster: boolean,
  faultTolerant: boolean,
  failoverReconnect: boolean,
  clientIp: string,
});
export type ConnectionInfo = Shape<typeof ConnectionInfo>;

export const ConnectionError = command(16, 'ConnectionError', {
  exception: throwable,
  connectionId: optional(ConnectionId),
});

export const ConnectionControl = command(18, 'ConnectionControl', {
  close: boolean,
  exit: boolean,
  faultTolerant: boolean,
  resume: boolean,
  suspend: boolean,
  connectedBrokers: string,
  reconnectTo: string,
  rebalanceConnection: boolean,
  token: bytes,
});
export type ConnectionControl = Shape<typeof ConnectionControl>;

export const SessionInfo = command(4, 'SessionInfo', { sessionId: reference(SessionId) });
export type SessionInfo = Shape<typeof SessionInfo>;

export const RemoveInfo = command(12, 'RemoveInfo', {
  objectId: reference(ConnectionId, SessionId, ConsumerId, ProducerId),
  /** Unacknowledged messages up to this broker sequence count as delivered once more; see `LastDelivered`. */
  lastDeliveredSequenceId: long,
});
export type RemoveInfo = Shape<typeof RemoveInfo>;
export const LastDelivered = { none: -1, unknown: -2 } as const;

export const DestinationInfo = command(8, 'DestinationInfo', {
  connectionId: optional(ConnectionId),
  destination: destination(),
  operationType: byte,
  timeout: long,
  brokerPath,
});
export type DestinationInfo = Shape<typeof DestinationInfo>;
export const DestinationOperation = { add: 0, remove: 1 } as const;

export const TransactionInfo = command(7, 'TransactionInfo', {
  connectionId: optional(ConnectionId),
  transactionId,
  type: byte,
});
export type TransactionInfo = Shape<typeof TransactionInfo>;
/** The operations of local transactions. The other codes belong to XA. */
export const TransactionOperation = { begin: 0, commit: 2, rollback: 4 } as const;

// Producing

export const ProducerInfo = command(6, 'ProducerInfo', {
  producerId: reference(ProducerId),
  destination: optionalDestination,
  brokerPath,
  dispatchAsync: boolean,
  windowSize: int,
});
export type ProducerInfo = Shape<typeof ProducerInfo>;

export const ProducerAck = command(19, 'ProducerAck', { producerId: reference(ProducerId), size: int });

/** Artemis names no producer for a message that came in over another protocol. */
const UNKNOWN_PRODUCER: ProducerId = { kind: 'ProducerId', connectionId: '', value: -1, sessionId: -1 };
const optionalProducerId = optional(ProducerId);
const messageProducerId = cachingLast<ProducerId>({
  read: (reader) => optionalProducerId.read(reader) ?? UNKNOWN_PRODUCER,
  write: optionalProducerId.write,
});

const messageFields = {
  ...header,
  producerId: messageProducerId,
  destination: destination(),
  transactionId,
  originalDestination: optionalDestination,
  messageId: required(optional(MessageId)),
  originalTransactionId: transactionId,
  groupId: string,
  groupSequence: int,
  correlationId: string,
  persistent: boolean,
  expiration: long,
  priority: byte,
  replyTo: optionalDestination,
  timestamp: long,
  type: string,
  content: bytes,
  marshalledProperties: bytes,
  /** An advisory's subject; read it with `subjectOf`. */
  dataStructure: anyStructure,
  targetConsumerId: optional(ConsumerId),
  compressed: boolean,
  redeliveryCounter: int,
  brokerPath,
  arrival: long,
  userId: string,
  receivedByBridge: boolean,
  droppable: boolean,
  cluster: brokerPath,
  brokerInTime: long,
  brokerOutTime: long,
  groupFirstForConsumer: boolean,
};

const MESSAGE_LAYOUTS = {
  none: layout(23, { kind: 'Message', bodyType: 'none' }, messageFields),
  bytes: layout(24, { kind: 'Message', bodyType: 'bytes' }, messageFields),
  map: layout(25, { kind: 'Message', bodyType: 'map' }, messageFields),
  object: layout(26, { kind: 'Message', bodyType: 'object' }, messageFields),
  stream: layout(27, { kind: 'Message', bodyType: 'stream' }, messageFields),
  text: layout(28, { kind: 'Message', bodyType: 'text' }, messageFields),
  blob: layout(
    29,
    { kind: 'Message', bodyType: 'blob' },
    { ...messageFields, remoteBlobUrl: string, mimeType: string, deletedByBroker: boolean },
  ),
};
/** Which kind of JMS message it is. `none` is a plain Message. */
export type BodyType = keyof typeof MESSAGE_LAYOUTS;
export type MessageInit = Init<typeof messageFields>;
/** A message as OpenWire carries it, with its body and properties still encoded. */
export type Message = { readonly kind: 'Message'; readonly bodyType: BodyType } & Values<typeof messageFields>;
export const Message = {
  /** Also the quick way to copy one: `Message.create(message.bodyType, message)`. */
  create: (bodyType: BodyType, init: MessageInit): Message => MESSAGE_LAYOUTS[bodyType].create(init),
};
const messageLayouts: Layout<Message>[] = Object.values(MESSAGE_LAYOUTS);

// Consuming

export const ConsumerInfo = command(5, 'ConsumerInfo', {
  consumerId: reference(ConsumerId),
  browser: boolean,
  destination: destination(),
  prefetchSize: int,
  maximumPendingMessageLimit: int,
  dispatchAsync: boolean,
  selector: string,
  clientId: string,
  subscriptionName: string,
  noLocal: boolean,
  exclusive: boolean,
  retroactive: boolean,
  priority: byte,
  brokerPath,
  additionalPredicate: anyStructure,
  networkSubscription: boolean,
  optimizedAcknowledge: boolean,
  noRangeAcks: boolean,
  networkConsumerPath: array(required(optional(ConsumerId))),
});
export type ConsumerInfo = Shape<typeof ConsumerInfo>;

export const ConsumerControl = command(17, 'ConsumerControl', {
  destination: optionalDestination,
  close: boolean,
  consumerId: reference(ConsumerId),
  prefetch: int,
  flush: boolean,
  start: boolean,
  stop: boolean,
});
export type ConsumerControl = Shape<typeof ConsumerControl>;

export const RemoveSubscriptionInfo = command(9, 'RemoveSubscriptionInfo', {
  connectionId: optional(ConnectionId),
  subscriptionName: string,
  clientId: string,
});
export type RemoveSubscriptionInfo = Shape<typeof RemoveSubscriptionInfo>;

export const MessagePull = command(20, 'MessagePull', {
  consumerId: reference(ConsumerId),
  destination: destination(),
  /** Milliseconds, or one of `PullTimeout`. */
  timeout: long,
  correlationId: string,
  messageId: optional(MessageId),
});
export type MessagePull = Shape<typeof MessagePull>;
export const PullTimeout = { forever: 0, immediate: -1 } as const;

export const MessageDispatch = command(21, 'MessageDispatch', {
  consumerId: reference(ConsumerId),
  destination: { initial: null, ...cachingLast(optionalDestination) },
  /** Null ends a browse, or a pull that found nothing. */
  message: optional(...messageLayouts),
  redeliveryCounter: int,
});
export type MessageDispatch = Shape<typeof MessageDispatch>;

export const MessageAck = command(22, 'MessageAck', {
  destination: optionalDestination,
  transactionId,
  consumerId: reference(ConsumerId),
  ackType: byte,
  firstMessageId: optional(MessageId),
  lastMessageId: optional(MessageId),
  messageCount: int,
  poisonCause: throwable,
});
export type MessageAck = Shape<typeof MessageAck>;
export const AckType = {
  delivered: 0,
  poison: 1,
  standard: 2,
  redelivered: 3,
  individual: 4,
  unmatched: 5,
  expired: 6,
} as const;

// Bridges

export const NetworkBridgeFilter = layout(
  91,
  { kind: 'NetworkBridgeFilter' },
  { networkBrokerId: optional(BrokerId), messageTtl: int, consumerTtl: int },
);

const SubscriptionInfo = layout(
  55,
  { kind: 'SubscriptionInfo' },
  {
    clientId: string,
    destination: optionalDestination,
    selector: string,
    subscriptionName: string,
    subscribedDestination: optionalDestination,
    noLocal: boolean,
  },
);

export const BrokerSubscriptionInfo = command(92, 'BrokerSubscriptionInfo', {
  brokerId: optional(BrokerId),
  brokerName: string,
  subscriptionInfos: array(anyStructure),
});

/** Commands that a peer may send, and that are decoded only to be skipped. */
const IGNORED_LAYOUTS = [
  command(14, 'ControlCommand', { command: string }),
  command(15, 'FlushCommand', {}),
  command(32, 'DataResponse', { correlationId: int, data: anyStructure }),
  command(33, 'DataArrayResponse', { correlationId: int, data: array(anyStructure) }),
  command(34, 'IntegerResponse', { correlationId: int, result: int }),
  layout(40, { kind: 'DiscoveryEvent' }, { serviceName: string, brokerName: string }),
  command(90, 'MessageDispatchNotification', {
    consumerId: optional(ConsumerId),
    destination: optionalDestination,
    deliverySequenceId: long,
    messageId: optional(MessageId),
  }),
];

export const COMMAND_LAYOUTS = [
  WireFormatInfo,
  BrokerInfo,
  KeepAliveInfo,
  ShutdownInfo,
  Response,
  ExceptionResponse,
  ConnectionInfo,
  ConnectionError,
  ConnectionControl,
  SessionInfo,
  RemoveInfo,
  DestinationInfo,
  TransactionInfo,
  ProducerInfo,
  ProducerAck,
  ...messageLayouts,
  ConsumerInfo,
  ConsumerControl,
  RemoveSubscriptionInfo,
  MessagePull,
  MessageDispatch,
  MessageAck,
  BrokerSubscriptionInfo,
  ...IGNORED_LAYOUTS,
];

const NESTABLE_LAYOUTS = [
  ...COMMAND_LAYOUTS,
  ...DESTINATION_LAYOUTS,
  NetworkBridgeFilter,
  SubscriptionInfo,
  ConnectionId,
  SessionId,
  ConsumerId,
  ProducerId,
  BrokerId,
  MessageId,
  LocalTransactionId,
  XaTransactionId,
];

/** Anything that fills a frame. */
export type Frame = Shape<(typeof COMMAND_LAYOUTS)[number]>;

/** A frame that has a command id, and so can ask for a response. */
export type Command = Extract<Frame, { commandId: number }>;

/** What an advisory message is about. */
export function subjectOf(advisory: Message): Shape<(typeof NESTABLE_LAYOUTS)[number]> | null {
  return advisory.dataStructure as Shape<(typeof NESTABLE_LAYOUTS)[number]> | null;
}

/** A message's size as ActiveMQ counts it against memory limits and producer windows. */
export function sizeOf({ content, marshalledProperties }: Message): number {
  return 1024 + (content?.length ?? 0) + (marshalledProperties?.length ?? 0);
}
