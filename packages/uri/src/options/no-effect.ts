import { anyText, flag, integer, type Level, matching, type OptionValue, type ValueType } from './declare.ts';

/** Options that are accepted and change nothing, with the reason. Their values are checked all the same. */
export interface NoEffect {
  readonly levels: readonly Level[];
  readonly reason: string;
  readonly options: Readonly<Record<string, ValueType<OptionValue>>>;
}

const count = integer(-1);

function all(type: ValueType<OptionValue>, names: string): Record<string, ValueType<OptionValue>> {
  return Object.fromEntries(names.split(' ').map((name: string) => [name, type]));
}

/** The one table of options without effect. Anything that is neither here nor at work is refused. */
export const NO_EFFECT: readonly NoEffect[] = [
  {
    levels: ['socket', 'listener'],
    reason: 'It tunes threads or JMX in a JVM.',
    options: {
      ...all(flag, 'daemon closeAsync threadName dynamicManagement startLogging useQueueForAccept'),
      ...all(count, 'jmxPort stackSize sleep'),
      logWriterName: anyText,
    },
  },
  {
    levels: ['socket', 'listener'],
    reason: 'Node and the operating system manage socket buffers and closing.',
    options: all(count, 'socketBufferSize ioBufferSize inputBufferSize outputBufferSize soLinger'),
  },
  {
    levels: ['socket', 'listener'],
    reason: 'Both sides settle on plain OpenWire frames, which carry the same messages.',
    options: {
      wireFormat: matching('openwire, the only protocol spoken here', /^(openwire|default)$/i),
      ...all(flag, 'wireFormat.tightEncodingEnabled wireFormat.cacheEnabled wireFormat.sizePrefixDisabled'),
      ...all(flag, 'wireFormat.stackTraceEnabled wireFormat.includePlatformDetails'),
      'wireFormat.cacheSize': count,
      ...all(count, 'wireFormat.version minmumWireFormatVersion'),
    },
  },
  {
    levels: ['socket', 'listener'],
    reason: 'Any bytes from the other side show that it is alive.',
    options: { keepAliveResponseRequired: flag },
  },
  {
    levels: ['socket', 'listener'],
    reason: 'A host name is used as it is written.',
    options: { useLocalHost: flag },
  },
  {
    levels: ['socket'],
    reason: 'The client describes itself.',
    options: all(
      anyText,
      'wireFormat.host wireFormat.providerName wireFormat.providerVersion wireFormat.platformDetails',
    ),
  },
  {
    levels: ['socket'],
    reason: 'The agreed `wireFormat.maxInactivityDuration` decides.',
    options: {
      ...all(count, 'readCheckTime writeCheckTime initialDelayTime'),
      ...all(flag, 'ignoreRemoteWireFormat ignoreAllWireFormatInfo'),
    },
  },
  {
    levels: ['socket'],
    reason: 'Node does not offer this socket setting.',
    options: {
      diffServ: anyText,
      ...all(count, 'typeOfService socket.trafficClass'),
      ...all(flag, 'socket.reuseAddress socket.OOBInline'),
    },
  },
  {
    levels: ['socket'],
    reason: 'It concerns the side that accepts a TLS connection.',
    options: {
      ...all(flag, 'needClientAuth wantClientAuth socket.needClientAuth socket.wantClientAuth'),
      ...all(matching('true alone', /^true$/i), 'socket.useClientMode socket.enableSessionCreation'),
    },
  },
  {
    levels: ['socket'],
    reason: "The broker's certificate is always checked.",
    options: {
      acceptInvalidBrokerCert: matching('false alone; to trust a certificate, give it as jms.trustStore', /^false$/i),
    },
  },
  {
    levels: ['listener'],
    reason: 'A listener always sends at once, and watches its connections as `wireFormat.maxInactivityDuration` says.',
    options: all(flag, 'keepAlive tcpNoDelay useKeepAlive wireFormat.tcpNoDelayEnabled'),
  },
  {
    levels: ['failover'],
    reason: 'Unconfirmed sends and their producers are always tracked.',
    options: { ...all(flag, 'trackMessages trackTransactionProducers'), maxPullCacheSize: count },
  },
  {
    levels: ['failover'],
    reason: 'Connecting never blocks a thread.',
    options: { asyncConnect: flag, asyncTimeout: count },
  },
  {
    levels: ['failover'],
    reason: "It paces a broker's bridges, and a Java client ignores it too.",
    options: { minConnectTime: count },
  },
  {
    levels: ['fanout'],
    reason: 'A fanout connects to all of its brokers.',
    options: { randomize: flag },
  },
  {
    levels: ['multicast'],
    reason: 'The enclosing `discovery:` or `fanout:` paces reconnection, as in a Java client.',
    options: {
      ...all(count, 'initialReconnectDelay maxReconnectDelay maxReconnectAttempts backOffMultiplier'),
      useExponentialBackOff: flag,
    },
  },
  {
    levels: ['vm'],
    reason: 'The in-process connection always passes encoded frames, asynchronously and with back-pressure.',
    options: { ...all(flag, 'marshal async'), asyncQueueDepth: count },
  },
  {
    levels: ['vm', 'peer'],
    reason: 'It tunes threads, statistics or JMX in a JVM.',
    options: all(flag, 'broker.useJmx broker.useShutdownHook broker.enableStatistics broker.dedicatedTaskRunner'),
  },
  {
    levels: ['vm', 'peer'],
    reason: 'The embedded broker always has its scheduler and its advisories.',
    options: all(flag, 'broker.schedulerSupport broker.advisorySupport'),
  },
  {
    levels: ['vm', 'peer'],
    reason: 'The address names the broker.',
    options: { 'broker.brokerName': anyText },
  },
  {
    levels: ['client'],
    reason: 'Sends are always pipelined and always confirmed; `maxCacheSize` bounds them.',
    options: { ...all(flag, 'jms.useAsyncSend jms.alwaysSyncSend'), 'jms.producerWindowSize': count },
  },
  {
    levels: ['client'],
    reason: 'Acknowledgements are always batched, and sent without waiting.',
    options: {
      ...all(flag, 'jms.optimizeAcknowledge jms.sendAcksAsync jms.transactedIndividualAck'),
      ...all(count, 'jms.optimizeAcknowledgeTimeOut jms.optimizedAckScheduledAckInterval'),
      'jms.prefetchPolicy.optimizeDurableTopicPrefetch': count,
    },
  },
  {
    levels: ['client'],
    reason: 'It tunes threads, copies or statistics in another runtime.',
    options: {
      ...all(flag, 'jms.copyMessageOnSend jms.alwaysSessionAsync jms.optimizedMessageDispatch jms.asyncClose'),
      ...all(flag, 'jms.useDedicatedTaskRunner jms.useVirtualThreadTaskRunner jms.statsEnabled'),
      ...all(count, 'jms.maxThreadPoolSize jms.warnAboutUnstartedConnectionTimeout'),
    },
  },
  {
    levels: ['client'],
    reason: 'No Java object is ever instantiated.',
    options: {
      ...all(flag, 'jms.trustAllPackages jms.objectMessageSerializationDefered'),
      'jms.trustedPackages': anyText,
    },
  },
  {
    levels: ['client'],
    reason: 'It makes Java refuse some values of properties. All that ActiveMQ carries can be sent.',
    options: all(flag, 'jms.nestedMapAndListEnabled jms.strictCompliance'),
  },
  {
    levels: ['client'],
    reason: 'It applies to XA transactions or BlobMessages, which this client never makes.',
    options: {
      'jms.rmIdFromConnectionId': flag,
      ...all(count, 'jms.xaAckMode jms.blobTransferPolicy.bufferSize'),
      ...all(anyText, 'jms.blobTransferPolicy.uploadUrl jms.blobTransferPolicy.brokerUploadUrl'),
      'jms.blobTransferPolicy.defaultUploadUrl': anyText,
    },
  },
  {
    levels: ['client'],
    reason: "A store's content tells its type.",
    options: all(anyText, 'jms.trustStoreType jms.keyStoreType'),
  },
  {
    levels: ['client'],
    reason: '`connectionTimeout` limits the login.',
    options: { 'jms.connectResponseTimeout': count },
  },
  {
    levels: ['client'],
    reason: 'The connection id is random, and `jms.clientIDPrefix` names a client.',
    options: { 'jms.connectionIDPrefix': anyText },
  },
  {
    levels: ['client'],
    reason: 'A message is never dead-lettered merely for having been dispatched before.',
    options: { 'jms.redeliveryPolicy.preDispatchCheck': flag },
  },
  {
    levels: ['client'],
    reason: "As in Java, the string's redelivery policy holds for every destination.",
    options: {
      ...all(anyText, 'jms.redeliveryPolicy.queue jms.redeliveryPolicy.topic jms.redeliveryPolicy.destination'),
      ...all(flag, 'jms.redeliveryPolicy.tempQueue jms.redeliveryPolicy.tempTopic'),
    },
  },
  {
    levels: ['client'],
    reason: 'The client subscribes to no advisories of its own accord.',
    options: { 'jms.watchTopicAdvisories': flag },
  },
  {
    levels: ['client'],
    reason: 'A transaction that loses its connection is reported, never resumed.',
    options: { 'jms.consumerFailoverRedeliveryWaitPeriod': count },
  },
  {
    levels: ['client'],
    reason: 'The client sizes its own record of handled messages.',
    options: all(count, 'jms.auditDepth jms.auditMaximumProducerNumber'),
  },
];
