import { ConnectionControl } from '@steadywire/openwire';
import type { Connection } from '../clients/connection.ts';
import type { ListenerConfig } from '../config/index.ts';

/** The brokers that this one is bridged to, of which failover clients are told. */
export class Cluster {
  readonly #peers = new Set<{ readonly uri: string }>();
  readonly #audience = new Map<Connection, { readonly listener: ListenerConfig; readonly ownUri: string }>();
  #rotation = 0;

  /** Adds a broker's address. Returns the function that takes it away again. */
  join(uri: string): () => void {
    const peer = { uri };
    this.#peers.add(peer);
    this.#announce(() => true);
    return () => {
      if (this.#peers.delete(peer)) this.#announce((listener) => listener.updateClusterClientsOnRemove);
    };
  }

  /** Tells a client that has just logged in of the cluster, and keeps it informed if it can fail over. */
  greet(connection: Connection, listener: ListenerConfig, ownUri: string): void {
    const info = connection.client?.info;
    if (!info?.manageable) return;
    // One that has just moved must not be moved again, or it would never settle.
    this.#tell(connection, listener, ownUri, listener.rebalanceClusterClients && !info.failoverReconnect);
    if (!info.faultTolerant || !listener.updateClusterClients || this.#audience.has(connection)) return;
    this.#audience.set(connection, { listener, ownUri });
    connection.once('closed', () => this.#audience.delete(connection));
  }

  #announce(isWanted: (listener: ListenerConfig) => boolean): void {
    for (const [connection, { listener, ownUri }] of this.#audience) {
      if (isWanted(listener)) this.#tell(connection, listener, ownUri, listener.rebalanceClusterClients);
    }
  }

  #tell(connection: Connection, listener: ListenerConfig, ownUri: string, rebalanceConnection: boolean): void {
    const uris = listener.updateClusterClients ? [...new Set([ownUri, ...[...this.#peers].map(({ uri }) => uri)])] : [];
    // Each client is given a different first choice.
    if (listener.rebalanceClusterClients) uris.push(...uris.splice(0, this.#rotation++ % (uris.length || 1)));
    connection.send(ConnectionControl.create({ connectedBrokers: uris.join(','), rebalanceConnection }));
  }
}
