import { messageOf, SteadywireError } from '@steadywire/errors';
import { ConnectionId, ConnectionInfo, ConsumerId, OWN_ID_PREFIX, ProducerId, SessionId } from '@steadywire/openwire';

const SESSION = 1;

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
 * Who a client is to its brokers, and the source of its ids. The connection id stays the same across reconnects: a
 * broker that still holds the old connection then ends it before it accepts the new one, so the two cannot race.
 */
export class Identity {
  readonly connectionId: ConnectionId = ConnectionId.create({ value: OWN_ID_PREFIX + uniqueText() });
  readonly sessionId: SessionId = SessionId.create({ connectionId: this.connectionId.value, value: SESSION });
  readonly clientId: string;
  readonly #credentials: CredentialsProvider | undefined;
  #hasLoggedIn = false;
  #lastNumber = 0;

  constructor({ clientId, clientIdPrefix, credentials }: IdentityOptions = {}) {
    const { value } = this.connectionId;
    this.clientId =
      clientId ?? (clientIdPrefix === undefined ? value : `${clientIdPrefix}-${value.slice('ID:'.length)}`);
    this.#credentials = credentials;
  }

  /** A number that this client has used for nothing else. */
  nextNumber(): number {
    return ++this.#lastNumber;
  }

  newSessionId(): SessionId {
    return SessionId.create({ connectionId: this.connectionId.value, value: SESSION + this.nextNumber() });
  }

  newProducerId(): ProducerId {
    return ProducerId.create({ connectionId: this.connectionId.value, sessionId: SESSION, value: this.nextNumber() });
  }

  newConsumerId(): ConsumerId {
    return ConsumerId.create({ connectionId: this.connectionId.value, sessionId: SESSION, value: this.nextNumber() });
  }

  /** The same user under another connection id, with a client id that shows whose it is. It asks for credentials once. */
  createCompanion(): Identity {
    let credentials: ReturnType<CredentialsProvider> | undefined;
    return new Identity({
      clientIdPrefix: this.clientId,
      credentials: () => (credentials ??= this.#credentials?.() ?? {}),
    });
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
      // Makes ActiveMQ keep each producer's highest stored sequence in mind, and drop sends at or below it.
      failoverReconnect: this.#hasLoggedIn,
    });
  }

  noteLogin(): void {
    this.#hasLoggedIn = true;
  }

  async #currentCredentials(): Promise<Credentials> {
    try {
      return (await this.#credentials?.()) ?? {};
    } catch (cause) {
      throw new SteadywireError('CONNECT_FAILED', `The credentials function failed: ${messageOf(cause)}`, { cause });
    }
  }
}

/** From the system's random source: replicas of one snapshot share their clock and the seed of `Math.random`. */
function uniqueText(): string {
  return process.getBuiltinModule('node:crypto').randomBytes(14).toString('hex');
}
