import * as z from 'zod/mini';
import { destinations, names, text } from './values.ts';

const bytes = z.custom<Buffer>(Buffer.isBuffer, 'expected a Buffer');
const pem = z.union([text, bytes], 'expected PEM text or a Buffer');

/** The broker's key and certificates, for ssl:// listeners and bridges. Each is given as content or as a file. */
export const tlsSchema = z.strictObject({
  key: z.optional(pem),
  keyFile: z.optional(text),
  cert: z.optional(pem),
  certFile: z.optional(text),
  /** A PKCS #12 key store, in place of `key` and `cert`. */
  pfx: z.optional(bytes),
  pfxFile: z.optional(text),
  passphrase: z.optional(z.string()),
  /** The authorities that client certificates, and the remote ends of bridges, are checked against. */
  ca: z.optional(pem),
  caFile: z.optional(text),
});

/** One account. */
export const userSchema = z.strictObject({ username: text, password: z.string(), groups: z._default(names, []) });

/** Who may log in. */
export const authenticationSchema = z.strictObject({
  users: z._default(z.array(userSchema), []),
  /** When given, a client that names no user is let in as this one. */
  anonymous: z.optional(
    z.strictObject({ username: z._default(text, 'anonymous'), groups: z._default(names, ['anonymous']) }),
  ),
});

/** The groups that have each right. */
export const rights = { read: z._default(names, []), write: z._default(names, []), admin: z._default(names, []) };

/** Which groups may consume from, send to, and create or delete destinations. The group `*` is everyone. */
export const authorizationSchema = z.strictObject({
  /** The rights of all the entries that match a destination add up. What none grants is refused. */
  entries: z._default(z.array(z.strictObject({ destinations, ...rights })), []),
  /** Rights on temporary destinations. When left out, as in ActiveMQ, every user has them all. */
  temporary: z.optional(z.strictObject(rights)),
});
