import type { CredentialsProvider, Plugins, TlsOptions } from '@steadywire/transports';
import * as z from 'zod/mini';
import type { Logger } from './events.ts';
import { flag, integer, name, object, optionsCheck, text, waitShape } from './schemas.ts';
import type { WaitOptions } from './wait.ts';

/** The options of `connect`. They win over the connection string's. `timeout` and `signal` bound the first connection. */
export interface ConnectOptions extends WaitOptions {
  /** The user to log in as. Default `jms.userName`. */
  readonly username?: string | undefined;
  /** That user's password. Default `jms.password`. */
  readonly password?: string | undefined;
  /** Asked for the login at each attempt, in place of `username` and `password`. */
  readonly credentials?: CredentialsProvider | undefined;
  /** Unique on the broker, and the owner of durable subscriptions. Default `jms.clientID`, or a generated one. */
  readonly clientId?: string | undefined;
  /** For every `ssl://` address: Java's `trustStore` and `keyStore`, or Node's `ca`, `cert`, `key` and the rest. */
  readonly tls?: TlsOptions | undefined;
  /** Whether many pending sends may share one transaction. Default `jms.groupCommit`, which is false. */
  readonly groupCommit?: boolean | undefined;
  /** Beyond this many unconfirmed sends, `send` rejects with `BACKLOG_FULL`. Default 1,000,000. */
  readonly maxPendingMessages?: number | undefined;
  /** The same for their bytes, each counting 1 KiB more than its body and properties. Default 512 MiB. */
  readonly maxPendingBytes?: number | undefined;
  /** Discovery agents and transports of your own, by the scheme that names each in the connection string. */
  readonly plugins?: Plugins | undefined;
  /** Gets what the events report, and traced frames. */
  readonly logger?: Logger | undefined;
}

export const DEFAULT_BACKLOG = { maxPendingMessages: 1_000_000, maxPendingBytes: 512 * 1024 * 1024 };

const hasMethod = (value: unknown) => (method: string) =>
  typeof (value as Record<string, unknown> | null)?.[method] === 'function';

const isPlugin = ([scheme, plugin]: [string, unknown]): boolean =>
  /^[a-z][a-z\d+.-]*$/.test(scheme) && ['discover', 'open', 'createTransport'].some(hasMethod(plugin));

export const checkConnectOptions = optionsCheck<ConnectOptions>(() => ({
  ...waitShape(),
  username: text(),
  password: text(),
  credentials: z.custom((value) => typeof value === 'function', 'a function'),
  clientId: name('a name'),
  tls: object(),
  groupCommit: flag(),
  maxPendingMessages: integer(1, Number.MAX_SAFE_INTEGER),
  maxPendingBytes: integer(1, Number.MAX_SAFE_INTEGER),
  plugins: z.custom(
    (value) => typeof value === 'object' && value !== null && Object.entries(value).every(isPlugin),
    'an object that maps schemes in lower case to objects with a discover, open or createTransport method',
  ),
  logger: z.custom(
    (value) => ['debug', 'info', 'warn', 'error'].every(hasMethod(value)),
    'an object with the methods debug, info, warn and error',
  ),
}));
