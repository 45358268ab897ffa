import { SteadywireError } from '@steadywire/errors';
import { atMost, SendQueue } from '@steadywire/transports';
import { clientOptions, nameOf, nodesOf, parseUri, type UriNode, withNestedOptions } from '@steadywire/uri';
import { EventEmitter } from 'eventemitter3';
import { openConnection } from '../open-connection.ts';
import { Reporter } from '../reporter.ts';
import type { StatsContext } from './context.ts';
import type { BrokerAccess } from './exchange.ts';
import type { DestinationStats } from './types.ts';

/** How long one broker of a fanout has to accept a login, so that a dead one does not hide the others. */
const LOGIN_TIMEOUT = 5000;
const SILENT = { debug() {}, info() {}, warn() {}, error() {} };

/** The part of the string that a member stands for, with the options that it inherits. */
function nodeOf(parent: UriNode, name: string): UriNode | undefined {
  if (!('members' in parent)) return undefined;
  for (const member of parent.members.map((each) => withNestedOptions(parent, each))) {
    const isOneBroker = nodesOf(member).every(({ kind, scheme }) => kind !== 'fanout' && scheme !== 'static');
    const found = isOneBroker && nameOf(member) === name ? member : nodeOf(member, name);
    if (found) return found;
  }
  return undefined;
}

/** A fanout sends a queue's message to one broker, and hides which replied. So each is asked on a link of its own. */
export async function withMember<T>(
  { tree, options, openEmbedded }: StatsContext,
  name: string,
  signal: AbortSignal,
  work: (access: BrokerAccess) => Promise<T>,
): Promise<T> {
  const settings = clientOptions(tree);
  const { username = settings['jms.userName'], password = settings['jms.password'] } = options;
  // A discovered broker is not in the string.
  const node = nodeOf(tree, name) ?? parseUri(name.includes(',') ? `failover:(${name})` : name);
  const connection = openConnection(
    node,
    { ...options, username, password, clientId: undefined, timeout: LOGIN_TIMEOUT, signal },
    new Reporter(new EventEmitter(), SILENT),
    openEmbedded,
  );
  const { transport } = connection;
  const queue = new SendQueue();
  transport.on('closed', (cause) => connection.end(cause)).takeFrom(queue);
  try {
    await connection.linked;
    const result = await work({ connection, queue });
    await atMost(LOGIN_TIMEOUT, transport.close());
    return result;
  } finally {
    connection.end(new SteadywireError('CLOSED', 'The statistics have been read'));
  }
}

/** The rows of all members. Stock brokers are all called localhost, so a name that several share gains the address. */
export function tellApart(addresses: readonly string[], members: readonly DestinationStats[][]): DestinationStats[] {
  const names = members.map(([row]) => row?.broker);
  return members.flatMap((rows, index) => {
    const isShared = names.some((name, other) => other !== index && name === names[index]);
    return isShared ? rows.map((row) => ({ ...row, broker: `${row.broker} at ${addresses[index]}` })) : rows;
  });
}
