import { SteadywireError } from '@steadywire/errors';
import type { BackoffPolicy } from '@steadywire/transports';
import {
  type FailoverUri,
  failoverOptions,
  ignoredOptions,
  type MulticastUri,
  multicastOptions,
  nodesOf,
  parseMulticastUri,
  parseUri,
  type SocketUri,
  type UriNode,
  withNestedOptions,
} from '@steadywire/uri';

const MIN_CONNECT_TIME = 5000;
const CONNECTABLE = ['socket', 'failover', 'multicast', 'dns'];
const RECONNECT_OPTIONS = [
  'initialReconnectDelay',
  'maxReconnectDelay',
  'useExponentialBackOff',
  'backOffMultiplier',
  'maxReconnectAttempts',
];

/** How a bridge that has failed is reconnected. */
export interface BridgeReconnectPolicy extends BackoffPolicy {
  /** At 0 or -1, a broker is never given up. */
  readonly maxReconnectAttempts: number;
  /** A bridge that ends sooner counts as a failed attempt. */
  readonly minConnectTime: number;
}

/** What a connector's `uri` says. */
export interface ConnectorAddress {
  readonly root: UriNode;
  /** What to discover brokers from. */
  readonly members: readonly UriNode[];
  readonly policy: BridgeReconnectPolicy;
  /** Options that only a client has use for. */
  readonly unused: readonly string[];
}

/** Throws INVALID_URI, or INVALID_CONFIG for a scheme that a bridge cannot connect to. */
export function parseConnectorAddress(uri: string): ConnectorAddress {
  const root = /^\s*multicast:/i.test(uri) ? parseMulticastUri(uri) : parseUri(uri);
  const members = root.kind === 'failover' && root.scheme === 'discovery' ? root.members : [root];
  for (const node of members.flatMap(nodesOf)) {
    const isChoice = node.kind === 'failover' && node.scheme !== 'static';
    const stray = nodesOf(node).find(({ kind }) => !(isChoice ? ['socket', 'failover'] : CONNECTABLE).includes(kind));
    if (!stray) continue;
    const advice = 'use static:(...), masterslave:(...) or multicast://';
    throw new SteadywireError('INVALID_CONFIG', `A network connector cannot use ${stray.scheme}: there; ${advice}`);
  }
  return { root, members, policy: policyOf(root), unused: unusedOptions(root) };
}

/** These may be written on any kind of root, and have the defaults that they have on a failover. */
function policyOf(root: UriNode): BridgeReconnectPolicy {
  const options: FailoverUri['options'] & { minConnectTime?: unknown } = root.options;
  const minConnectTime = Number(options.minConnectTime ?? MIN_CONNECT_TIME);
  return { ...failoverOptions({ kind: 'failover', scheme: 'static', members: [], options }), minConnectTime };
}

function unusedOptions(root: UriNode): string[] {
  const harmless = [...RECONNECT_OPTIONS, 'randomize', ...ignoredOptions(root).map(({ name }) => name)];
  const isUnused = (node: UriNode, [name, value]: [string, unknown]): boolean => {
    if (name.startsWith('jms.')) return true;
    // An option set to false asks for nothing, so it is not reported as unused.
    return node.kind === 'failover' && value !== false && !name.includes('.') && !harmless.includes(name);
  };
  const entries = nodesOf(root).flatMap((node) => Object.entries(node.options).filter((each) => isUnused(node, each)));
  return [...new Set(entries.map(([name]) => name))];
}

/** The addresses of one remote broker, in the order in which to try them now. */
export function addressesOf(node: UriNode): SocketUri[] {
  if (node.kind !== 'failover') return node.kind === 'socket' ? [node] : [];
  const { randomize } = failoverOptions(node);
  return node.members
    .map((member, index) => ({ member, rank: randomize ? Math.random() : index }))
    .sort((a, b) => a.rank - b.rank)
    .flatMap(({ member }) => addressesOf(withNestedOptions(node, member)));
}

export function isLoopback(host: string | undefined): boolean {
  return host !== undefined && /^(127(\.\d+){3}|::1|localhost)$/.test(host);
}

/**
 * Whether an announcement comes from another machine, although the group is limited to the loopback interface. A socket
 * receives those as soon as any other program joins the same address on another interface.
 */
export function isFromAnotherMachine(found: UriNode, group: MulticastUri): boolean {
  return isLoopback(multicastOptions(group).interface) && !(found.kind === 'socket' && isLoopback(found.host));
}
