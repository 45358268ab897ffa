import { messageOf, SteadywireError } from '@steadywire/errors';
import {
  endpoints,
  type FailoverOptions,
  type FailoverUri,
  isSecure,
  nameOf,
  parseLearnedAddress,
  type UriNode,
  withNestedOptions,
} from '@steadywire/uri';
import { atMost, type Deferred, deferred } from '../deferred.ts';
import { MAX_LEARNED } from '../discovery/agent.ts';
import { type DiscoverySettings, describeAgent, discover, isAgent } from '../discovery/discover.ts';
import { readAddressList } from './address-list.ts';

/** How long a pass with no address waits for the agents to find one: three of multicast's usual announcements. */
const SEARCH_TIME = 1500;

/** Something that a failover can connect to: a broker, or a nested composite. */
export interface Address {
  /** Its endpoints, without options. Two addresses with one name are the same. */
  readonly name: string;
  readonly node: UriNode;
}

export interface UriPoolHost {
  readonly signal: AbortSignal;
  readonly discovery: DiscoverySettings;
  warn(warning: SteadywireError): void;
  /** An agent has found an address that it did not list before. */
  onDiscovered(): void;
}

type Source = 'redirect' | 'cluster' | 'list' | 'configured' | 'discovered';

/** The addresses that a failover knows, from its string and from outside, and the order in which to try them. */
export class UriPool {
  readonly #node: FailoverUri;
  readonly #options: FailoverOptions;
  readonly #host: UriPoolHost;
  readonly #agents: readonly UriNode[];
  /** In order of preference. Learned addresses never replace the configured ones, which remain the fallback. */
  readonly #sources: Record<Source, readonly Address[]> = {
    redirect: [],
    cluster: [],
    list: [],
    configured: [],
    discovered: [],
  };
  /** Present once the agents run. Resolves at their next find. */
  #nextFind: Deferred<void> | undefined;
  #lastListFailure: string | undefined;

  constructor(node: FailoverUri, options: FailoverOptions, host: UriPoolHost) {
    this.#node = node;
    this.#options = options;
    this.#host = host;
    this.#agents = node.members.filter((member) => isAgent(member, host.discovery.plugins));
    this.#sources.configured = node.members
      .filter((member) => !this.#agents.includes(member))
      .map((member) => this.#toAddress(member));
  }

  /** Every address, once. The one that has just failed goes last. */
  inOrder(lastFailed?: Address): Address[] {
    const byName = new Map(
      Object.values(this.#sources)
        .flat()
        .map((address) => [address.name, address]),
    );
    const rank = (address: Address, index: number): number => {
      if (address.name === lastFailed?.name) return Number.MAX_SAFE_INTEGER;
      return (this.#options.randomize ? Math.random() : index) - (this.isPriority(address) ? byName.size : 0);
    };
    return [...byName.values()]
      .map((address, index) => ({ address, rank: rank(address, index) }))
      .sort((a, b) => a.rank - b.rank)
      .map(({ address }) => address);
  }

  isPriority({ name, node }: Address): boolean {
    const { priorityBackup, priorityURIs } = this.#options;
    if (!priorityBackup) return false;
    if (priorityURIs) return endpoints(node).some((endpoint) => priorityURIs.includes(endpoint));
    return name === (this.#sources.configured[0] ?? this.#sources.list[0] ?? this.#sources.discovered[0])?.name;
  }

  /** Takes a comma-separated list from a broker. Returns its first address, if the list is not the one before. */
  learn(source: 'redirect' | 'cluster', list: string, current: Address): Address | undefined {
    const requireTls = this.#host.discovery.requireTls || isSecure(current.node);
    const nodes = list.split(',', MAX_LEARNED).flatMap((text): UriNode[] => {
      try {
        return text.trim() ? [parseLearnedAddress(text, { requireTls })] : [];
      } catch (cause) {
        this.#host.warn(
          new SteadywireError('INVALID_URI', `Ignored an address from ${current.name}: ${messageOf(cause)}`, { cause }),
        );
        return [];
      }
    });
    return this.#replace(source, nodes);
  }

  /** Brings the addresses up to date before a pass. Returns the first of `updateURIsURL`, if its list has changed. */
  async refresh(signal: AbortSignal): Promise<Address | undefined> {
    const first = await this.#readList(signal);
    if (this.#agents.length > 0) await this.#search();
    return first;
  }

  async #search(): Promise<void> {
    const isEmpty = (): boolean => Object.values(this.#sources).every(({ length }) => length === 0);
    const nextFind = this.#nextFind ?? this.#startAgents();
    if (isEmpty()) await atMost(SEARCH_TIME, nextFind.promise);
    if (!isEmpty()) return;
    throw new SteadywireError('CONNECT_FAILED', `No broker found in ${this.#agents.map(describeAgent).join(' or ')}`);
  }

  #startAgents(): Deferred<void> {
    const { signal, discovery, warn } = this.#host;
    const firstFind = deferred();
    this.#nextFind = firstFind;
    signal.throwIfAborted();
    signal.addEventListener('abort', () => this.#nextFind?.resolve());
    discover(this.#agents, {
      ...discovery,
      signal,
      onWarning: warn,
      onChange: (found) => {
        const known = new Set(this.#sources.discovered.map(({ name }) => name));
        this.#sources.discovered = found.map(({ node }) => this.#toAddress(node));
        if (found.every(({ name }) => known.has(name))) return;
        this.#nextFind?.resolve();
        this.#nextFind = deferred();
        this.#host.onDiscovered();
      },
    });
    return firstFind;
  }

  /** A failure keeps the last good list, and is reported once. */
  async #readList(signal: AbortSignal): Promise<Address | undefined> {
    const { updateURIsURL } = this.#options;
    if (updateURIsURL === undefined) return undefined;
    try {
      const nodes = await readAddressList(updateURIsURL, this.#host.discovery.requireTls, signal);
      this.#lastListFailure = undefined;
      return this.#replace('list', nodes.slice(0, MAX_LEARNED));
    } catch (cause) {
      const message = `Could not read updateURIsURL: ${messageOf(cause)}`;
      if (message !== this.#lastListFailure && !signal.aborted)
        this.#host.warn(new SteadywireError('CONNECT_FAILED', message, { cause }));
      this.#lastListFailure = message;
      return undefined;
    }
  }

  #replace(source: Source, nodes: readonly UriNode[]): Address | undefined {
    const members = (addresses: readonly Address[]): string =>
      addresses
        .map(({ name }) => name)
        .sort()
        .join();
    const before = members(this.#sources[source]);
    const addresses = nodes.map((node) => this.#toAddress(node));
    this.#sources[source] = addresses;
    return members(addresses) === before ? undefined : addresses[0];
  }

  #toAddress(member: UriNode): Address {
    const name = nameOf(member);
    // An address that is also in the string keeps the options written there.
    const configured = this.#sources.configured.find((address) => address.name === name);
    return configured ?? { name, node: withNestedOptions(this.#node, member) };
  }
}
