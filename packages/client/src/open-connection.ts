import { SteadywireError } from '@steadywire/errors';
import {
  createStack,
  describeAgent,
  Identity,
  isAgent,
  type OpenEmbedded,
  prepareTls,
  type StackContext,
  tlsOptionsOf,
} from '@steadywire/transports';
import { clientOptions, type FailoverUri, isSecure, nameOf, nodesOf, type UriNode } from '@steadywire/uri';
import { invalidArgument } from './checks.ts';
import type { ConnectOptions } from './connect-options.ts';
import { Connection } from './connection.ts';
import type { Reporter } from './reporter.ts';
import { limitWait } from './wait.ts';

/** Builds the stack that a connection string describes, and starts to connect. */
export function openConnection(
  tree: UriNode,
  options: ConnectOptions,
  reporter: Reporter,
  openEmbedded?: OpenEmbedded,
): Connection {
  const settings = clientOptions(tree);
  const { username = settings['jms.userName'], password = settings['jms.password'], plugins } = options;
  const tls = tlsOptionsOf(tree, options.tls);
  const agents = nodesOf(tree).filter((node) => isAgent(node, plugins));
  const shadowed = nodesOf(tree).find(({ kind, scheme }) => kind !== 'custom' && plugins?.[scheme]);
  if (shadowed) throw invalidArgument(`A plug-in cannot replace the built-in scheme ${shadowed.scheme}`);
  if (tls) assertEncrypted(tree, options.tls ? 'The tls option' : 'A trust store or key store');
  if (agents.includes(tree)) {
    throw new SteadywireError(
      'INVALID_URI',
      `${tree.scheme}:// only finds brokers; write discovery:(${tree.scheme}://...)`,
    );
  }
  const identity = new Identity({
    clientId: options.clientId ?? settings['jms.clientID'],
    clientIdPrefix: settings['jms.clientIDPrefix'],
    credentials: options.credentials ?? (() => ({ username, password })),
  });
  // Tests swap a string for vm:// and keep its options, on machines that lack the certificates.
  const isInProcess = nodesOf(tree).every((node) => 'members' in node || node.kind === 'vm' || node.kind === 'peer');
  const checkedTls = prepareTls(tree, isInProcess && !nodesOf(tree).some(hasAddressList) ? undefined : tls);
  const context: StackContext = {
    identity,
    tls: checkedTls,
    plugins,
    openEmbedded,
    // Otherwise any datagram could lead a client that was set up for TLS to send its password in the clear.
    requireTls: tls !== undefined,
    groupCommit: options.groupCommit ?? settings['jms.groupCommit'],
    maxCacheSize: settings.maxCacheSize,
    trace: (uri, direction, frame) => reporter.trace(uri, direction, frame),
  };
  // createStack may throw, and nothing waits for the check then.
  checkedTls.catch(() => {});
  const transport = createStack('members' in tree ? tree : withoutReconnecting(tree), context);
  checkedTls.catch((error) => transport.destroy(error));

  const cancelLimit = limitWait(options, ({ code, message, cause }) => {
    const lastFailure = transport.status.retry?.cause;
    const search = agents.length > 0 && `No broker has answered from ${agents.map(describeAgent).join(' or ')}`;
    const detail = lastFailure?.message ?? search;
    const reason = `Could not connect. ${message}${detail ? `: ${detail}` : ''}`;
    transport.destroy(new SteadywireError(code, reason, { cause: lastFailure ?? cause }));
  });
  const connection = new Connection(transport, identity, settings, reporter);
  connection.linked.finally(cancelLimit).catch(() => {});
  return connection;
}

const hasAddressList = (node: UriNode): boolean => 'updateURIsURL' in node.options;

/** Refuses TLS settings that could never apply, since whoever gave them believes that the link is encrypted. */
function assertEncrypted(tree: UriNode, subject: string): void {
  const leaves = nodesOf(tree).filter((node) => !('members' in node) || hasAddressList(node));
  const [first] = leaves;
  if (!first || isSecure(tree) || leaves.some(({ kind }) => kind !== 'socket' && kind !== 'dns')) return;
  const cure = first.kind === 'dns' ? 'add ?ssl=true' : 'use ssl://';
  throw invalidArgument(`${subject} has no effect on ${first.scheme}://, which is not encrypted; ${cure}`);
}

/** A lone address is a failover of one that never reconnects, so that what is sent before it connects is kept for it. */
function withoutReconnecting(node: UriNode): FailoverUri {
  const options = { maxReconnectAttempts: 0, updateURIsSupported: false, reconnectSupported: false };
  return { kind: 'failover', scheme: 'failover', members: [node], options };
}

/** Adds the likely cure to the error that ended a lone address. */
export function explainEnd(tree: UriNode, cause: SteadywireError): SteadywireError {
  if (tree.kind !== 'socket' || (cause.code !== 'CONNECTION_LOST' && cause.code !== 'CONNECT_FAILED')) return cause;
  const advice = `A bare ${tree.scheme}:// address does not reconnect; write failover:(${nameOf(tree)}) for that`;
  return new SteadywireError(cause.code, `${cause.message}. ${advice}`, { cause });
}
