import { readFileSync } from 'node:fs';
import type { Credentials, TlsOptions } from '@steadywire/transports';
import { clientOptions, isSecure, nodesOf, parseUri, type UriNode } from '@steadywire/uri';
import type { Command } from 'commander';
import { misuse } from './failure.ts';
import { DEFAULT_ADDRESS } from './program.ts';

const DEFAULT_URL = `failover:(${DEFAULT_ADDRESS})`;

/** The flags that say which broker to reach, and as whom. */
export interface AccessFlags {
  readonly url?: string | undefined;
  readonly user?: string | undefined;
  readonly passwordFile?: string | undefined;
  readonly ca?: string | undefined;
  readonly cert?: string;
  readonly key?: string;
  readonly pfx?: string;
  readonly trustStore?: string;
  readonly keyStore?: string;
  readonly keyAlias?: string;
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
    .option('--trust-store <file>', 'certificates to trust, in JKS or PKCS#12; MQ_TRUST_STORE_PASSWORD unlocks it')
    .option('--key-store <file>', 'client certificate and key, in JKS or PKCS#12; MQ_KEY_STORE_PASSWORD unlocks it')
    .option('--key-alias <name>', 'which key of that store to use')
    .option('--servername <name>', "name to expect in the broker's certificate");
}

export function readAccess(flags: AccessFlags, env: NodeJS.ProcessEnv = process.env): Access {
  const { MQ_URL, MQ_USER, MQ_PASSWORD } = env;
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

function readTls(flags: AccessFlags, tree: UriNode): TlsOptions | undefined {
  const { ca, cert, key, pfx, trustStore, keyStore, keyAlias, servername } = flags;
  const { MQ_KEY_PASSWORD, MQ_KEY_STORE_PASSWORD, MQ_TRUST_STORE_PASSWORD } = process.env;
  if (keyAlias !== undefined && keyStore === undefined) throw misuse('--key-alias needs --key-store');
  if ((ca ?? cert ?? key ?? pfx ?? trustStore ?? keyStore ?? servername) === undefined) return undefined;
  if (!isSecure(tree) && nodesOf(tree).every((node) => node.kind === 'socket' || 'members' in node)) {
    throw misuse('The TLS flags have no effect on tcp://, which is not encrypted; use ssl://');
  }
  const tls: TlsOptions = {
    ca: readFlagFile('--ca', ca),
    cert: readFlagFile('--cert', cert),
    // One PEM file often holds both.
    key: readFlagFile('--key', key ?? cert),
    pfx: readFlagFile('--pfx', pfx),
    passphrase: MQ_KEY_PASSWORD,
    ...(trustStore !== undefined && { trustStore: { path: trustStore, password: MQ_TRUST_STORE_PASSWORD } }),
    ...(keyStore !== undefined && {
      keyStore: {
        path: keyStore,
        password: MQ_KEY_STORE_PASSWORD || MQ_KEY_PASSWORD,
        keyPassword: MQ_KEY_PASSWORD || undefined,
        alias: keyAlias,
      },
    }),
    ...(servername !== undefined && { servername }),
  };
  if (tls.ca && !tls.ca.includes('-----BEGIN')) throw misuse(`--ca: ${ca} is not in PEM; give it as --trust-store`);
  return tls;
}

export function readFlagFile(flag: string, path: string | undefined): Buffer | undefined {
  try {
    return path === undefined ? undefined : readFileSync(path);
  } catch (error) {
    // Without the path: a password given here by mistake must not be echoed.
    throw misuse(`${flag}: the file cannot be read (${(error as NodeJS.ErrnoException).code})`);
  }
}
