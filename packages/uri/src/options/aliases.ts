/** Prefixes of the .NET and C++ clients, and what stands for them in a Java string. */
export const PREFIX_ALIASES: Readonly<Record<string, string>> = {
  'nms.': 'jms.',
  'cms.': 'jms.',
  'connection.': 'jms.',
  'transport.': '',
};

/** Other spellings of each canonical name. A spelling holds at the levels that have the name. */
export const ALIASES: Readonly<Record<string, readonly string[]>> = {
  connectionTimeout: ['soConnectTimeout', 'connectTimeout'],
  soTimeout: ['socket.soTimeout'],
  keepAlive: ['socket.keepAlive', 'soKeepAlive'],
  tcpNoDelay: ['socket.tcpNoDelay'],
  trace: ['commandTracingEnabled', 'tcpTracingEnabled', 'useLogging'],
  verifyHostName: ['socket.verifyHostName'],
  soLinger: ['socket.soLinger'],
  socketBufferSize: [
    'socket.sendBufferSize',
    'socket.receiveBufferSize',
    'soSendBufferSize',
    'soReceiveBufferSize',
    'sendBufferSize',
    'receiveBufferSize',
  ],
  'wireFormat.maxInactivityDurationInitalDelay': ['wireFormat.maxInactivityDurationInitialDelay'],
  'transport.enabledProtocols': ['enabledProtocols'],
  'transport.enabledCipherSuites': ['enabledCipherSuites'],
  initialReconnectDelay: ['reconnectDelay'],
  backOffMultiplier: ['reconnectDelayExponent'],
  updateURIsSupported: ['updateURISupported'],
  'broker.persistent': ['persistent'],
  'broker.dataDirectory': ['dataDirectory'],
  'broker.deleteAllMessagesOnStartup': ['deleteAllMessagesOnStartup'],
  'broker.useJmx': ['useJmx'],
  'broker.brokerName': ['brokerName'],
  'jms.userName': ['username'],
  'jms.password': ['password'],
  'jms.clientID': ['client-id'],
  'jms.useAsyncSend': ['jms.asyncSend'],
};
