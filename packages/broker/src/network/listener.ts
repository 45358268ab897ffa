import { once } from 'node:events';
import { type AddressInfo, createServer, type Server, type Socket } from 'node:net';
import { hostname } from 'node:os';
import { messageOf, SteadywireError } from '@steadywire/errors';
import {
  formatUri,
  ignoredOptions,
  isSecure,
  type ListenOptions,
  type ListenUri,
  listenOptions,
  parseListenUri,
} from '@steadywire/uri';
import type { TransportConnection } from '../clients/connection.ts';
import type { BrokerConfig, ListenerConfig } from '../config/index.ts';
import type { Warn } from '../status.ts';
import type { InboundLinks, ListenerSettings } from './links.ts';
import { createTlsServer } from './tls-server.ts';

/** At the limit of connections, one that has not logged in within this time gives way to a newcomer. */
const LOGIN_GRACE = 1000;
const ALL_INTERFACES = ['0.0.0.0', '::'];

/** One of a listener's `maximumConnections`. It has a connection once any TLS handshake is done. */
interface ConnectionSlot {
  readonly socket: Socket;
  readonly takenAt: number;
  connection?: TransportConnection;
}

/** A TLS socket is not the socket that it wraps, but has the same peer. */
function peerOf({ remoteAddress, remotePort, localAddress }: Socket): string {
  return `${remoteAddress} ${remotePort} ${localAddress}`;
}

/** One listening socket, which admits up to `maximumConnections`. */
export class Listener implements ListenerSettings {
  readonly config: ListenerConfig;
  readonly options: ListenOptions;
  /** The names of the options that mean nothing here. */
  readonly ignored: readonly string[];
  /** The address as it was written, with the port that it got and without options. */
  uri = '';
  publicUri = '';
  readonly #address: ListenUri;
  readonly #server: Server;
  readonly #slots = new Map<string, ConnectionSlot>();

  /** Checks the address and the certificates, and opens nothing. */
  constructor(config: ListenerConfig, { tls }: BrokerConfig) {
    this.config = config;
    this.#address = parseListenUri(config.uri);
    this.options = listenOptions(this.#address);
    this.ignored = ignoredOptions(this.#address).map(({ name }) => name);
    this.#server = isSecure(this.#address) ? createTlsServer(tls, this.options) : createServer({ noDelay: true });
    this.#server.prependListener('connection', (socket) => this.#takeSlot(socket));
  }

  async open(links: InboundLinks, warn: Warn): Promise<void> {
    const event = isSecure(this.#address) ? 'secureConnection' : 'connection';
    this.#server.on(event, (socket: Socket) => this.#serve(socket, links));
    const { host, port } = this.#address;
    try {
      await once(this.#server.listen({ host, port }), 'listening');
    } catch (cause) {
      const address = formatUri({ ...this.#address, options: {} });
      throw new SteadywireError('INVALID_CONFIG', `Cannot listen on ${address}: ${messageOf(cause)}`, { cause });
    }
    this.#server.on('error', (error) => warn('A connection could not be accepted', error));
    const bound = { ...this.#address, port: (this.#server.address() as AddressInfo).port, options: {} };
    this.uri = formatUri(bound);
    this.publicUri = ALL_INTERFACES.includes(host) ? formatUri({ ...bound, host: hostname() }) : this.uri;
  }

  /** Frees the port. Links that are being served stay up. */
  close(): void {
    this.#server.close();
    for (const { socket, connection } of this.#slots.values()) if (!connection) socket.destroy();
  }

  #takeSlot(socket: Socket): void {
    if (this.#slots.size >= this.options.maximumConnections && !this.#evictUnauthenticated()) {
      // Destroyed a tick later, since the other listeners to this event expect a live socket.
      process.nextTick(() => socket.destroy());
      return;
    }
    const peer = peerOf(socket);
    const slot = { socket, takenAt: performance.now() };
    this.#slots.set(peer, slot);
    socket.once('close', () => this.#slots.get(peer) === slot && this.#slots.delete(peer));
  }

  #evictUnauthenticated(): boolean {
    for (const [peer, { socket, takenAt, connection }] of this.#slots) {
      if (connection?.context || performance.now() - takenAt < LOGIN_GRACE) continue;
      socket.destroy();
      return this.#slots.delete(peer);
    }
    return false;
  }

  #serve(socket: Socket, links: InboundLinks): void {
    const slot = this.#slots.get(peerOf(socket));
    if (slot) slot.connection = links.serve(socket, this);
    else socket.destroy();
  }
}
