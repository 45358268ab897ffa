export type { Command } from '@steadywire/openwire';
export type {
  AgentPlugin,
  Observer,
  Plugin,
  Plugins,
  StreamPlugin,
  Transport,
  TransportEvents,
  TransportPlugin,
  TransportStatus,
} from '@steadywire/transports';
export type { CustomUri } from '@steadywire/uri';
