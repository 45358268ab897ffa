import type { SecureContextOptions } from 'node:tls';

/** The TLS versions, oldest first. Java and Node spell them alike. */
export const TLS_VERSIONS = ['TLSv1', 'TLSv1.1', 'TLSv1.2', 'TLSv1.3'] as const;

/** The part of Node's TLS options that a connection string can set. */
export type NodeTlsOptions = Pick<SecureContextOptions, 'minVersion' | 'maxVersion' | 'ciphers'>;

const TLS13_SUITE = /^TLS_(AES|CHACHA20)_/;

/** Java names a suite as IANA does; before TLS 1.3, Node knows it only by OpenSSL's name. */
function openSslName(suite: string): string {
  if (TLS13_SUITE.test(suite)) return suite;
  return suite
    .replace(/^(TLS|SSL)_(RSA_WITH_)?/, '')
    .replace(/_WITH|_CBC|(?<=POLY1305)_SHA256/g, '')
    .replace('AES_', 'AES')
    .replaceAll('_', '-');
}

/** Turns the values of `enabledProtocols` and `enabledCipherSuites` into options for `node:tls`. */
export function nodeTlsOptions(protocols?: readonly string[], cipherSuites?: readonly string[]): NodeTlsOptions {
  const versions = TLS_VERSIONS.filter((version: string) => protocols?.includes(version));
  const options: NodeTlsOptions = protocols ? { minVersion: versions[0], maxVersion: versions.at(-1) } : {};
  if (!cipherSuites) return options;
  // Given no suite for TLS 1.3, Node would fall back on its own, which the list does not allow.
  const hasTls13Suite = cipherSuites.some((suite: string) => TLS13_SUITE.test(suite));
  if (!hasTls13Suite && (options.maxVersion ?? 'TLSv1.3') === 'TLSv1.3') options.maxVersion = 'TLSv1.2';
  return { ...options, ciphers: cipherSuites.map(openSslName).join(':') };
}
