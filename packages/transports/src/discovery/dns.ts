import type { Resolver } from 'node:dns/promises';
import { isIP } from 'node:net';
import { setTimeout as delay } from 'node:timers/promises';
import { type DnsUri, dnsOptions, parseLearnedAddress, type SocketUri } from '@steadywire/uri';
import type { Agent } from './agent.ts';

const QUERY = { timeout: 2000, tries: 2 };
/** Until a first answer there is no list to fall back on, so the next look-up comes sooner. */
const EMPTY_INTERVAL = 1000;
const NO_SUCH_RECORD = new Set(['ENODATA', 'ENOTFOUND']);

/** Lists the brokers behind a name: one for each A and AAAA record, or for each SRV record. */
export function dnsAgent(node: DnsUri): Agent<SocketUri> {
  const { refreshInterval } = dnsOptions(node);
  return async ({ signal, update, warn }) => {
    const lookup = new Lookup(node, signal, warn);
    let hasList = false;
    for (;;) {
      try {
        update(await lookup.brokers());
        hasList = true;
      } catch (error) {
        warn(error as Error);
      }
      await delay(hasList ? refreshInterval : Math.min(refreshInterval, EMPTY_INTERVAL), undefined, { signal });
    }
  };
}

class Lookup {
  readonly #node: DnsUri;
  readonly #scheme: 'ssl' | 'tcp';
  // Its own resolver can be cancelled, so that a mute server does not hold the process after close().
  readonly #resolver: Resolver;
  readonly #signal: AbortSignal;
  readonly #onStale: (error: Error) => void;
  /** The last answer to each question, for when only some of a round's questions fail. */
  #previous = new Map<string, string[]>();
  #answers = new Map<string, string[]>();

  constructor(node: DnsUri, signal: AbortSignal, onStale: (error: Error) => void) {
    const dns = process.getBuiltinModule('node:dns');
    this.#node = node;
    this.#scheme = dnsOptions(node).ssl ? 'ssl' : 'tcp';
    this.#signal = signal;
    this.#onStale = onStale;
    this.#resolver = new dns.promises.Resolver(QUERY);
    this.#resolver.setServers(dns.getServers());
    signal.addEventListener('abort', () => this.#resolver.cancel(), { once: true });
  }

  /** Never empty: a service with no broker left looks the same as a resolver that has lost its zone. */
  async brokers(): Promise<SocketUri[]> {
    this.#answers = new Map();
    const { host, port } = this.#node;
    const brokers = port === undefined ? await this.#bySrv(host) : await this.#byAddress(host, port);
    if (brokers.length === 0) throw new Error('the name has no usable record');
    this.#previous = this.#answers;
    return brokers;
  }

  async #byAddress(name: string, port: number): Promise<SocketUri[]> {
    const addresses = await this.#addressesOf(name);
    return addresses.sort().map((host) => this.#broker(host, port, name));
  }

  async #bySrv(name: string): Promise<SocketUri[]> {
    const records = (await this.#resolver.resolveSrv(name))
      // A target of "." says that the service is not offered.
      .filter((record) => record.name !== '')
      .sort((a, b) => a.priority - b.priority || b.weight - a.weight || a.name.localeCompare(b.name));
    const domain = name.replace(/^(_[^.]+\.)+|\.$/g, '').toLowerCase();
    const found = await Promise.allSettled(
      records.map(async (record) => {
        const { host, port } = parseLearnedAddress(`tcp://${record.name}:${record.port}`, { requireTls: false });
        const addresses = await this.#addressesOf(host);
        // One address, and the same each time, or a broker would count twice or seem to move.
        const [address = host] = addresses.sort((a, b) => isIP(a) - isIP(b) || a.localeCompare(b));
        // DNS is not trusted, so a target outside the domain must prove that it speaks for the domain.
        return [this.#broker(address, port, host.toLowerCase().endsWith(`.${domain}`) ? host : domain)];
      }),
    );
    return anyOf(found);
  }

  async #addressesOf(name: string): Promise<string[]> {
    const answers = await Promise.allSettled([this.#ask(name, 'A'), this.#ask(name, 'AAAA')]);
    const addresses = anyOf(answers);
    if (addresses.length > 0) return addresses;
    this.#signal.throwIfAborted();
    // Only the system's resolver knows the search domains and the hosts file.
    const found = await process.getBuiltinModule('node:dns').promises.lookup(name, { all: true });
    return found.map(({ address }) => address);
  }

  async #ask(name: string, type: 'A' | 'AAAA'): Promise<string[]> {
    const question = `${type} ${name}`;
    const addresses = await this.#resolver.resolve(name, type).catch((error: NodeJS.ErrnoException) => {
      if (NO_SUCH_RECORD.has(error.code ?? '')) return [];
      const last = this.#previous.get(question);
      if (!last) throw error;
      this.#onStale(error);
      return last;
    });
    this.#answers.set(question, addresses);
    return addresses;
  }

  #broker(host: string, port: number, serverName: string): SocketUri {
    return { kind: 'socket', scheme: this.#scheme, host, port, serverName: serverName.replace(/\.$/, ''), options: {} };
  }
}

/** The values that there are, or else the first failure. */
function anyOf<T>(results: readonly PromiseSettledResult<T[]>[]): T[] {
  const values = results.flatMap((result) => (result.status === 'fulfilled' ? result.value : []));
  const failure = results.find((result) => result.status === 'rejected');
  if (values.length === 0 && failure) throw failure.reason;
  return values;
}
