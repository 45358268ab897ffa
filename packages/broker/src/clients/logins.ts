import type { ConnectionInfo } from '@steadywire/openwire';
import { refuse } from '../refusal.ts';
import type { User } from '../security.ts';
import type { Connection } from './connection.ts';

/** ActiveMQ's bridge comes back under a new connection id, and must not have to wait for its old link to time out. */
function isSameBridge(old: Connection, { bridge }: Connection, user: User): boolean {
  const id = bridge?.brokerId?.value;
  return id !== undefined && id === old.bridge?.brokerId?.value && old.client?.user.name === user.name;
}

/** Who is logged in, so that no connection id or client id is in use twice. */
export class Logins {
  readonly #byConnectionId = new Map<string, Connection>();
  readonly #byClientId = new Map<string | null, Connection>();

  get connections(): Connection[] {
    return [...this.#byConnectionId.values()];
  }

  /** The same connection id is a client that has reconnected before its old link was seen to die: that link goes. */
  claim(connection: Connection, { connectionId, clientId }: ConnectionInfo, user: User, allowsStealing: boolean): void {
    if (!clientId) refuse('CLIENT_ID_IN_USE', 'No clientID specified for connection request');
    const former = this.#byConnectionId.get(connectionId.value);
    const rival = this.#byClientId.get(clientId);
    if (former && former.client?.user.name !== user.name) {
      refuse('NOT_AUTHORIZED', `The connection ${connectionId.value} belongs to another user`);
    }
    if (rival && rival !== former && !allowsStealing && !isSameBridge(rival, connection, user)) {
      refuse('CLIENT_ID_IN_USE', `Client: ${clientId} already connected`);
    }
    former?.close('The client has reconnected');
    rival?.close('Another connection took its client id');
    this.#byConnectionId.set(connectionId.value, connection);
    this.#byClientId.set(clientId, connection);
  }

  release({ connectionId, clientId }: ConnectionInfo): void {
    this.#byConnectionId.delete(connectionId.value);
    this.#byClientId.delete(clientId);
  }
}
