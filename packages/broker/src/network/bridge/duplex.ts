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
import type { TransportConnection } from '../../clients/connection.ts';
import { toThrowable } from '../../refusal.ts';
import { membersOf } from '../../routing/patterns.ts';
import { Bridge, type BridgeHost, type BridgeOptions } from './bridge.ts';
import { parseSettings } from './duplex-settings.ts';
import { type BridgeScope, isDemandAdvisory } from './scope.ts';

/** At the accepting end: builds the reverse bridge to a broker that has logged in. */
export function startReverseBridge(
  host: BridgeHost,
  connection: TransportConnection,
  link: Link,
  remote: BrokerInfo,
): void {
  try {
    const settings = parseSettings(remote.networkProperties ?? '');
    const bridge = new Bridge({ host, settings, link, remote, connectionId: host.identity.nextConnectionId() });
    connection.intercept = (command) => bridge.receive(command);
    bridge.start();
  } catch (error) {
    connection.intercept = () => true;
    link.write(ConnectionError.create({ exception: toThrowable(error) }));
    link.end();
  }
}

/**
 * At the connecting end: serves the reverse bridge, with the rights of the connector's user. The remote broker has not
 * logged in here, so it may do only what a bridge needs: read advisories, and send what the connector includes.
 */
export function serveReverseBridge(
  { host, settings, link, remote }: BridgeOptions,
  scope: BridgeScope,
): (command: Command) => void {
  const clientId = `${settings.name}_${remote.brokerName}_inbound_duplex_${host.identity.name}`;
  const connection = host.localLogins.logIn(link, clientId, settings);
  link.on('drain', () => connection.drained());
  link.once('closed', () => connection.close());
  return (command) => {
    if (isAllowedInReverse(command, scope)) {
      connection.handle(command);
    } else if (command.kind === 'Message' && command.responseRequired) {
      const reason = `The connector ${settings.name} does not include ${formatDestination(command.destination)}`;
      const exception = toThrowable(new SteadywireError('NOT_AUTHORIZED', reason));
      link.write(ExceptionResponse.create({ correlationId: command.commandId, exception }));
    }
  };
}

function isAllowedInReverse(command: Command, scope: BridgeScope): boolean {
  switch (command.kind) {
    case 'Message':
      return membersOf(command.destination).every((member) => scope.carries(member));
    case 'ConsumerInfo':
      return command.subscriptionName === null && membersOf(command.destination).every(isDemandAdvisory);
    case 'MessageAck':
      return true;
    default:
      // Its login, session and producer are not needed.
      return false;
  }
}
