import { SteadywireError } from '@steadywire/errors';
import { BrokerInfo, ConnectionInfo } from '@steadywire/openwire';
import type { Channel, CreateConnection, TransportConnection } from '../../clients/connection.ts';
import type { Logins } from '../../clients/logins.ts';
import type { BrokerIdentity } from '../../identity.ts';
import { logIn, type SecurityConfig } from '../../security.ts';
import type { BridgeSettings } from './scope.ts';

export interface LocalLoginParts {
  readonly config: SecurityConfig;
  readonly identity: BrokerIdentity;
  readonly logins: Logins;
  readonly createConnection: CreateConnection;
}

/** Logs bridges in to their own broker, where each gets the rights of its user, like any client. */
export class LocalLogins {
  readonly #parts: LocalLoginParts;

  constructor(parts: LocalLoginParts) {
    this.#parts = parts;
  }

  /** Throws if the login is refused. */
  logIn(channel: Channel, clientId: string, settings: BridgeSettings): TransportConnection {
    const { config, identity, logins, createConnection } = this.#parts;
    const { userName = null, password = null } = settings;
    // The password and the client id are checked first, so that no refusal is written to a channel to another broker.
    logIn(config, userName, password);
    if (logins.hasClientId(clientId)) {
      const reason = `${clientId} is bridged already. Give each broker and each connector a name of its own`;
      throw new SteadywireError('CLIENT_ID_IN_USE', reason);
    }
    const connection = createConnection(channel);
    const connectionId = identity.nextConnectionId();
    connection.handle(BrokerInfo.create({ networkConnection: true }));
    connection.handle(ConnectionInfo.create({ connectionId, clientId, userName, password }));
    if (!connection.context) throw new SteadywireError('CLOSED', 'The broker is stopping');
    return connection;
  }
}
