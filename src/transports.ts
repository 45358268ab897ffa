export type { Command, LocalTransactionId, Message as WireMessage } from '@steadywire/openwire';
export { formatDestination, formatId } from '@steadywire/openwire';
export type {
  AgentPlugin,
  BrokerDescription,
  BrokerTransaction,
  MemberStatus,
  Observer,
  OnResponse,
  Plugin,
  Plugins,
  Retry,
  SendQueue,
  StreamPlugin,
  Transport,
  TransportEvents,
  TransportPlugin,
  TransportState,
  TransportStatus,
} from '@steadywire/transports';
export { TransportFilter } from '@steadywire/transports';
export type { CustomUri } from '@steadywire/uri';
