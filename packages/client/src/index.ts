export { Client, type ClientStatus, connect, createClient, type TransactedHandler } from './client.ts';
export type { CloseOptions } from './closing.ts';
export type { ConnectOptions } from './connect-options.ts';
export type { ClientState, Counters } from './connection.ts';
export type {
  BrowseOptions,
  ConsumeOptions,
  ReceiveOptions,
  SubscriptionOptions,
} from './consuming/consume-options.ts';
export type { Consumer, MessageHandler } from './consuming/consumer.ts';
export { Message, type Typed } from './consuming/message.ts';
export type { MessageStream } from './consuming/message-stream.ts';
export type { RedeliveryOptions } from './consuming/redelivery.ts';
export { parseDestination } from './destination.ts';
export type { ClientEvents, Logger } from './events.ts';
export {
  type Channel,
  channels,
  type Operation,
  type ProcessOperation,
  type ReceiveOperation,
  type RunOperation,
  type SendOperation,
} from './operations.ts';
export { type Body, EncodedBody, Envelope, java } from './producing/body.ts';
export { envelope } from './producing/envelope.ts';
export { SendAllError, type SendAllResult, type SendCounts } from './producing/send-all.ts';
export type { MessageOptions, Schedule, SendOptions, SendResult } from './producing/send-options.ts';
export type { RequestOptions } from './requester.ts';
export { type SelectorValue, selector } from './selector.ts';
export type { TemporaryDestination } from './temporary.ts';
export type { Transaction } from './transaction.ts';
export type { WaitOptions } from './wait.ts';
