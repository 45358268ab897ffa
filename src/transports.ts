export type { Command } from '@steadywire/openwire';
export type {
  AgentPlugin,
  BrokerTransaction,
  Observer,
  OnResponse,
  Plugin,
  Plugins,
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
