import { readFileSync } from 'node:fs';
import type { SecureContextOptions } from 'node:tls';
import { messageOf } from '@steadywire/errors';
import { invalidConfig } from './errors.ts';
import type { BrokerConfig } from './schema.ts';

const JAVA_KEY_STORE = /^(feedfeed|cececece)/;

function read(file: string | undefined): Buffer | undefined {
  try {
    return file === undefined ? undefined : readFileSync(file);
  } catch (cause) {
    throw invalidConfig('the TLS settings', messageOf(cause), cause);
  }
}

/** The configured key and certificates as Node's TLS options, with their files read. */
export function readTls(tls: BrokerConfig['tls'] = {}): SecureContextOptions {
  const pfx = tls.pfx ?? read(tls.pfxFile);
  if (pfx && JAVA_KEY_STORE.test(pfx.toString('hex', 0, 4))) {
    const remedy = 'keytool -importkeystore -srckeystore OLD -destkeystore NEW -deststoretype PKCS12';
    throw invalidConfig(tls.pfxFile ?? 'tls.pfx', `only Java reads this kind of key store. Convert it with ${remedy}`);
  }
  const ca = tls.ca ?? read(tls.caFile);
  // Node would take anything else for a list of no certificates.
  if (ca && !/-----BEGIN [A-Z\d ]*CERTIFICATE-----/.test(ca.toString())) {
    const remedy = 'keytool -list -rfc -keystore STORE > ca.pem';
    throw invalidConfig(tls.caFile ?? 'tls.ca', `expected PEM certificates. Export a trust store with ${remedy}`);
  }
  return {
    key: tls.key ?? read(tls.keyFile),
    cert: tls.cert ?? read(tls.certFile),
    pfx,
    ca,
    passphrase: tls.passphrase,
  };
}
