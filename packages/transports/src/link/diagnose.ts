import { messageOf, printable } from '@steadywire/errors';

const OTHER_PROTOCOLS: readonly (readonly [opening: RegExp, diagnosis: string])[] = [
  // biome-ignore lint/suspicious/noControlCharactersInRegex: these are the first bytes of a TLS record
  [/^[\x15\x16]\x03/, 'it speaks TLS; use ssl://'],
  [/^(HTTP\/|GET |POST |<!DOCTYPE|<html)/i, 'it speaks HTTP, not OpenWire; the OpenWire port is usually 61616'],
  [/^\s*(ERROR|CONNECT|STOMP)/, 'it speaks STOMP, not OpenWire; the OpenWire port is usually 61616'],
  [/^AMQP/, 'it speaks AMQP, not OpenWire; the OpenWire port is usually 61616'],
];

/** Names the protocol that a peer opened with, if it is one of those that people reach by mistake. */
export function diagnoseOpening(firstBytes: Buffer): string | undefined {
  const opening = firstBytes.toString('latin1', 0, 16);
  return OTHER_PROTOCOLS.find(([pattern]) => pattern.test(opening))?.[1];
}

export const NO_HANDSHAKE_HINT =
  'it may be a TLS port (use ssl://), the port of another protocol, or a broker that is not taking connections';

/** Artemis takes the first bytes of TLS for the length of a frame, and waits in silence for the rest. */
export const NO_TLS_HINT = 'it may be a plain port (use tcp://), or a broker that is not taking connections';

/** What Node's sockets fail with. `library` and `reason` are OpenSSL's. */
export type SocketError = Error & { code?: string; reason?: string; library?: string };

export function describeSocketError(error: SocketError): string {
  // A name with several addresses fails once for each.
  if (error instanceof AggregateError) return error.errors.map(messageOf).join(', ');
  if (error.code === 'ERR_SSL_WRONG_VERSION_NUMBER' || error.code === 'ERR_SSL_PACKET_LENGTH_TOO_LONG') {
    return 'the peer does not speak TLS; use tcp://, or its TLS port';
  }
  if (error.message.includes('before secure TLS connection')) return `${error.message}; ${NO_TLS_HINT}`;
  // OpenSSL's own messages bury the reason among thread ids and source paths.
  return printable((error.library && error.reason) || error.message);
}
