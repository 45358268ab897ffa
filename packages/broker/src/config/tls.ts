import { readFileSync } from 'node:fs';
import type { SecureContextOptions } from 'node:tls';
import { messageOf, SteadywireError } from '@steadywire/errors';
import type { BrokerConfig } from './schema.ts';

/** The configured key and certificates as Node's TLS options, with their files read. */
export function readTls(tls: BrokerConfig['tls'] = {}): SecureContextOptions {
  const read = (file: string | undefined): Buffer | undefined => (file === undefined ? undefined : readFileSync(file));
  try {
    return {
      key: tls.key ?? read(tls.keyFile),
      cert: tls.cert ?? read(tls.certFile),
      pfx: tls.pfx ?? read(tls.pfxFile),
      ca: tls.ca ?? read(tls.caFile),
      passphrase: tls.passphrase,
    };
  } catch (cause) {
    throw new SteadywireError('INVALID_CONFIG', `Cannot read a TLS file: ${messageOf(cause)}`, { cause });
  }
}
