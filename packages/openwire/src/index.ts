export {
  AckType,
  type BodyType,
  BrokerInfo,
  BrokerSubscriptionInfo,
  type Command,
  ConnectionControl,
  ConnectionError,
  ConnectionInfo,
  ConsumerControl,
  ConsumerInfo,
  DestinationInfo,
  DestinationOperation,
  ExceptionResponse,
  type Frame,
  KeepAliveInfo,
  LastDelivered,
  Message,
  MessageAck,
  MessageDispatch,
  type MessageInit,
  MessagePull,
  NetworkBridgeFilter,
  ProducerAck,
  ProducerInfo,
  PullTimeout,
  RemoveInfo,
  RemoveSubscriptionInfo,
  Response,
  SessionInfo,
  ShutdownInfo,
  sizeOf,
  subjectOf,
  TransactionInfo,
  TransactionOperation,
  WireFormatInfo,
} from './commands.ts';
export { decodeText, deflateContent, encodeText, inflateContent } from './content.ts';
export {
  covers,
  type Destination,
  formatDestination,
  isComposite,
  isMultiTarget,
  isPattern,
  isTemporary,
  isTopic,
} from './destination.ts';
export type { Throwable } from './fields.ts';
export { decodeFrame, encodeFrame, FrameDecoder, writeFrame } from './frames.ts';
export { GatherWriter } from './gather-writer.ts';
export {
  BrokerId,
  ConnectionId,
  ConsumerId,
  formatId,
  formatOriginalId,
  formatSequenceId,
  isResend,
  isSameMessageId,
  LocalTransactionId,
  MessageId,
  OWN_ID_PREFIX,
  ProducerId,
  type ResourceId,
  SessionId,
  type TransactionId,
} from './ids.ts';
export { decodeJavaObject, encodeJavaObject, type JavaObject } from './java-object.ts';
export { inferJavaValue, type JavaType, JavaValue, java } from './java-value.ts';
export { decodeMap, decodeStream, encodeMap, encodeStream, type Primitive, type TypedPrimitive } from './primitives.ts';
export { placeOf, wasMoved } from './provenance.ts';
export { Reader } from './reader.ts';
export { isScheduled } from './scheduling.ts';
export { negotiateWireFormat, offerWireFormat, type WireFormat } from './wire-format.ts';
export { checkShortText, Writer } from './writer.ts';
