import { TLS_VERSIONS } from '../tls.ts';
import {
  bytes,
  type Effective,
  flag,
  integer,
  listOf,
  MIB,
  type Option,
  option,
  optional,
  timeLimit,
} from './declare.ts';

const protocols = optional(
  listOf(`any of ${TLS_VERSIONS.join(' ')}`, (item: string) =>
    TLS_VERSIONS.find((version: string) => version.toLowerCase() === item.toLowerCase()),
  ),
  "The TLS versions allowed, from the lowest listed to the highest. Unset, they are Node's.",
);

const cipherSuites = optional(
  listOf('cipher suite names', (item: string) => (/^[\w-]+$/.test(item) ? item : undefined)),
  "The cipher suites allowed, by their Java or OpenSSL names. Unset, they are Node's.",
);

const inactivity = (fallback: number): Option<number, number> =>
  option(timeLimit, fallback, 'A link that is silent for this long is dead. The lower of the two sides counts.');

const initialDelay = option(
  timeLimit,
  10_000,
  "The wait before the first check for silence. The spelling is ActiveMQ's.",
);

const frameSize = (fallback: number): Option<number, number> =>
  option(bytes, fallback, 'The largest frame. The lower of the two sides counts.');

/** The options that only an address with TLS takes. */
export const TLS_OPTIONS = {
  verifyHostName: option(
    flag,
    true,
    "Check that the broker's certificate names the host. The chain is checked either way.",
  ),
  'socket.enabledProtocols': protocols,
  'socket.enabledCipherSuites': cipherSuites,
};

/** The options of `tcp://`, `ssl://` and their `nio` and `auto` forms. */
export const SOCKET_OPTIONS = {
  connectionTimeout: option(timeLimit, 10_000, 'The limit on one attempt: TCP, TLS, handshake and login together.'),
  soTimeout: option(timeLimit, 0, 'Drop the link when a frame that has begun to arrive pauses for this long.'),
  soWriteTimeout: option(timeLimit, 0, 'Drop the link when a write has been stuck for this long.'),
  keepAlive: option(flag, true, "Switch on TCP's own keep-alive probes."),
  tcpNoDelay: option(flag, true, "Switch off Nagle's algorithm on this side."),
  useInactivityMonitor: option(flag, true, 'Watch the link for silence.'),
  useKeepAlive: option(flag, true, 'Send OpenWire keep-alives on an idle link.'),
  trace: option(flag, false, 'Log each command sent and received.'),
  ...TLS_OPTIONS,
  'wireFormat.maxInactivityDuration': option(
    timeLimit,
    14_000,
    'A link that is silent for this long is dead; unset, after 10,800 ms. The lower of the two sides counts.',
  ),
  'wireFormat.maxInactivityDurationInitalDelay': option(
    timeLimit,
    10_000,
    "The limit on the OpenWire handshake. The spelling is ActiveMQ's.",
  ),
  'wireFormat.maxFrameSize': frameSize(256 * MIB),
  'wireFormat.maxFrameSizeEnabled': option(flag, true, 'Check the size of a frame before sending it.'),
  'wireFormat.tcpNoDelayEnabled': option(flag, true, "Ask the broker to switch off Nagle's algorithm on its side."),
};

/** The options that only a listener with TLS takes. */
export const LISTEN_TLS_OPTIONS = {
  needClientAuth: option(flag, false, 'Refuse a client that shows no trusted certificate.'),
  wantClientAuth: option(flag, false, 'Ask each client for a certificate, but admit one that has none.'),
  'transport.enabledProtocols': protocols,
  'transport.enabledCipherSuites': cipherSuites,
};

/** The options of a broker's listener. */
export const LISTEN_OPTIONS = {
  maximumConnections: option(integer(1), 1000, 'Connections beyond this many are closed at once.'),
  allowLinkStealing: option(flag, false, 'A new connection with a client id in use replaces the old one.'),
  ...LISTEN_TLS_OPTIONS,
  'wireFormat.maxInactivityDuration': inactivity(30_000),
  'wireFormat.maxInactivityDurationInitalDelay': initialDelay,
  'wireFormat.maxFrameSize': frameSize(100 * MIB),
};

/** The settings of one link to a broker. */
export type SocketOptions = Effective<typeof SOCKET_OPTIONS>;

/** The settings of a broker's listener. */
export type ListenOptions = Effective<typeof LISTEN_OPTIONS>;
