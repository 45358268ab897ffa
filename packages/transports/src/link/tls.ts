import { isIP } from 'node:net';
import type { ConnectionOptions } from 'node:tls';
import { nodeTlsOptions, type SocketOptions } from '@steadywire/uri';

/** What Node's `tls.connect` takes, apart from the address. */
export type NodeTlsSettings = Omit<ConnectionOptions, 'host' | 'port' | 'path' | 'socket'>;

/** Certificates to trust, as JKS, PKCS#12, PEM or DER. Give either `path` or `data`. */
export interface TrustStore {
  /** The file, as a path or a `file:` URL. */
  readonly path?: string | undefined;
  /** The file's bytes. */
  readonly data?: Uint8Array | undefined;
  /** The store's password. */
  readonly password?: string | undefined;
}

/** A client certificate and its key, as JKS or PKCS#12. */
export interface KeyStore extends TrustStore {
  /** The key's password in a JKS file. Default `password`. */
  readonly keyPassword?: string | undefined;
  /** The key to use, where the store has several. */
  readonly alias?: string | undefined;
}

/** Java's stores, and Node's own TLS options: `ca`, `cert`, `key`, `pfx`, `passphrase` and the rest. */
export interface TlsOptions extends NodeTlsSettings {
  /** The certificates to trust, besides any in `ca`. Default `jms.trustStore`. */
  trustStore?: TrustStore | undefined;
  /** The client's certificate, in place of `cert` and `key`. Default `jms.keyStore`. */
  keyStore?: KeyStore | undefined;
}

/** A Java broker ends the handshake over any other name in SNI, such as a Docker service's with an underscore. */
const SNI_LABEL = /^(?!-)[a-z\d\P{ASCII}-]{1,63}(?<!-)$/iu;

function sniName(host: string): string | undefined {
  const name = host.replace(/\.$/, '');
  return isIP(name) === 0 && name.split('.').every((label) => SNI_LABEL.test(label)) ? name : undefined;
}

export function withoutUndefined<Options extends object>(options: Options): Options {
  return Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined)) as Options;
}

/** The options of one handshake. Node checks the certificate against `host` where there is no `servername`. */
export function tlsOptionsFor(host: string, options: SocketOptions, given: NodeTlsSettings = {}): ConnectionOptions {
  return {
    // Set here so that NODE_TLS_REJECT_UNAUTHORIZED, meant for some other library, cannot switch it off.
    rejectUnauthorized: true,
    ...(!options.verifyHostName && { checkServerIdentity: () => undefined }),
    ...nodeTlsOptions(options['socket.enabledProtocols'], options['socket.enabledCipherSuites']),
    ...withoutUndefined(given),
    host: given.servername || host,
    servername: sniName(given.servername ?? host),
  };
}
