import { startFaultProxy } from '@steadywire/testing';
import { startActiveMqPair } from '../../support/index.ts';
import { ONE_STORE_RULES } from '../rules.ts';
import { failoverOver, type Site, type Topology } from '../topology.ts';

/** Two real brokers over one KahaDB store, each behind a proxy. */
export async function startPairSite(name: string): Promise<Site & AsyncDisposable> {
  const brokers = await startActiveMqPair();
  const proxies = await Promise.all(brokers.brokers.map(({ uri }) => startFaultProxy(uri)));
  return {
    name,
    proxies,
    consumerUri: failoverOver(proxies),
    directUri: brokers.uri,
    async kill() {
      await brokers.failOver('kill');
    },
    async freeze(pause) {
      const active = await brokers.active();
      active.freeze();
      await pause();
      active.thaw();
    },
    async [Symbol.asyncDispose]() {
      await brokers[Symbol.asyncDispose]();
      await Promise.all(proxies.map((proxy) => proxy.close()));
    },
  };
}

export const pair: Topology = {
  rules: ONE_STORE_RULES,
  async start() {
    const site = await startPairSite('pair');
    return { sites: [site], producerUri: failoverOver(site.proxies), [Symbol.asyncDispose]: site[Symbol.asyncDispose] };
  },
};
