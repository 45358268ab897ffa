import { messageOf, SteadywireError } from '@steadywire/errors';
import { ConnectionId, ConnectionInfo } from '@steadywire/openwire';

/** A login. */
export interface Credentials {
  /** The user to log in as. */
  readonly username?: string | undefined;
  /** That user's password. */
  readonly password?: string | undefined;
}

/** Called for each attempt to log in, so that a rotated password is picked up. */
export type CredentialsProvider = () => Credentials | Promise<Credentials>;

export interface IdentityOptions {
  readonly clientId?: string | undefined;
  readonly clientIdPrefix?: string | undefined;
  readonly credentials?: CredentialsProvider | undefined;
}

/**
 * Who a client is to its brokers. The connection id stays the same on every link: a broker that still holds
 * the old link then finishes it off before it accepts the new one, so the two cannot race.
 */
export class Identity {
  readonly connectionId: ConnectionId = ConnectionId.create({ value: `ID:steadywire-${uniqueText()}` });
  readonly clientId: string;
  readonly #credentials: CredentialsProvider | undefined;
  #isReturning = false;

  constructor({ clientId, clientIdPrefix, credentials }: IdentityOptions = {}) {
    const { value } = this.connectionId;
    this.clientId =
      clientId ?? (clientIdPrefix === undefined ? value : `${clientIdPrefix}-${value.slice('ID:'.length)}`);
    this.#credentials = credentials;
  }

  async connectionInfo(): Promise<ConnectionInfo> {
    const { username, password } = await this.#currentCredentials();
    return ConnectionInfo.create({
      responseRequired: true,
      connectionId: this.connectionId,
      clientId: this.clientId,
      userName: username,
      password,
      manageable: true,
      faultTolerant: true,
      // Makes ActiveMQ drop replayed sends that it has already stored.
      failoverReconnect: this.#isReturning,
    });
  }

  noteLogin(): void {
    this.#isReturning = true;
  }

  async #currentCredentials(): Promise<Credentials> {
    try {
      return (await this.#credentials?.()) ?? {};
    } catch (cause) {
      throw new SteadywireError('CONNECT_FAILED', `The credentials function failed: ${messageOf(cause)}`, { cause });
    }
  }
}

// Unique, not secret. Math.random is seeded per process, and spares loading node:crypto at start-up.
function uniqueText(): string {
  const random = (): string => Math.floor(Math.random() * 2 ** 52).toString(36);
  return `${random()}${random()}-${Date.now().toString(36)}`;
}
