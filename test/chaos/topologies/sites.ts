import { startFaultProxy } from '@steadywire/testing';
import { atDistance } from '../distance.ts';
import { type Cluster, failoverOver, type Site } from '../topology.ts';

/** A broker in a process of its own, which keeps its address and its store when it is started again. */
export interface BrokerProcess extends AsyncDisposable {
  readonly uri: string;
  /** The log of its latest run. */
  readonly log?: readonly string[];
  start(): Promise<unknown>;
  kill(): Promise<unknown>;
  stop(): Promise<unknown>;
  freeze(): void;
  thaw(): void;
}

/** Brokers with one store between them, of which one serves at a time. */
export interface BrokerSet extends AsyncDisposable {
  readonly uri: string;
  readonly brokers: readonly BrokerProcess[];
  active(): Promise<BrokerProcess>;
  /** Ends the active broker, and resolves when one serves again and could itself be replaced. */
  failOver(how: 'kill' | 'stop'): Promise<unknown>;
}

/** Warnings of lost links, which the faults explain, and those of every start: limits above the machine's, and JDBC tables. */
const NOISE =
  /Transport Connection to|Transport failed|Failed to add Connection|resetting to|(relation|table) "activemq_/;

/** Puts each broker behind a proxy, `roundTrip` milliseconds away. */
export async function siteOf(name: string, set: BrokerSet, roundTrip = 0): Promise<Site & AsyncDisposable> {
  const routes = await Promise.all(set.brokers.map(({ uri }) => atDistance(uri, roundTrip)));
  const proxies = await Promise.all(routes.map(({ uri }) => startFaultProxy(uri)));
  const logs = new Set<readonly string[]>();
  const keepLogs = (): void => {
    for (const { log = [] } of set.brokers) logs.add(log);
  };
  return {
    name,
    proxies,
    consumerUri: failoverOver(proxies),
    directUri: set.uri,
    async restart(how) {
      keepLogs();
      await set.failOver(how);
    },
    async freeze(pause) {
      const active = await set.active();
      active.freeze();
      await pause();
      active.thaw();
    },
    warnings() {
      keepLogs();
      return [...logs]
        .flat()
        .filter((line) => /WARN|ERROR|OutOfMemoryError|fatal error/.test(line) && !NOISE.test(line));
    },
    async [Symbol.asyncDispose]() {
      await set[Symbol.asyncDispose]();
      await Promise.all(proxies.map((proxy) => proxy.close()));
      for (const route of routes) route[Symbol.dispose]();
    },
  };
}

/** One broker, which is started again when it is ended. */
export function loneSite(name: string, broker: BrokerProcess, roundTrip = 0): Promise<Site & AsyncDisposable> {
  const set: BrokerSet = {
    uri: broker.uri,
    brokers: [broker],
    active: async () => broker,
    async failOver(how) {
      await broker[how]();
      await broker.start();
    },
    [Symbol.asyncDispose]: () => broker[Symbol.asyncDispose](),
  };
  return siteOf(name, set, roundTrip);
}

/** Producers send to the first site, and consumers read from the last. `others` end with the sites. */
export function clusterOf(sites: readonly (Site & AsyncDisposable)[], ...others: AsyncDisposable[]): Cluster {
  return {
    sites: sites.map((site) => (site === sites.at(-1) ? site : { ...site, consumerUri: undefined })),
    producerUri: failoverOver(sites[0].proxies),
    async [Symbol.asyncDispose]() {
      for (const resource of [...others, ...sites]) await resource[Symbol.asyncDispose]();
    },
  };
}
