export type { SocketScheme } from './address.ts';
export {
  clientOptions,
  dnsOptions,
  failoverOptions,
  fanoutOptions,
  type IgnoredOption,
  ignoredOptions,
  isSecure,
  listenOptions,
  multicastOptions,
  peerOptions,
  socketOptions,
  vmOptions,
  withNestedOptions,
} from './effective.ts';
export { displayUri, endpoints, formatUri, nameOf } from './format.ts';
export type { ClientOptions } from './options/client.ts';
export type { FailoverOptions, FanoutOptions } from './options/composite.ts';
export type { OptionValue } from './options/declare.ts';
export type { DnsOptions, MulticastOptions } from './options/discovery.ts';
export type { PeerOptions, VmOptions } from './options/embedded.ts';
export type { ListenOptions, SocketOptions } from './options/socket.ts';
export { type ParseOptions, parseLearnedAddress, parseListenUri, parseMulticastUri, parseUri } from './parse.ts';
export { maskOptions, maskSecrets } from './secrets.ts';
export { MAX_URI_DEPTH, MAX_URI_LENGTH } from './syntax.ts';
export { type NodeTlsOptions, nodeTlsOptions } from './tls.ts';
export type {
  CustomUri,
  DnsUri,
  FailoverUri,
  FanoutUri,
  ListenUri,
  MulticastUri,
  PeerUri,
  SocketUri,
  UriNode,
  VmUri,
} from './tree.ts';
export { nodesOf } from './tree.ts';
