// A duplex link has a bridge at each end, and each broker serves the other's bridge over that same link.
import { SteadywireError } from '@steadywire/errors';
import {
  type BrokerInfo,
  type Command,
  ConnectionError,
  ExceptionResponse,
  formatDestination,
} from '@steadywire/openwire';
import type { Link } from '@steadywire/transports';
import type { Connection } from '../../clients/connection.ts';
import type { Core } from '../../core.ts';
import { toThrowable } from '../../refusal.ts';
import { membersOf } from '../../routing/patterns.ts';
import { Bridge, type BridgeOptions } from './bridge.ts';
import { parseSettings } from './duplex-settings.ts';
import { logInLocally, newConnectionId } from './local-login.ts';
import { type Scope, tellsOfDemand } from './scope.ts';

/** At the end that was dialled: builds the bridge back to a broker that has logged in. */
export function bridgeBack(core: Core, connection: Connection, far: BrokerInfo): void {
  // Only `Links` announces bridges, and its channels are links.
  const link = connection.channel as Link;
  try {
    const settings = parseSettings(far.networkProperties ?? '');
    const bridge = new Bridge({ core, settings, link, far, connectionId: newConnectionId(core) });
    connection.intercept = (command) => bridge.receive(command);
    bridge.start();
  } catch (error) {
    connection.intercept = () => true;
    link.write(ConnectionError.create({ exception: toThrowable(error) }));
    link.end();
  }
}

/**
 * At the end that dialled: serves the bridge back, with the rights of the connector's user. The far broker has not
 * logged in here, so it may do only what a bridge needs: read advisories, and send what the connector includes.
 */
export function serveBridgeBack(
  { core, settings, link, far }: BridgeOptions,
  scope: Scope,
): (command: Command) => void {
  const clientId = `${settings.name}_${far.brokerName}_inbound_duplex_${core.config.name}`;
  const connection = logInLocally(core, link, clientId, settings);
  link.on('drain', () => connection.drained());
  link.once('closed', () => connection.close());
  return (command) => {
    if (isAllowedBack(command, scope)) {
      connection.handle(command);
    } else if (command.kind === 'Message' && command.responseRequired) {
      const reason = `The connector ${settings.name} does not include ${formatDestination(command.destination)}`;
      const exception = toThrowable(new SteadywireError('NOT_AUTHORIZED', reason));
      link.write(ExceptionResponse.create({ correlationId: command.commandId, exception }));
    }
  };
}

function isAllowedBack(command: Command, scope: Scope): boolean {
  switch (command.kind) {
    case 'Message':
      return membersOf(command.destination).every((member) => scope.carries(member));
    case 'ConsumerInfo':
      return command.subscriptionName === null && membersOf(command.destination).every(tellsOfDemand);
    case 'MessageAck':
      return true;
    default:
      // Its login, session and producer are not needed.
      return false;
  }
}
