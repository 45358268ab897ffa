import * as z from 'zod';
import { destinations, names, text } from './values.ts';

const bytes = z.custom<Buffer>(Buffer.isBuffer, 'expected a Buffer');
const pem = z.union([text, bytes], 'expected PEM text or a Buffer');

/** The broker's key and certificates, for ssl:// listeners and bridges. Each is given as content or as a file. */
export const tlsSchema = z.strictObject({
  key: pem.optional(),
  keyFile: text.optional(),
  cert: pem.optional(),
  certFile: text.optional(),
  /** A PKCS #12 key store, in place of `key` and `cert`. */
  pfx: bytes.optional(),
  pfxFile: text.optional(),
  passphrase: z.string().optional(),
  /** The authorities that client certificates, and the remote ends of bridges, are checked against. */
  ca: pem.optional(),
  caFile: text.optional(),
});

/** One account. */
export const userSchema = z.strictObject({ username: text, password: z.string(), groups: names.default([]) });

/** Who may log in. */
export const authenticationSchema = z.strictObject({
  users: z.array(userSchema).default([]),
  /** When given, a client that names no user is let in as this one. */
  anonymous: z.strictObject({ username: text.default('anonymous'), groups: names.default(['anonymous']) }).optional(),
});

/** The groups that have each right. */
export const rights = { read: names.default([]), write: names.default([]), admin: names.default([]) };

/** Which groups may consume from, send to, and create or delete destinations. The group `*` is everyone. */
export const authorizationSchema = z.strictObject({
  /** The rights of all the entries that match a destination add up. What none grants is refused. */
  entries: z.array(z.strictObject({ destinations, ...rights })).default([]),
  /** Rights on temporary destinations. When left out, as in ActiveMQ, every user has them all. */
  temporary: z.strictObject(rights).optional(),
});
