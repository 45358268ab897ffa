export { type BackoffPolicy, longestDelay, retryWithBackoff } from './backoff.ts';
export { isBrokerFailing, toBrokerError } from './broker-errors.ts';
export { isCountedReturn } from './counted-returns.ts';
export { atMost, type Deferred, deferred } from './deferred.ts';
export { isArtemis } from './direct/artemis-login.ts';
export { BrokerConnection } from './direct/broker-connection.ts';
export type { Observer } from './discovery/agent.ts';
export { type DiscoverOptions, describeAgent, discover, type Found, isAgent } from './discovery/discover.ts';
export { type Announcement, announce } from './discovery/multicast.ts';
export { MissedMessagesError, type MissReason } from './fanout/missed.ts';
export { type Credentials, type CredentialsProvider, Identity } from './identity.ts';
export { Link, type LinkOptions } from './link/link.ts';
export { BlockedEventLoopError } from './link/loop-monitor.ts';
export { createPipe } from './link/pipe.ts';
export { prepareTls, tlsOptionsOf } from './link/prepare-tls.ts';
export { type Endpoint, socketEndpoint } from './link/socket.ts';
export type { KeyStore, TlsOptions, TrustStore } from './link/tls.ts';
export type { AgentPlugin, Plugin, Plugins, StreamPlugin, TransportPlugin } from './plugins.ts';
export { PendingSend } from './sending/pending-send.ts';
export { SendQueue } from './sending/send-queue.ts';
export { createStack, type OpenEmbedded, type StackContext, whyNoTransactions } from './stack.ts';
export type {
  BrokerDescription,
  BrokerTransaction,
  MemberStatus,
  OnResponse,
  Retry,
  Transport,
  TransportEvents,
  TransportStatus,
} from './transport.ts';
export { TransportFilter } from './transport-filter.ts';
export type { TransportState } from './transport-state.ts';
