import { messageOf, SteadywireError } from '@steadywire/errors';
import {
  endpoints,
  type FailoverOptions,
  type FailoverUri,
  isSecure,
  parseLearnedAddress,
  type UriNode,
  withNestedOptions,
} from '@steadywire/uri';
import { readAddressList } from './address-list.ts';

/** How many addresses are kept from each source outside the connection string. */
const MAX_LEARNED = 64;

/** Something that a failover can connect to: a broker, or a nested composite. */
export interface Address {
  /** Its endpoints, without options. Two addresses with one name are the same. */
  readonly name: string;
  readonly node: UriNode;
}

type Source = 'redirect' | 'cluster' | 'list' | 'configured';

/** The addresses that a failover knows, from its string and from outside, and the order in which to try them. */
export class AddressBook {
  readonly #node: FailoverUri;
  readonly #options: FailoverOptions;
  readonly #warn: (warning: SteadywireError) => void;
  /** In order of preference. Learned addresses never replace the configured ones, which remain the fallback. */
  readonly #sources: Record<Source, readonly Address[]> = { redirect: [], cluster: [], list: [], configured: [] };
  #lastListFailure: string | undefined;

  constructor(node: FailoverUri, options: FailoverOptions, warn: (warning: SteadywireError) => void) {
    this.#node = node;
    this.#options = options;
    this.#warn = warn;
    this.#sources.configured = node.members.map((member) => this.#toAddress(member));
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
    return name === (this.#sources.configured[0] ?? this.#sources.list[0])?.name;
  }

  /** Takes a comma-separated list from a broker. Returns its first address, if the list is not the one before. */
  learn(source: 'redirect' | 'cluster', list: string, current: Address): Address | undefined {
    const requireTls = isSecure(this.#node) || isSecure(current.node);
    const nodes = list.split(',', MAX_LEARNED).flatMap((text): UriNode[] => {
      try {
        return text.trim() ? [parseLearnedAddress(text, { requireTls })] : [];
      } catch (cause) {
        this.#warn(
          new SteadywireError('INVALID_URI', `Ignored an address from ${current.name}: ${messageOf(cause)}`, { cause }),
        );
        return [];
      }
    });
    return this.#replace(source, nodes);
  }

  /** Reads `updateURIsURL`, if set. A failure keeps the last good list, and is reported once. */
  async refresh(signal: AbortSignal): Promise<Address | undefined> {
    const { updateURIsURL } = this.#options;
    if (updateURIsURL === undefined) return undefined;
    try {
      const nodes = await readAddressList(updateURIsURL, isSecure(this.#node), signal);
      this.#lastListFailure = undefined;
      return this.#replace('list', nodes.slice(0, MAX_LEARNED));
    } catch (cause) {
      const message = `Could not read updateURIsURL: ${messageOf(cause)}`;
      if (message !== this.#lastListFailure && !signal.aborted)
        this.#warn(new SteadywireError('CONNECT_FAILED', message, { cause }));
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
    const name = endpoints(member).join();
    // An address that is also in the string keeps the options written there.
    const configured = this.#sources.configured.find((address) => address.name === name);
    return configured ?? { name, node: withNestedOptions(this.#node, member) };
  }
}
