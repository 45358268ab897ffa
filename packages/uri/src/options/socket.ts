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
  'Allows the lowest listed to the highest. Unset, Node decides.',
);

const cipherSuites = optional(
  listOf('cipher suite names', (item: string) => (/^[\w-]+$/.test(item) ? item : undefined)),
  'Java or OpenSSL names. Unset, Node decides.',
);

const inactivity = (fallback: number): Option<number, number> =>
  option(timeLimit, fallback, 'Drop a connection that is silent this long. The lower side wins.');

const initialDelay = option(
  timeLimit,
  10_000,
  "The wait before the first check for silence. The spelling is ActiveMQ's.",
);

const frameSize = (fallback: number): Option<number, number> =>
  option(bytes, fallback, 'The largest frame. The lower side wins.');

/** The options that only an address with TLS takes. */
export const TLS_OPTIONS = {
  verifyHostName: option(flag, true, "Check the certificate's host name. Its chain is always checked."),
  'socket.enabledProtocols': protocols,
  'socket.enabledCipherSuites': cipherSuites,
};

/** The options of `tcp://`, `ssl://` and their `nio` and `auto` forms. */
export const SOCKET_OPTIONS = {
  connectionTimeout: option(timeLimit, 10_000, 'The limit on one attempt: TCP, TLS, handshake and login together.'),
  soTimeout: option(timeLimit, 0, 'Drop the connection when an incoming frame stalls this long.'),
  soWriteTimeout: option(timeLimit, 0, 'Drop the connection when a write stalls this long.'),
  keepAlive: option(flag, true, 'Send TCP keep-alive probes.'),
  tcpNoDelay: option(flag, true, "Disable Nagle's algorithm."),
  useInactivityMonitor: option(flag, true, 'Detect silent connections.'),
  useKeepAlive: option(flag, true, 'Send OpenWire heartbeats when idle.'),
  trace: option(flag, false, 'Log every frame.'),
  ...TLS_OPTIONS,
  'wireFormat.maxInactivityDuration': option(
    timeLimit,
    14_000,
    'Drop a connection that is silent this long; unset, after 10,800 ms. The lower side wins.',
  ),
  'wireFormat.maxInactivityDurationInitalDelay': option(
    timeLimit,
    10_000,
    "The limit on the OpenWire handshake. The spelling is ActiveMQ's.",
  ),
  'wireFormat.maxFrameSize': frameSize(256 * MIB),
  'wireFormat.maxFrameSizeEnabled': option(flag, true, 'Check frame sizes before sending.'),
  'wireFormat.tcpNoDelayEnabled': option(flag, true, "Ask the broker to disable Nagle's algorithm."),
};

/** The options that only a listener with TLS takes. */
export const LISTEN_TLS_OPTIONS = {
  needClientAuth: option(flag, false, 'Require a trusted client certificate.'),
  wantClientAuth: option(flag, false, 'Ask for an optional client certificate.'),
  'transport.enabledProtocols': protocols,
  'transport.enabledCipherSuites': cipherSuites,
};

/** The options of a broker's listener. */
export const LISTEN_OPTIONS = {
  maximumConnections: option(
    integer(1),
    1000,
    'Further connections are closed, or replace one that is slow to log in.',
  ),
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
