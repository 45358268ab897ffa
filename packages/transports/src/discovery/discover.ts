import { messageOf, printable, SteadywireError } from '@steadywire/errors';
import {
  multicastOptions,
  nameOf,
  parseLearnedAddress,
  type SocketUri,
  type UriNode,
  withNestedOptions,
} from '@steadywire/uri';
import { type BackoffPolicy, retryWithBackoff } from '../backoff.ts';
import type { AgentPlugin, Plugins } from '../plugins.ts';
import { type Agent, MAX_LEARNED, type OnWarning } from './agent.ts';
import { dnsAgent } from './dns.ts';
import { multicastAgent } from './multicast.ts';
import { describeGroup } from './multicast-socket.ts';

const RESTART: BackoffPolicy = {
  initialReconnectDelay: 500,
  maxReconnectDelay: 30_000,
  useExponentialBackOff: true,
  backOffMultiplier: 2,
};

/** What agents need to know beyond their own addresses. */
export interface DiscoverySettings {
  /** Whether an address from the network is ignored unless it uses TLS. */
  readonly requireTls: boolean;
  /** The application's own schemes. */
  readonly plugins?: Plugins | undefined;
}

/** A broker, or a composite that stands for one. */
export interface Found {
  /** Its endpoints, without options. Two with one name are the same. */
  readonly name: string;
  /** What to build a stack from. */
  readonly node: UriNode;
  /** The member of the string that gave it. */
  readonly source: UriNode;
}

/** The options of `discover`. */
export interface DiscoverOptions extends DiscoverySettings {
  /** Stops the agents. */
  readonly signal: AbortSignal;
  /** Gets the whole list, each name once: first before `discover` returns, then at each change. */
  onChange(found: readonly Found[]): void;
  /** Gets an agent's fault, once for as long as it stays the same. */
  readonly onWarning: OnWarning;
}

/** Whether a member is no address itself, but a way to find some. */
export function isAgent(node: UriNode, plugins: Plugins | undefined): boolean {
  return node.kind === 'multicast' || node.kind === 'dns' || agentPlugin(node, plugins) !== undefined;
}

/** Where an agent looks, for the error that says that it has found nothing. */
export function describeAgent(node: UriNode): string {
  return printable(node.kind === 'multicast' ? describeGroup(multicastOptions(node)) : nameOf(node));
}

/** The members, with each `static:` list replaced by its own. */
export function flattenLists(members: readonly UriNode[]): UriNode[] {
  return members.flatMap((node) =>
    node.kind === 'failover' && node.scheme === 'static'
      ? flattenLists(node.members.map((member) => withNestedOptions(node, member)))
      : [node],
  );
}

/**
 * Follows the brokers that some members stand for. `static:` gives each of its own, `masterslave:` one failover that
 * ends with its link, an agent whatever it finds, and anything else itself.
 */
export function discover(members: readonly UriNode[], options: DiscoverOptions): void {
  const parts = members.flatMap((source) => flattenLists([source]).map((node) => ({ source, node })));
  const lists = parts.map(({ node }): readonly UriNode[] => (isAgent(node, options.plugins) ? [] : [asBroker(node)]));
  let published: string | undefined;
  const publish = (): void => {
    const found = new Map<string, Found>();
    for (const [index, { source }] of parts.entries()) {
      for (const node of lists[index] ?? []) {
        const name = nameOf(node);
        if (!found.has(name)) found.set(name, { name, node, source });
      }
    }
    const names = [...found.keys()].join(' ');
    if (names === published || options.signal.aborted) return;
    published = names;
    options.onChange([...found.values()]);
  };

  publish();
  for (const [index, { node }] of parts.entries()) {
    const agent = agentOf(node, options);
    if (!agent) continue;
    supervise(agent, describeAgent(node), options, (brokers) => {
      lists[index] = brokers.slice(0, MAX_LEARNED);
      publish();
    });
  }
}

function asBroker(node: UriNode): UriNode {
  if (node.kind !== 'failover' || node.scheme !== 'masterslave') return node;
  return { ...node, options: { maxReconnectAttempts: 0, ...node.options } };
}

function agentPlugin(node: UriNode, plugins: Plugins | undefined): AgentPlugin | undefined {
  const plugin = node.kind === 'custom' ? plugins?.[node.scheme] : undefined;
  return plugin && 'discover' in plugin ? plugin : undefined;
}

function agentOf(node: UriNode, { plugins, requireTls }: DiscoverySettings): Agent<SocketUri> | undefined {
  if (node.kind === 'multicast') return multicastAgent(node, requireTls);
  if (node.kind === 'dns') return dnsAgent(node);
  const plugin = agentPlugin(node, plugins);
  if (!plugin || node.kind !== 'custom') return undefined;
  return ({ signal, update, warn }) => {
    const check = (address: string): SocketUri[] => {
      try {
        return [parseLearnedAddress(address, { requireTls })];
      } catch (error) {
        warn(error as Error);
        return [];
      }
    };
    const updateChecked = (addresses: readonly string[]): void =>
      update(addresses.slice(0, MAX_LEARNED).flatMap(check));
    return plugin.discover(node, { signal, warn, update: updateChecked });
  };
}

/** Restarts an agent that fails, and suppresses its duplicate warnings. */
function supervise(
  agent: Agent<SocketUri>,
  description: string,
  { signal, onWarning }: DiscoverOptions,
  onList: (brokers: readonly SocketUri[]) => void,
): void {
  // The faults seen before the last update, and since. Only one that is in neither set is reported.
  let [reported, current] = [new Set<string>(), new Set<string>()];
  const warn = (cause: unknown): void => {
    const message = `Discovery by ${description}: ${printable(messageOf(cause))}`;
    const isNew = !reported.has(message) && !current.has(message) && current.size < MAX_LEARNED;
    if (current.size < MAX_LEARNED) current.add(message);
    if (isNew && !signal.aborted) onWarning(new SteadywireError('DISCOVERY_FAILED', message, { cause }));
  };
  const update = (brokers: readonly SocketUri[]): void => {
    [reported, current] = [current, new Set()];
    onList(brokers);
  };
  const run = async (): Promise<void> => {
    try {
      await agent({ signal, update, warn });
    } catch (cause) {
      warn(cause);
      // The back-off would take a TypeError for a reason to give up.
      throw new Error('The agent failed', { cause });
    }
  };
  // It rejects only when the signal aborts.
  retryWithBackoff(run, { policy: RESTART, signal }).catch(() => {});
}
