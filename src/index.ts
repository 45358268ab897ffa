export {
  type Body, type BrowseOptions, type Client, type ClientEvents, type ClientState, type ClientStatus, type CloseOptions, type ConnectOptions,
  type ConsumeOptions, type Consumer, type Counters, connect, createClient, type EncodedBody, type Envelope, envelope, java, type Logger, type Message,
  type MessageHandler, type MessageOptions, type MessageStream, type ReceiveOptions, type RedeliveryOptions, type RequestOptions, type Schedule,
  type SelectorValue, SendAllError, type SendAllResult, type SendCounts, type SendOptions, type SendResult, type SubscriptionOptions, selector,
  type TemporaryDestination, type TransactedHandler, type Transaction, type Typed, type WaitOptions,
} from '@steadywire/client';
export { type ErrorCode, SendError, type SendOutcome, SteadywireError } from '@steadywire/errors';
export { type BodyType, type JavaObject, type JavaType, JavaValue, type Primitive, type TypedPrimitive } from '@steadywire/openwire';
export type { BrokerDescription, Credentials, CredentialsProvider, Retry, TlsOptions } from '@steadywire/transports';
