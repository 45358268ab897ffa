export type { Broker } from './broker.ts';
export { type BrokerConfig, type BrokerOptions, loadConfig } from './config/index.ts';
export { openEmbedded } from './embedded/index.ts';
export { type StartOptions, startBroker } from './start.ts';
export type { BrokerStats, DestinationStats } from './stats.ts';
