import type { ConnectionInfo } from '@steadywire/openwire';
import { refuse } from '../refusal.ts';
import type { User } from '../security.ts';

/** A connection that is logged in. */
export interface Login {
  readonly info: ConnectionInfo;
  readonly user: User;
  /** The same for all the logins of one link. */
  readonly link: object;
  /** The id of the broker whose bridge this is, if it is one. */
  readonly remoteBrokerId: string | undefined;
  close(reason: string): void;
  cancelBlockedSends(): void;
}

/** ActiveMQ's bridge comes back under a new connection id, and must not have to wait for its old link to time out. */
function isSameBridge(old: Login, { remoteBrokerId, user }: Login): boolean {
  return remoteBrokerId !== undefined && remoteBrokerId === old.remoteBrokerId && old.user.name === user.name;
}

/** Who is logged in, so that no connection id or client id is in use twice. */
export class Logins {
  readonly #byConnectionId = new Map<string, Login>();
  readonly #byClientId = new Map<string | null, Login>();

  get all(): Login[] {
    return [...this.#byConnectionId.values()];
  }

  /** A client can reconnect before its old link is seen to die, so a login closes any other of its connection id. */
  add(login: Login, allowsLinkStealing: boolean): void {
    const { connectionId, clientId } = login.info;
    if (!clientId) refuse('CLIENT_ID_IN_USE', 'No clientID specified for connection request');
    this.checkUser(connectionId.value, login.user);
    const previous = this.#byConnectionId.get(connectionId.value);
    const sameClientId = this.#byClientId.get(clientId);
    if (sameClientId && sameClientId !== previous && !allowsLinkStealing && !isSameBridge(sameClientId, login)) {
      refuse('CLIENT_ID_IN_USE', `Client: ${clientId} already connected`);
    }
    previous?.close('The client has reconnected');
    sameClientId?.close('Another connection took its client id');
    this.#byConnectionId.set(connectionId.value, login);
    this.#byClientId.set(clientId, login);
  }

  remove({ connectionId, clientId }: ConnectionInfo): void {
    this.#byConnectionId.delete(connectionId.value);
    this.#byClientId.delete(clientId);
  }

  hasClientId(clientId: string): boolean {
    return this.#byClientId.has(clientId);
  }

  /** Throws NOT_AUTHORIZED if another user is logged in under a connection id, other than on `link`. */
  checkUser(connectionId: string, user: User, link?: object): void {
    const login = this.#byConnectionId.get(connectionId);
    if (!login || login.user.name === user.name || login.link === link) return;
    refuse('NOT_AUTHORIZED', `The connection ${connectionId} belongs to another user`);
  }
}
