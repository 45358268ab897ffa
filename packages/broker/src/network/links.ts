import type { Duplex } from 'node:stream';
import { BrokerInfo, ShutdownInfo } from '@steadywire/openwire';
import { atMost, Link } from '@steadywire/transports';
import type { ListenOptions } from '@steadywire/uri';
import { EventEmitter } from 'eventemitter3';
import type { CreateConnection, TransportConnection } from '../clients/connection.ts';
import type { ListenerConfig } from '../config/index.ts';
import type { BrokerIdentity } from '../identity.ts';
import type { BrokerStatus } from '../status.ts';
import type { Cluster } from './cluster.ts';

/** Limits what a peer without a login can make the broker buffer. */
const MAX_FRAME_BEFORE_LOGIN = 64 * 1024;
const HANDSHAKE_TIMEOUT = 30_000;
/** How long a broker that is stopping waits for a peer to read its ShutdownInfo. */
export const SHUTDOWN_TIMEOUT = 1000;

/** The settings for the links that arrive through one listener. */
export interface ListenerSettings {
  readonly config: ListenerConfig;
  readonly options: ListenOptions;
  /** The address that others are told to reach it by. */
  readonly publicUri: string;
}

export interface LinkParts {
  readonly identity: BrokerIdentity;
  readonly status: BrokerStatus;
  readonly cluster: Cluster;
  readonly createConnection: CreateConnection;
}

export interface InboundEvents {
  /** Another broker's bridge has logged in. */
  bridge: [connection: TransportConnection, link: Link, remote: BrokerInfo];
}

/** The byte streams that the broker serves, each joined to a connection. */
export class InboundLinks extends EventEmitter<InboundEvents> {
  readonly #parts: LinkParts;
  readonly #open = new Map<Link, TransportConnection>();

  constructor(parts: LinkParts) {
    super();
    this.#parts = parts;
  }

  serve(stream: Duplex, settings: ListenerSettings): TransportConnection {
    const { config, options, publicUri } = settings;
    const { identity, status, cluster, createConnection } = this.#parts;
    const maxFrameSize = options['wireFormat.maxFrameSize'] || Number.POSITIVE_INFINITY;
    const link = new Link(stream, {
      peerName: 'client',
      handshakeTimeout: HANDSHAKE_TIMEOUT,
      // A message grows a little on its way through. Whether it is then too large is for its consumer to say.
      checksFrameSize: false,
      // As ActiveMQ does, so that a client may block for as long in its tests as in production.
      silenceLimit: (period) => 2 * period,
      offer: {
        maxFrameSize,
        maxInactivityDuration: options['wireFormat.maxInactivityDuration'],
        maxInactivityInitialDelay: options['wireFormat.maxInactivityDurationInitalDelay'],
        tcpNoDelay: true,
        providerName: 'Steadywire',
        providerVersion: undefined,
      },
    });
    const allowsLinkStealing = config.allowLinkStealing || options.allowLinkStealing;
    const connection = createConnection(link, { isRemote: true, allowsLinkStealing });
    this.#open.set(link, connection);
    link.on('ready', () => {
      link.maxInboundFrameSize = Math.min(maxFrameSize, MAX_FRAME_BEFORE_LOGIN);
      link.write(BrokerInfo.create({ brokerId: identity.id, brokerName: identity.name, brokerUrl: publicUri }));
    });
    connection.on('login', () => {
      link.maxInboundFrameSize = maxFrameSize;
      cluster.addClient(connection, config, publicUri);
    });
    connection.once('login', () => connection.bridge && this.emit('bridge', connection, link, connection.bridge));
    link.on('command', (command) => connection.handle(command));
    link.on('drain', () => connection.drained());
    link.on('closed', (cause) => {
      this.#open.delete(link);
      connection.close();
      if (cause.code === 'PROTOCOL_ERROR') status.warn('A link was closed', cause);
    });
    if (status.isStopping) connection.close();
    return connection;
  }

  /** Sends a ShutdownInfo on each link, and gives the peers a moment to read what they have been sent. */
  async end(): Promise<void> {
    const endings = [...this.#open.keys()].map((link) => {
      const closed = new Promise((resolve) => link.once('closed', resolve));
      if (link.format) link.write(ShutdownInfo.create({}));
      link.end();
      return closed;
    });
    await atMost(SHUTDOWN_TIMEOUT, Promise.all(endings));
  }

  destroy(): void {
    for (const connection of this.#open.values()) connection.close();
  }
}
