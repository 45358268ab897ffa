/** Prefixes of the .NET and C++ clients, and what stands for them in a Java string. */
export const PREFIX_ALIASES: Readonly<Record<string, string>> = {
  'nms.': 'jms.',
  'cms.': 'jms.',
  'connection.': 'jms.',
  'transport.': '',
};

const ALIASES: Readonly<Record<string, readonly string[]>> = {
  connectionTimeout: ['soConnectTimeout', 'connectTimeout', 'connectAttemptTimeout'],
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
  soWriteTimeout: ['writeTimeout'],
  'socket.enabledProtocols': ['enabledProtocols'],
  'socket.enabledCipherSuites': ['enabledCipherSuites'],
  'transport.enabledProtocols': ['enabledProtocols'],
  'transport.enabledCipherSuites': ['enabledCipherSuites'],
  initialReconnectDelay: ['reconnectDelay'],
  backOffMultiplier: ['reconnectDelayExponent'],
  updateURIsSupported: ['updateURISupported'],
  'jms.userName': ['username'],
  'jms.password': ['password'],
  'jms.clientID': ['client-id'],
  'jms.trustStore': ['trustStorePath', 'brokerCertFilename'],
  'jms.trustStorePassword': ['trustStorePassword'],
  'jms.trustStoreType': ['trustStoreType'],
  'jms.keyStore': ['keyStorePath', 'clientCertFilename'],
  'jms.keyStorePassword': ['keyStorePassword', 'clientCertPassword'],
  'jms.keyStoreType': ['keyStoreType'],
  'jms.keyStoreAlias': ['keyStoreAlias'],
  'jms.useAsyncSend': ['jms.asyncSend'],
};

/** The other spellings of a canonical name. `peer://` and `broker:(...)` write broker options without the prefix. */
export function aliasesOf(name: string): readonly string[] {
  return ALIASES[name] ?? (name.startsWith('broker.') ? [name.slice('broker.'.length)] : []);
}
