import { connect as connectTcp, type Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import type { ConnectionOptions } from 'node:tls';
import { SteadywireError } from '@steadywire/errors';
import { isSecure, nameOf, type SocketOptions, type SocketUri, socketOptions } from '@steadywire/uri';
import { describeSocketError } from './diagnose.ts';
import { connectFrameSocket } from './frame-socket.ts';
import type { LinkOptions } from './link.ts';
import { type NodeTlsSettings, tlsOptionsFor } from './tls.ts';

const TCP_KEEP_ALIVE_DELAY = 30_000;

/** One broker, and how to open a byte stream to it. */
export interface Endpoint {
  /** For people to read: no options and no secrets. */
  readonly uri: string;
  /** The limit on opening, handshake and login together, in milliseconds. Zero means none. */
  readonly timeout: number;
  readonly isTraced: boolean;
  readonly link: Omit<LinkOptions, 'peerName'>;
  open(signal: AbortSignal): Promise<Duplex>;
}

/** Settings for Node, or the promise of `prepareTls`, for which every dial waits. */
export type TlsSource = NodeTlsSettings | Promise<NodeTlsSettings | undefined>;

/** How to reach the broker at a `tcp://` or `ssl://` address. */
export function socketEndpoint(node: SocketUri, tls?: TlsSource): Endpoint {
  const uri = nameOf(node);
  const options = socketOptions(node);
  return {
    uri,
    timeout: options.connectionTimeout,
    isTraced: options.trace,
    link: linkOptions(options, node.options),
    async open(signal) {
      const settings = await tls;
      const socket = await openTcp(node, options, signal).catch((cause: Error) => {
        throw new SteadywireError('CONNECT_FAILED', `${uri}: ${describeSocketError(cause)}`, { cause });
      });
      if (!isSecure(node)) return socket;
      const name = node.serverName ?? node.host;
      return startTls(socket, tlsOptionsFor(name, options, settings), signal).catch((cause: Error) => {
        socket.destroy();
        throw new SteadywireError('TLS_FAILED', `${uri}: ${describeSocketError(cause)}`, { cause });
      });
    },
  };
}

/**
 * ActiveMQ bears two periods of silence, and is itself silent for two thirds of one at most, even while it is blocked on
 * a full store. So the default period lets the application block for 25 s, and this limit still finds a dead link soon.
 */
const DEFAULT_SILENCE_LIMIT = 10_800;

function linkOptions(options: SocketOptions, written: SocketUri['options']): Omit<LinkOptions, 'peerName'> {
  const period = options.useInactivityMonitor ? options['wireFormat.maxInactivityDuration'] : 0;
  return {
    offer: {
      maxFrameSize: options['wireFormat.maxFrameSize'],
      maxInactivityDuration: period,
      // ActiveMQ sends no keep-alive until this delay is over, and a link can die at any age.
      maxInactivityInitialDelay: 0,
      tcpNoDelay: options['wireFormat.tcpNoDelayEnabled'],
      providerName: 'Steadywire',
      providerVersion: undefined,
    },
    handshakeTimeout: options['wireFormat.maxInactivityDurationInitalDelay'],
    silenceLimit:
      'wireFormat.maxInactivityDuration' in written ? undefined : (agreed) => Math.min(agreed, DEFAULT_SILENCE_LIMIT),
    readTimeout: options.soTimeout,
    writeTimeout: options.soWriteTimeout,
    sendsKeepAlives: options.useKeepAlive,
    checksFrameSize: options['wireFormat.maxFrameSizeEnabled'],
  };
}

async function openTcp(node: SocketUri, options: SocketOptions, signal: AbortSignal): Promise<Socket> {
  const { host, port, localAddress, localPort } = node;
  const { tcpNoDelay: noDelay, keepAlive } = options;
  const settings = {
    host,
    port,
    localAddress,
    localPort,
    noDelay,
    keepAlive,
    keepAliveInitialDelay: TCP_KEEP_ALIVE_DELAY,
    // Node abandons each of a name's addresses after 250 ms, which is less than one round trip to a distant broker.
    autoSelectFamilyAttemptTimeout: Math.max(250, Math.ceil((options.connectionTimeout || 10_000) / 2)),
  };
  // TLS does the reading itself.
  const socket = isSecure(node) ? connectTcp(settings) : connectFrameSocket(settings);
  return established(socket, 'connect', signal);
}

async function startTls(socket: Socket, options: ConnectionOptions, signal: AbortSignal): Promise<Socket> {
  const { connect } = process.getBuiltinModule('node:tls');
  return established(connect({ ...options, socket }), 'secureConnect', signal);
}

function established(socket: Socket, event: string, signal: AbortSignal): Promise<Socket> {
  return new Promise((resolve, reject) => {
    const abort = (): void => void socket.destroy(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener('abort', abort, { once: true });
    socket.on('error', reject).once(event, () => {
      signal.removeEventListener('abort', abort);
      resolve(socket);
    });
  });
}
