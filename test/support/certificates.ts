import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { isIP } from 'node:net';
import { join } from 'node:path';
import { scratchDirectory, uniqueName } from './scratch.ts';

/** The password of every PKCS12 file. */
export const STORE_PASSWORD = 'changeit';

/** A key with its certificate: PEM text and files for Node, PKCS12 for Java and for Node's `pfx`. */
export interface Identity {
  key: string;
  cert: string;
  keyFile: string;
  certFile: string;
  pkcs12File: string;
}

export interface TestCertificates {
  /** Trust `ca.cert` in Node; `ca.pkcs12File` is Java's trust store. */
  ca: Identity;
  /** Valid for localhost and 127.0.0.1. */
  server: Identity;
  client: Identity;
  expired: Identity;
  wrongName: Identity;
  /** Right in every way, but signed by an authority that nobody trusts. */
  unknownCa: Identity;
  /** Another certificate from `ca`, valid for just these names and addresses. */
  issue(hosts: string[]): Identity;
}

const LOOPBACK = ['localhost', '127.0.0.1'];
const NEW_KEY = '-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key.pem';
const CONFIG = `
[req]
distinguished_name = names
[names]
[authority]
basicConstraints = critical,CA:true
keyUsage = critical,keyCertSign
[ca]
default_ca = signer
[signer]
database = index.txt
serial = serial.txt
new_certs_dir = .
default_md = sha256
policy = names_policy
[names_policy]
commonName = supplied
[leaf]
extendedKeyUsage = serverAuth,clientAuth
`;

type OpenSsl = (words: string, ...paths: string[]) => void;

/** Runs `make` in a new folder, where it must leave key.pem and cert.pem. */
function makeIdentity(leafExtension: string, make: (openssl: OpenSsl) => void): Identity {
  const cwd = scratchDirectory();
  const openssl: OpenSsl = (words, ...paths) => {
    execFileSync('openssl', [...words.split(' '), ...paths], { cwd, stdio: 'pipe' });
  };
  writeFileSync(join(cwd, 'openssl.cnf'), `${CONFIG}${leafExtension}\n`);
  writeFileSync(join(cwd, 'index.txt'), '');
  make(openssl);
  openssl(`pkcs12 -export -inkey key.pem -in cert.pem -out store.p12 -passout pass:${STORE_PASSWORD}`);
  const keyFile = join(cwd, 'key.pem');
  const certFile = join(cwd, 'cert.pem');
  const pkcs12File = join(cwd, 'store.p12');
  return { key: readFileSync(keyFile, 'utf8'), cert: readFileSync(certFile, 'utf8'), keyFile, certFile, pkcs12File };
}

function makeAuthority(): Identity {
  return makeIdentity('', (openssl) => {
    const subject = `-subj /CN=${uniqueName('authority')}`;
    openssl(`req -x509 -config openssl.cnf -extensions authority ${NEW_KEY} ${subject} -days 2 -out cert.pem`);
  });
}

function sign(authority: Identity, hosts: string[], validity = '-days 2'): Identity {
  const names = hosts.map((host) => `${isIP(host) ? 'IP' : 'DNS'}:${host}`);
  return makeIdentity(`subjectAltName = ${names.join(',')}`, (openssl) => {
    openssl(`req -new -config openssl.cnf ${NEW_KEY} -subj /CN=${hosts[0]} -out request.pem`);
    const signing = `ca -batch -notext -create_serial -config openssl.cnf -extensions leaf ${validity}`;
    openssl(`${signing} -in request.pem -out cert.pem -cert`, authority.certFile, '-keyfile', authority.keyFile);
  });
}

let made: TestCertificates | undefined;

/** A private authority and its certificates, made with `openssl` on first use. */
export function testCertificates(): TestCertificates {
  if (made) return made;
  const ca = makeAuthority();
  made = {
    ca,
    server: sign(ca, LOOPBACK),
    client: sign(ca, ['client.test']),
    expired: sign(ca, LOOPBACK, '-startdate 200101000000Z -enddate 200102000000Z'),
    wrongName: sign(ca, ['other.test']),
    unknownCa: sign(makeAuthority(), LOOPBACK),
    issue: (hosts) => sign(ca, hosts),
  };
  return made;
}
