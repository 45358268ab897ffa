import { isIPv4, isIPv6 } from 'node:net';
import { invalid, quote } from './errors.ts';

const SOCKET_SCHEMES = ['tcp', 'ssl', 'nio', 'nio+ssl', 'auto', 'auto+ssl', 'auto+nio', 'auto+nio+ssl'] as const;

/** The schemes of a plain or TLS socket. `nio` and `auto` matter only to a Java broker. */
export type SocketScheme = (typeof SOCKET_SCHEMES)[number];

/** A host, and its port if one is written. */
export interface HostPort {
  readonly host: string;
  readonly port?: number;
}

const HOST_NAME = /^(?=.{1,254}$)[\w-]{1,63}(\.[\w-]{1,63})*\.?$/;
const HOST_PORT = /^(?:\[([^\]]*)\]|([^:]*))(?::([^:]*))?$/;

/** Whether a scheme, in lower case, names a socket. */
export function isSocketScheme(scheme: string): scheme is SocketScheme {
  return (SOCKET_SCHEMES as readonly string[]).includes(scheme);
}

/** Whether a socket scheme uses TLS. */
export function isTlsScheme(scheme: SocketScheme): boolean {
  return scheme.endsWith('ssl');
}

function isHost(name: string): boolean {
  // The resolver would read "10.1" or "010.0.0.1" as some other address.
  return /^[\d.]+$/.test(name) ? isIPv4(name) : HOST_NAME.test(name);
}

/** Reads `host`, `host:port` or `[IPv6]:port`. */
export function readHostPort(text: string, lowestPort: number = 1): HostPort {
  const match = HOST_PORT.exec(text);
  if (!match) throw invalid(`${quote(text)} is not host:port (an IPv6 address goes in brackets, as in [::1]:61616)`);
  const [, ipv6, name = '', port] = match;
  const host = ipv6 ?? name;
  if (host === '') throw invalid('an address has no host; write it as in tcp://host:61616');
  if (!(ipv6 === undefined ? isHost(host) : isIPv6(host))) throw invalid(`${quote(host)} is not a valid host`);
  if (!port) return { host };
  if (!/^\d+$/.test(port) || Number(port) < lowestPort || Number(port) > 65_535) {
    throw invalid(`the port of ${quote(host)} must be a number from ${lowestPort} to 65535, not ${quote(port)}`);
  }
  return { host, port: Number(port) };
}

/** Reads `host:port` where the port cannot be left out. */
export function readHostAndPort(text: string, lowestPort: number = 1): Required<HostPort> {
  const { host, port } = readHostPort(text, lowestPort);
  if (port === undefined)
    throw invalid(`${quote(host)} has no port; ActiveMQ usually has tcp on 61616 and ssl on 61617`);
  return { host, port };
}

/** Writes a host and its port, with IPv6 in brackets. */
export function formatHostPort({ host, port }: HostPort): string {
  return `${host.includes(':') ? `[${host}]` : host}${port === undefined ? '' : `:${port}`}`;
}

/** A socket address as `endpoints` lists it, or undefined if the text is none. */
export function canonicalEndpoint(text: string): string | undefined {
  const [, written = '', authority = ''] = /^([^:]+):\/\/([^/?]+)\/?(\?.*)?$/.exec(text) ?? [];
  const scheme = written.toLowerCase();
  try {
    return isSocketScheme(scheme) ? `${scheme}://${formatHostPort(readHostAndPort(authority))}` : undefined;
  } catch {
    return undefined;
  }
}
