import { Client, Message, SendAllError } from '@steadywire/client';
import { SendError, SteadywireError } from '@steadywire/errors';
import { JavaValue } from '@steadywire/openwire';
import { MissedMessagesError } from '@steadywire/transports';
import { brand } from './brand.ts';

brand({ Client, JavaValue, Message, MissedMessagesError, SendAllError, SendError, SteadywireError });

export {
  type BatchHandler,
  type BatchOptions,
  type Body,
  type BrowseOptions,
  Client,
  type ClientEvents,
  type ClientState,
  type ClientStatus,
  type CloseOptions,
  type ConnectOptions,
  type ConsumeOptions,
  type Consumer,
  type ConsumerStatus,
  type Counters,
  EncodedBody,
  Envelope,
  envelope,
  java,
  type Logger,
  Message,
  type MessageHandler,
  type MessageOptions,
  type MessageStream,
  type Operation,
  type ProcessOperation,
  type RateLimit,
  type ReceiveOperation,
  type ReceiveOptions,
  type RedeliveryOptions,
  type RequestOptions,
  type RetryOptions,
  type RunOperation,
  type Schedule,
  type SelectorValue,
  SendAllError,
  type SendAllResult,
  type SendCounts,
  type SendOperation,
  type SendOptions,
  type SendResult,
  type SettleOperation,
  type SubscriptionOptions,
  selector,
  type TemporaryDestination,
  type TransactedBatchHandler,
  type TransactedHandler,
  type Transaction,
  type Typed,
  TypedDestination,
  type WaitOptions,
} from '@steadywire/client';
export { type ErrorCode, SendError, type SendOutcome, SteadywireError } from '@steadywire/errors';
export {
  type BodyType,
  type JavaObject,
  type JavaType,
  JavaValue,
  type Primitive,
  type TypedPrimitive,
} from '@steadywire/openwire';
export {
  type BrokerDescription,
  type Credentials,
  type CredentialsProvider,
  type KeyStore,
  type MemberStatus,
  MissedMessagesError,
  type MissReason,
  type Retry,
  type TlsOptions,
  type TrustStore,
} from '@steadywire/transports';
export { connect, createClient } from './connect.ts';
