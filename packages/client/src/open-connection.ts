import { SteadywireError } from '@steadywire/errors';
import { createStack, Identity, type StackContext } from '@steadywire/transports';
import { clientOptions, endpoints, type FailoverUri, isSecure, type UriNode } from '@steadywire/uri';
import { invalidArgument } from './checks.ts';
import type { ConnectOptions } from './connect-options.ts';
import { Connection } from './connection.ts';
import type { Reporter } from './events.ts';
import { limitWait } from './wait.ts';

/** Builds the stack that a connection string describes, and starts to connect. */
export function openConnection(tree: UriNode, options: ConnectOptions, reporter: Reporter): Connection {
  const settings = clientOptions(tree);
  const { username = settings['jms.userName'], password = settings['jms.password'], tls } = options;
  if (tls && tree.kind === 'socket' && !isSecure(tree)) {
    throw invalidArgument(`The tls option has no effect on ${tree.scheme}://, which is not encrypted; use ssl://`);
  }
  const identity = new Identity({
    clientId: options.clientId ?? settings['jms.clientID'],
    clientIdPrefix: settings['jms.clientIDPrefix'],
    credentials: options.credentials ?? (() => ({ username, password })),
  });
  const context: StackContext = {
    identity,
    tls,
    groupCommit: options.groupCommit ?? settings['jms.groupCommit'],
    trace: (uri, direction, frame) => reporter.trace(uri, direction, frame),
  };
  const transport = createStack('members' in tree ? tree : withoutReconnecting(tree), context);

  const cancelLimit = limitWait(options, ({ code, message, cause }) => {
    const lastFailure = transport.status.retry?.cause;
    const reason = `Could not connect. ${message}${lastFailure ? `: ${lastFailure.message}` : ''}`;
    transport.destroy(new SteadywireError(code, reason, { cause: lastFailure ?? cause }));
  });
  const connection = new Connection(transport, identity, settings, reporter);
  connection.linked.then(cancelLimit, cancelLimit);
  return connection;
}

/** A lone address is a failover of one that never reconnects, so that what is sent before it connects is kept for it. */
function withoutReconnecting(node: UriNode): FailoverUri {
  const options = { maxReconnectAttempts: 0, updateURIsSupported: false, reconnectSupported: false };
  return { kind: 'failover', scheme: 'failover', members: [node], options };
}

/** Adds the likely cure to the error that ended a lone address. */
export function explainEnd(tree: UriNode, cause: SteadywireError): SteadywireError {
  if (tree.kind !== 'socket' || (cause.code !== 'CONNECTION_LOST' && cause.code !== 'CONNECT_FAILED')) return cause;
  const advice = `A bare ${tree.scheme}:// address does not reconnect; write failover:(${endpoints(tree).join()}) for that`;
  return new SteadywireError(cause.code, `${cause.message}. ${advice}`, { cause });
}
