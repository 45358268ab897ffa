import { startActiveMqPair } from '../../support/index.ts';
import { ONE_STORE_RULES } from '../rules.ts';
import type { Site, Topology } from '../topology.ts';
import { clusterOf, siteOf } from './sites.ts';

/** Two real brokers over one KahaDB store, each behind a proxy. */
export async function startPairSite(name: string): Promise<Site & AsyncDisposable> {
  return siteOf(name, await startActiveMqPair());
}

export const pair: Topology = {
  rules: ONE_STORE_RULES,
  async start() {
    return clusterOf([await startPairSite('pair')]);
  },
};
