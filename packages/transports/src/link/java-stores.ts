// Reads Java's key stores. Its libraries are large, so it is imported only when there is a store to read.
import { createPrivateKey, X509Certificate } from 'node:crypto';
import { decrypt, parseJks } from 'jks-js';
// biome-ignore lint/correctness/noUnresolvedImports: a CommonJS module's exports are its default
import forge from 'node-forge';
import type { KeyStore } from './tls.ts';

const [JKS_MAGIC, JCEKS_MAGIC] = ['feedfeed', 'cececece'];

interface KeyEntry {
  readonly alias: string | undefined;
  /** The key in PEM, with its own certificate first in the chain. */
  unlock(password: string): { key: string; chain: X509Certificate[] };
}

interface Contents {
  /** As in Java, the certificate of a key counts as trusted, and the rest of its chain does not. */
  readonly trusted: X509Certificate[];
  readonly keys: KeyEntry[];
}

/** The certificates of a trust store, in PEM. */
export function readTrustStore(data: Buffer, password = ''): string[] {
  const lone = asCertificate(data);
  const trusted = lone ? [lone] : open(data, password).trusted;
  if (trusted.length === 0) throw new Error('it holds no certificate');
  return trusted.map(String);
}

/** The key of a key store and its chain, in PEM. */
export function readKeyStore(data: Buffer, store: KeyStore): { key: string; cert: string } {
  const { password = '', keyPassword = password, alias } = store;
  const { keys } = open(data, password);
  if (keys.length === 0) throw new Error('it holds no private key; is it the trust store?');
  // Java's aliases ignore letter case.
  const [entry, other] = keys.filter((key) => alias === undefined || key.alias?.toLowerCase() === alias.toLowerCase());
  if (!entry || other) throw new Error(`choose its key by alias, out of ${keys.map((key) => key.alias).join(', ')}`);
  const { key, chain } = entry.unlock(keyPassword);
  return { key, cert: chain.join('') };
}

function asCertificate(data: Buffer): X509Certificate | undefined {
  try {
    return new X509Certificate(data);
  } catch {
    return undefined;
  }
}

function open(data: Buffer, password: string): Contents {
  const magic = data.toString('hex', 0, 4);
  if (magic === JCEKS_MAGIC) throw new Error('it is JCEKS; keytool -importkeystore turns that into PKCS#12');
  if (magic !== JKS_MAGIC && !magic.startsWith('30')) throw new Error('it is neither JKS nor PKCS#12');
  try {
    return magic === JKS_MAGIC ? openJks(data, password) : openPkcs12(data, password);
  } catch (cause) {
    const isLocked = /password|decrypt/i.test(String(cause));
    const locked = password === '' ? 'it needs a password' : 'the password is wrong, or the file is damaged';
    throw new Error(isLocked ? locked : `it cannot be read as JKS or PKCS#12 (${(cause as Error).message})`, { cause });
  }
}

function openJks(data: Buffer, password: string): Contents {
  const contents: Contents = { trusted: [], keys: [] };
  for (const entry of parseJks(data, password)) {
    const chain = ('cert' in entry ? [entry.cert] : entry.chain).map(({ value }) => new X509Certificate(value));
    contents.trusted.push(...chain.slice(0, 1));
    if ('cert' in entry) continue;
    const unlock: KeyEntry['unlock'] = (keyPassword) => {
      try {
        return { key: decrypt(entry.protectedPrivateKey, keyPassword), chain };
      } catch (cause) {
        throw new Error("the key's password is wrong; it may differ from the store's", { cause });
      }
    };
    contents.keys.push({ alias: entry.alias, unlock });
  }
  return contents;
}

/** jks-js leaves this to node-forge too, but then loses chains, and fails on an entry with no alias. */
function openPkcs12(data: Buffer, password: string): Contents {
  const { asn1, pki, pkcs12 } = forge;
  const toDer = (value: forge.asn1.Asn1): Buffer => Buffer.from(asn1.toDer(value).getBytes(), 'latin1');
  const { safeContents } = pkcs12.pkcs12FromAsn1(asn1.fromDer(data.toString('latin1')), password);
  const bags = safeContents.flatMap(({ safeBags }) => safeBags);
  // node-forge decodes what is RSA, and leaves the rest as ASN.1.
  const certificates = bags
    .filter(({ type }) => type === pki.oids.certBag)
    .map(({ cert, asn1: other, attributes }) => ({
      certificate: new X509Certificate(toDer(cert ? pki.certificateToAsn1(cert) : other)),
      isEntry: Boolean(attributes.friendlyName ?? attributes.localKeyId),
    }));
  const all = certificates.map(({ certificate }) => certificate);
  const keys = bags
    .filter(({ type }) => type !== pki.oids.certBag)
    .map(({ key: rsa, asn1: other, attributes }): KeyEntry => {
      const der = toDer(rsa ? pki.wrapRsaPrivateKey(pki.privateKeyToAsn1(rsa)) : other);
      return { alias: attributes.friendlyName?.[0], unlock: () => withChain(der, all) };
    });
  const trusted = certificates.filter(({ isEntry }) => isEntry || keys.length === 0);
  return { trusted: trusted.map(({ certificate }) => certificate), keys };
}

/** PKCS#12 keeps its certificates in no order. */
function withChain(der: Buffer, certificates: X509Certificate[]): ReturnType<KeyEntry['unlock']> {
  const key = createPrivateKey({ key: der, format: 'der', type: 'pkcs8' });
  const chain: X509Certificate[] = [];
  let next = certificates.find((certificate) => certificate.checkPrivateKey(key));
  if (!next) throw new Error('it holds no certificate for its key');
  while (next) {
    const subject: X509Certificate = next;
    chain.push(subject);
    next = certificates.find(
      (issuer) => subject.checkIssued(issuer) && !chain.some(({ raw }) => raw.equals(issuer.raw)),
    );
  }
  return { key: String(key.export({ format: 'pem', type: 'pkcs8' })), chain };
}
