import type { Server } from 'node:net';
import { messageOf, SteadywireError } from '@steadywire/errors';
import { type ListenOptions, nodeTlsOptions } from '@steadywire/uri';
import { type BrokerConfig, readTls } from '../config/index.ts';

/** The server of an `ssl://` listener. Throws INVALID_CONFIG if the certificates will not do. */
export function createTlsServer(tls: BrokerConfig['tls'], options: ListenOptions): Server {
  const hasKeyStore = tls?.pfx ?? tls?.pfxFile;
  const hasKeyPair = (tls?.key ?? tls?.keyFile) && (tls?.cert ?? tls?.certFile);
  if (!hasKeyStore && !hasKeyPair) {
    throw new SteadywireError('INVALID_CONFIG', 'An ssl:// listener needs tls.key and tls.cert, or tls.pfx');
  }
  const identity = readTls(tls);
  if (options.needClientAuth && !identity.ca && !identity.pfx) {
    throw new SteadywireError('INVALID_CONFIG', 'needClientAuth needs tls.ca, to check client certificates against');
  }
  try {
    return process.getBuiltinModule('node:tls').createServer({
      ...identity,
      ...nodeTlsOptions(options['transport.enabledProtocols'], options['transport.enabledCipherSuites']),
      noDelay: true,
      requestCert: options.needClientAuth || options.wantClientAuth,
      rejectUnauthorized: options.needClientAuth,
    });
  } catch (cause) {
    throw new SteadywireError('INVALID_CONFIG', `Cannot use the TLS settings: ${messageOf(cause)}`, { cause });
  }
}
