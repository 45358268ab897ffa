export {
  type Broker,
  type BrokerConfig,
  type BrokerOptions,
  type BrokerStats,
  type DestinationStats,
  type StartOptions,
  startBroker,
} from '@steadywire/broker';
