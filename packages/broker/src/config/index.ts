export { type LoadedConfig, type LoadOptions, loadConfig } from './load.ts';
export type { XmlOptions } from './options.ts';
export type {
  BrokerConfig,
  BrokerOptions,
  DestinationPolicy,
  ListenerConfig,
  NetworkConnectorConfig,
  VirtualTopicConfig,
} from './schema.ts';
export { defaultPolicy, parseConfig } from './schema.ts';
export { readTls } from './tls.ts';
