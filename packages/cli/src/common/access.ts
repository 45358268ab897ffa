import { readFileSync } from 'node:fs';
import { messageOf } from '@steadywire/errors';
import type { Credentials, TlsOptions } from '@steadywire/transports';
import { clientOptions, isSecure, nodesOf, parseUri, type UriNode } from '@steadywire/uri';
import type { Command } from 'commander';
import { misuse } from './failure.ts';
import { DEFAULT_ADDRESS } from './program.ts';

const DEFAULT_URL = `failover:(${DEFAULT_ADDRESS})`;

/** The flags that say which broker to reach, and as whom. */
export interface AccessFlags {
  readonly url?: string | undefined;
  readonly user?: string;
  readonly passwordFile?: string;
  readonly ca?: string;
  readonly cert?: string;
  readonly key?: string;
  readonly pfx?: string;
  readonly servername?: string;
}

/** Those flags with the environment applied and their files read. */
export interface Access extends Credentials {
  readonly url: string;
  readonly tree: UriNode;
  readonly tls: TlsOptions | undefined;
}

/** No flag takes a password, since every user of the machine can see a command line. */
export function addAccessOptions(program: Command): Command {
  return program
    .optionsGroup('Connection:')
    .option('-u, --url <uri>', `connection string (default: MQ_URL, or ${DEFAULT_URL})`)
    .option('--user <name>', 'user to log in as (default: MQ_USER)')
    .option('--password-file <file>', 'file whose first line is the password (default: the value of MQ_PASSWORD)')
    .option('--ca <file>', 'certificates to trust, in PEM')
    .option('--cert <file>', 'client certificate, in PEM')
    .option('--key <file>', 'its private key, in PEM; MQ_KEY_PASSWORD unlocks it')
    .option('--pfx <file>', 'client certificate and key, in PKCS#12; MQ_KEY_PASSWORD unlocks it')
    .option('--servername <name>', "name to expect in the broker's certificate");
}

export function readAccess(flags: AccessFlags): Access {
  const { MQ_URL, MQ_USER, MQ_PASSWORD } = process.env;
  const url = flags.url ?? (MQ_URL || DEFAULT_URL);
  const tree = parseUri(url);
  const passwordText = readFlagFile('--password-file', flags.passwordFile);
  const password = passwordText ? new TextDecoder().decode(passwordText).split(/\r?\n/)[0] : MQ_PASSWORD || undefined;
  const written = clientOptions(tree);
  return {
    url,
    tree,
    username: flags.user ?? (MQ_USER || written['jms.userName']),
    password: password ?? written['jms.password'],
    tls: readTls(flags, tree),
  };
}

function readTls({ ca, cert, key, pfx, servername }: AccessFlags, tree: UriNode): TlsOptions | undefined {
  if ((ca ?? cert ?? key ?? pfx ?? servername) === undefined) return undefined;
  if (!isSecure(tree) && nodesOf(tree).every((node) => node.kind === 'socket' || 'members' in node)) {
    throw misuse('The TLS flags have no effect on tcp://, which is not encrypted; use ssl://');
  }
  const tls: TlsOptions = {
    ca: readFlagFile('--ca', ca),
    cert: readFlagFile('--cert', cert),
    // One PEM file often holds both.
    key: readFlagFile('--key', key ?? cert),
    pfx: readFlagFile('--pfx', pfx),
    passphrase: process.env.MQ_KEY_PASSWORD,
    ...(servername !== undefined && { servername }),
  };
  // Node silently skips a file that it cannot read as certificates, and then rejects the broker's certificate.
  if (tls.ca && !tls.ca.includes('-----BEGIN')) throw misuse(`--ca: ${ca} is not in PEM; keytool -rfc exports that`);
  try {
    process.getBuiltinModule('node:tls').createSecureContext(tls);
  } catch (error) {
    throw misuse(`The client certificate cannot be used; check --key and MQ_KEY_PASSWORD (${messageOf(error)})`);
  }
  return tls;
}

function readFlagFile(flag: string, path: string | undefined): Buffer | undefined {
  try {
    return path === undefined ? undefined : readFileSync(path);
  } catch (error) {
    // Without the path: a password given here by mistake must not be echoed.
    throw misuse(`${flag}: the file cannot be read (${(error as NodeJS.ErrnoException).code})`);
  }
}
