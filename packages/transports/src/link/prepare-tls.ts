// Reads and checks TLS settings once. Left to the handshake, their faults would pass for a broker's and be retried.
import { messageOf, printable, SteadywireError } from '@steadywire/errors';
import { clientOptions, nodesOf, nodeTlsOptions, type UriNode } from '@steadywire/uri';
import { describeSocketError, type SocketError } from './diagnose.ts';
import { type KeyStore, type NodeTlsSettings, type TlsOptions, withoutUndefined } from './tls.ts';

const PEM_CERTIFICATE = /-----BEGIN [A-Z\d ]*CERTIFICATE-----[\s\S]*?-----END [A-Z\d ]*CERTIFICATE-----/g;
const TRUST_STORE_FIELDS = ['path', 'data', 'password'];
const KEY_STORE_FIELDS = [...TRUST_STORE_FIELDS, 'keyPassword', 'alias'];

/** The `tls` option, with the stores that the connection string names as its defaults. */
export function tlsOptionsOf(tree: UriNode, given: TlsOptions | undefined): TlsOptions | undefined {
  const written = clientOptions(tree);
  const stores: TlsOptions = {};
  if (written['jms.trustStore']) {
    stores.trustStore = { path: written['jms.trustStore'], password: written['jms.trustStorePassword'] };
  }
  if (written['jms.keyStore'] && !(given?.key ?? given?.pfx)) {
    stores.keyStore = {
      path: written['jms.keyStore'],
      password: written['jms.keyStorePassword'],
      keyPassword: written['jms.keyStoreKeyPassword'],
      alias: written['jms.keyStoreAlias'],
    };
  }
  return (stores.trustStore ?? stores.keyStore) ? { ...stores, ...withoutUndefined(given ?? {}) } : given;
}

/** Gives the settings as Node takes them, or rejects with `INVALID_ARGUMENT` and the cause. */
export async function prepareTls(tree: UriNode, options: TlsOptions | undefined): Promise<NodeTlsSettings | undefined> {
  await checkCipherSuites(tree);
  if (!options) return undefined;
  const { trustStore, keyStore, ...settings } = withoutUndefined(options);
  await checking('The tls option', () => checkNames(settings, keyStore));
  await checking('tls.ca', () => checkAuthorities(settings.ca));
  if (trustStore) {
    const trusted = await checking('The trust store', async () => {
      const data = bytesOf(trustStore, TRUST_STORE_FIELDS);
      if (data.includes('-----BEGIN')) return checkAuthorities(data);
      return (await import('./java-stores.ts')).readTrustStore(data, trustStore.password);
    });
    settings.ca = [settings.ca || [], trusted].flat();
  }
  if (keyStore) Object.assign(settings, await checking('The key store', () => readKeyStore(keyStore)));
  // Java trusts each certificate that it is given. OpenSSL would insist on a chain to a self-signed one.
  if (settings.ca) settings.allowPartialTrustChain ??= true;
  return checking('The TLS settings', () => withUsableKey(settings));
}

async function checking<T>(subject: string, check: () => T | Promise<T>): Promise<T> {
  try {
    return await check();
  } catch (cause) {
    throw new SteadywireError('INVALID_ARGUMENT', printable(`${subject} cannot be used: ${messageOf(cause)}`), {
      cause,
    });
  }
}

function createContext(settings: NodeTlsSettings): void {
  process.getBuiltinModule('node:tls').createSecureContext(settings);
}

async function checkCipherSuites(tree: UriNode): Promise<void> {
  for (const [name, suites] of nodesOf(tree).flatMap(({ options }) => Object.entries(options))) {
    if (!name.endsWith('socket.enabledCipherSuites') || !Array.isArray(suites)) continue;
    await checking(name, () => {
      try {
        createContext(nodeTlsOptions(undefined, suites));
      } catch (cause) {
        throw new Error(`Node has none of ${suites.join(', ')}`, { cause });
      }
    });
  }
}

/** Node passes over an option that it does not know, and a certificate without its key. */
function checkNames(settings: NodeTlsSettings, keyStore: KeyStore | undefined): void {
  const stray = Object.keys(settings).find((name) => /store|^password$/i.test(name));
  if (stray) throw new Error(`it has no "${stray}"; write trustStore or keyStore, each as { path, password }`);
  const { cert, key, pfx, privateKeyEngine } = settings;
  if (keyStore && (cert || key || pfx)) throw new Error('keyStore takes the place of cert, key and pfx');
  if (!pfx && !privateKeyEngine && !cert !== !key) throw new Error('cert and key go together, and one is missing');
  for (const [name, value] of Object.entries({ cert, key })) {
    if (typeof value === 'string' && value !== '' && !value.includes('-----BEGIN'))
      throw new Error(`${name} takes PEM text, and not a path`);
  }
  if (typeof pfx === 'string' && pfx !== '') throw new Error('pfx takes bytes; for a path, write keyStore: { path }');
}

/** Node passes over what it cannot read as a certificate, and then blames the broker's. */
function checkAuthorities(ca: NodeTlsSettings['ca']): string[] {
  return [ca || []].flat().flatMap((item) => {
    const blocks = Buffer.from(item).toString('latin1').match(PEM_CERTIFICATE);
    if (!blocks) throw new Error('it holds no certificate in PEM; tls.trustStore takes a path, JKS, PKCS#12 or DER');
    const { X509Certificate } = process.getBuiltinModule('node:crypto');
    try {
      return blocks.map((block) => String(new X509Certificate(block)));
    } catch (cause) {
      throw new Error('a certificate in it is damaged; has it lost its line breaks?', { cause });
    }
  });
}

function bytesOf(store: KeyStore, fields: readonly string[]): Buffer {
  const isKnown = ([name, value]: [string, unknown]): boolean =>
    fields.includes(name) && (name === 'data' ? ArrayBuffer.isView(value) : typeof value === 'string');
  const isObject = typeof store === 'object' && !ArrayBuffer.isView(store);
  const { path, data } = store;
  if (!isObject || !Object.entries(withoutUndefined(store)).every(isKnown) || !path === !data) {
    throw new Error(`give it as { ${fields.join(', ')} }, with either a path or the bytes as data`);
  }
  if (!path) return Buffer.from(data as Uint8Array);
  try {
    return process.getBuiltinModule('node:fs').readFileSync(/^file:\//.test(path) ? new URL(path) : path);
  } catch (error) {
    // Without the path: a password given here by mistake must not be echoed.
    throw new Error(`its file cannot be read (${(error as NodeJS.ErrnoException).code})`);
  }
}

async function readKeyStore(store: KeyStore): Promise<{ key: string; cert: string }> {
  const data = bytesOf(store, KEY_STORE_FIELDS);
  return (await import('./java-stores.ts')).readKeyStore(data, store);
}

async function withUsableKey(settings: NodeTlsSettings): Promise<NodeTlsSettings> {
  try {
    createContext(settings);
    return settings;
  } catch (cause) {
    const { pfx, ...others } = settings;
    // OpenSSL 3 has dropped the ciphers with which Java 8 writes PKCS#12.
    if (ArrayBuffer.isView(pfx)) {
      return withUsableKey({ ...others, ...(await readKeyStore({ data: pfx, password: settings.passphrase })) });
    }
    const reason = describeSocketError(cause as SocketError);
    const isLocked = /bad decrypt|bad password|interrupted or cancelled|mac verify/i.test(reason);
    throw new Error(isLocked ? "the key's passphrase is wrong or missing" : reason, { cause });
  }
}
