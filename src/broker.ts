export {
  type Broker,
  type BrokerConfig,
  type BrokerOptions,
  type BrokerStats,
  type DestinationStats,
  loadConfig,
  type StartOptions,
  startBroker,
} from '@steadywire/broker';
