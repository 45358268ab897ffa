export { type BackoffPolicy, longestDelay, retryWithBackoff } from './backoff.ts';
export { isBrokerFailing, toBrokerError } from './broker-errors.ts';
export { atMost, type Deferred, deferred } from './deferred.ts';
export type { Observer } from './discovery/agent.ts';
export { type DiscoverOptions, describeAgent, discover, type Found, isAgent } from './discovery/discover.ts';
export { type Announcement, announce } from './discovery/multicast.ts';
export { MissedMessagesError, type MissReason } from './fanout/missed.ts';
export { type Credentials, type CredentialsProvider, Identity } from './identity.ts';
export { DirectTransport, type Endpoint } from './link/direct-transport.ts';
export { Link, type LinkOptions } from './link/link.ts';
export { createPipe } from './link/pipe.ts';
export { socketEndpoint } from './link/socket.ts';
export type { TlsOptions } from './link/tls.ts';
export type { AgentPlugin, Plugin, Plugins, StreamPlugin, TransportPlugin } from './plugins.ts';
export { createStack, type OpenEmbedded, type StackContext } from './stack.ts';
export type {
  BrokerDescription,
  MemberStatus,
  Retry,
  Transport,
  TransportEvents,
  TransportStatus,
} from './transport.ts';
