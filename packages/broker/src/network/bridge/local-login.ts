import { SteadywireError } from '@steadywire/errors';
import { BrokerInfo, ConnectionId, ConnectionInfo } from '@steadywire/openwire';
import { type Channel, Connection } from '../../clients/connection.ts';
import type { Core } from '../../core.ts';
import { logIn } from '../../security.ts';
import type { BridgeSettings } from './scope.ts';

let lastConnection = 0;

/** An id that no other connection has, at any broker. */
export function newConnectionId({ runId }: Core): ConnectionId {
  return ConnectionId.create({ value: `${runId}-${++lastConnection}` });
}

/** Logs a bridge in to its own broker, where it gets the rights of its user, like any client. Throws if refused. */
export function logInLocally(core: Core, channel: Channel, clientId: string, settings: BridgeSettings): Connection {
  const { userName = null, password = null } = settings;
  // Both refusals are found out beforehand, so that none is written to a channel that leads to another broker.
  logIn(core.config, userName, password);
  if (core.logins.connections.some(({ client }) => client?.info.clientId === clientId)) {
    const reason = `${clientId} is bridged already. Give each broker and each connector a name of its own`;
    throw new SteadywireError('CLIENT_ID_IN_USE', reason);
  }
  const connection = new Connection(core, channel);
  connection.handle(BrokerInfo.create({ networkConnection: true }));
  connection.handle(ConnectionInfo.create({ connectionId: newConnectionId(core), clientId, userName, password }));
  if (!connection.client) throw new SteadywireError('CLOSED', 'The broker is stopping');
  return connection;
}
