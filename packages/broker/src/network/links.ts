import type { Duplex } from 'node:stream';
import { BrokerInfo, ShutdownInfo } from '@steadywire/openwire';
import { atMost, Link } from '@steadywire/transports';
import type { ListenOptions } from '@steadywire/uri';
import { Connection } from '../clients/connection.ts';
import type { ListenerConfig } from '../config/index.ts';
import type { Core } from '../core.ts';

const MAX_FRAME_BEFORE_LOGIN = 64 * 1024;
const HANDSHAKE_TIMEOUT = 30_000;
/** How long a broker that is stopping waits for a peer to read its last words. */
export const GOODBYE_TIMEOUT = 1000;

/** How the links that arrive by one way are treated. */
export interface Entrance {
  readonly config: ListenerConfig;
  readonly options: ListenOptions;
  /** The address that others are told to reach it by. */
  readonly publicUri: string;
}

/** The byte streams that the broker serves, each joined to a connection. */
export class Links {
  readonly #core: Core;
  readonly #open = new Map<Link, Connection>();

  constructor(core: Core) {
    this.#core = core;
  }

  serve(stream: Duplex, entrance: Entrance): Connection {
    const { config, options, publicUri } = entrance;
    const core = this.#core;
    const maxFrameSize = options['wireFormat.maxFrameSize'] || Number.POSITIVE_INFINITY;
    const link = new Link(stream, {
      peerName: 'client',
      handshakeTimeout: HANDSHAKE_TIMEOUT,
      // A message grows a little on its way through. Whether it is then too large is for its consumer to say.
      checksFrameSize: false,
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
    const connection = new Connection(core, link, { isRemote: true, allowsLinkStealing });
    this.#open.set(link, connection);
    link.on('ready', () => {
      link.maxInboundFrameSize = Math.min(maxFrameSize, MAX_FRAME_BEFORE_LOGIN);
      link.write(BrokerInfo.create({ brokerId: core.id, brokerName: core.config.name, brokerUrl: publicUri }));
    });
    connection.on('login', () => {
      link.maxInboundFrameSize = maxFrameSize;
      core.cluster.greet(connection, config, publicUri);
    });
    connection.once('login', () => connection.bridge && core.emit('bridge', connection, connection.bridge));
    link.on('command', (command) => connection.handle(command));
    link.on('drain', () => connection.drained());
    link.on('closed', (cause) => {
      this.#open.delete(link);
      connection.close();
      if (cause.code === 'PROTOCOL_ERROR') core.warn('A link was closed', cause);
    });
    if (core.isStopping) connection.close();
    return connection;
  }

  /** Says goodbye on each link, and gives the peers a moment to read what they have been sent. */
  async end(): Promise<void> {
    const endings = [...this.#open.keys()].map((link) => {
      const closed = new Promise((resolve) => link.once('closed', resolve));
      if (link.format) link.write(ShutdownInfo.create({}));
      link.end();
      return closed;
    });
    await atMost(GOODBYE_TIMEOUT, Promise.all(endings));
  }

  destroy(): void {
    for (const connection of this.#open.values()) connection.close();
  }
}
