import { ConnectionControl } from '@steadywire/openwire';
import type { TransportConnection } from '../clients/connection.ts';
import type { ListenerConfig } from '../config/index.ts';

/** The brokers that this one is bridged to, of which failover clients are told. */
export class Cluster {
  readonly #peers = new Set<{ readonly uri: string }>();
  readonly #clients = new Map<TransportConnection, { readonly listener: ListenerConfig; readonly ownUri: string }>();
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

  /** Sends the cluster's addresses to a client that has just logged in, and later changes too if it can fail over. */
  addClient(connection: TransportConnection, listener: ListenerConfig, ownUri: string): void {
    const info = connection.context?.info;
    if (!info?.manageable) return;
    // A client that has just reconnected is not rebalanced again, or it would move for ever.
    this.#sendUpdate(connection, listener, ownUri, listener.rebalanceClusterClients && !info.failoverReconnect);
    if (!info.faultTolerant || !listener.updateClusterClients || this.#clients.has(connection)) return;
    this.#clients.set(connection, { listener, ownUri });
    connection.once('closed', () => this.#clients.delete(connection));
  }

  #announce(isWanted: (listener: ListenerConfig) => boolean): void {
    for (const [connection, { listener, ownUri }] of this.#clients) {
      if (isWanted(listener)) this.#sendUpdate(connection, listener, ownUri, listener.rebalanceClusterClients);
    }
  }

  #sendUpdate(
    connection: TransportConnection,
    listener: ListenerConfig,
    ownUri: string,
    rebalanceConnection: boolean,
  ): void {
    const uris = listener.updateClusterClients ? [...new Set([ownUri, ...[...this.#peers].map(({ uri }) => uri)])] : [];
    // Each client is given a different first choice.
    if (listener.rebalanceClusterClients) uris.push(...uris.splice(0, this.#rotation++ % (uris.length || 1)));
    connection.send(ConnectionControl.create({ connectedBrokers: uris.join(','), rebalanceConnection }));
  }
}
