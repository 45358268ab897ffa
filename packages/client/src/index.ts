export type { BrowseOptions, BrowseStream } from './browse.ts';
export { Client, type ClientStatus, connect, createClient } from './client.ts';
export type { CloseOptions } from './closing.ts';
export type { ConnectOptions } from './connect-options.ts';
export type { ClientState, Counters } from './connection.ts';
export type {
  BatchOptions,
  ConsumeOptions,
  ReceiveOptions,
  SubscriptionOptions,
} from './consuming/consume-options.ts';
export type {
  BatchHandler,
  Consumer,
  MessageHandler,
  TransactedBatchHandler,
  TransactedHandler,
} from './consuming/consumer.ts';
export type { ConsumerStatus } from './consuming/consumer-status.ts';
export { Message, type Typed } from './consuming/message.ts';
export type { MessageStream } from './consuming/message-stream.ts';
export type { RateLimit } from './consuming/rate-limiter.ts';
export type { RedeliveryOptions } from './consuming/redelivery.ts';
export type { RetryOptions } from './consuming/retry.ts';
export { parseDestination } from './destination.ts';
export type { ClientEvents, Logger } from './events.ts';
export { advisoryOf, arrivalTimeOf } from './inspection.ts';
export {
  type Channel,
  channels,
  type Operation,
  type ProcessOperation,
  type ReceiveOperation,
  type RunOperation,
  type SendOperation,
  type SettleOperation,
} from './operations.ts';
export { type Body, EncodedBody, Envelope, java } from './producing/body.ts';
export { envelope } from './producing/envelope.ts';
export { SendAllError, type SendAllResult, type SendCounts } from './producing/send-all.ts';
export type { MessageOptions, Schedule, SendOptions, SendResult } from './producing/send-options.ts';
export type { RequestOptions } from './requester.ts';
export { type SelectorValue, selector } from './selector.ts';
export { stats } from './stats/lazy.ts';
export type { DestinationStats, JolokiaOptions, StatsOptions, SubscriptionStats } from './stats/types.ts';
export type { TemporaryDestination } from './temporary.ts';
export type { Transaction } from './transaction.ts';
export { TypedDestination } from './typed-destination.ts';
export type { WaitOptions } from './wait.ts';
