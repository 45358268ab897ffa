import { isIP } from 'node:net';
import type { ConnectionOptions } from 'node:tls';
import { nodeTlsOptions, type SocketOptions } from '@steadywire/uri';

/** Node's own TLS options: `ca`, `cert`, `key`, `pfx`, `passphrase` and the rest. */
export type TlsOptions = Omit<ConnectionOptions, 'host' | 'port' | 'path' | 'socket'>;

export function tlsOptionsFor(host: string, options: SocketOptions, given: TlsOptions | undefined): TlsOptions {
  return {
    // Set here so that NODE_TLS_REJECT_UNAUTHORIZED, meant for some other library, cannot switch it off.
    rejectUnauthorized: true,
    ...(isIP(host) === 0 && { servername: host }),
    ...(!options.verifyHostName && { checkServerIdentity: () => undefined }),
    ...nodeTlsOptions(options['socket.enabledProtocols'], options['socket.enabledCipherSuites']),
    ...Object.fromEntries(Object.entries(given ?? {}).filter(([, value]) => value !== undefined)),
  };
}
