import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from 'steadywire';
import { startActiveMq } from '../../support/index.ts';
import type { History } from '../history.ts';
import { noneLost, ONE_STORE_RULES } from '../rules.ts';
import { addressOf, type Cluster, failoverOver, type Site, type Topology } from '../topology.ts';
import { startPairSite } from './pair.ts';
import { loneSite } from './sites.ts';

const POLL_INTERVAL = 10;

async function startLoneSite(name: string): Promise<Site & AsyncDisposable> {
  return loneSite(name, await startActiveMq());
}

/** Each site by itself has every confirmed message. */
function everySiteHasAll(names: readonly string[]) {
  return function* noneMissedAnywhere(history: History): Iterable<string> {
    for (const name of names) {
      const [handled, audited] = [history.handled, history.audited].map((all) =>
        all.filter(({ site }) => site === name),
      );
      for (const breach of noneLost({ ...history, handled, audited })) yield `${breach} at ${name}`;
    }
  };
}

async function caughtUp(producers: readonly Client[]): Promise<void> {
  const isBehind = ({ status }: Client): boolean =>
    status.state !== 'closed' && status.members.some(({ lag }) => lag > 0);
  while (producers.some(isBehind)) await sleep(POLL_INTERVAL);
}

/** One fewer than all must confirm, so that a site in trouble falls behind. Its backlog is too large to overflow. */
function fanoutOver(
  names: readonly string[],
  startSite: (name: string) => Promise<Site & AsyncDisposable>,
  memberOf: (site: Site) => string,
): Topology {
  const options = `fanOutQueues=true&minAckCount=${names.length - 1}&maxBacklogSize=2000000000&maxReconnectDelay=100`;
  return {
    rules: [...ONE_STORE_RULES, everySiteHasAll(names)],
    async start(): Promise<Cluster> {
      const sites = await Promise.all(names.map(startSite));
      return {
        sites,
        producerUri: `fanout:(${sites.map(memberOf).join()})?${options}`,
        quiesce: caughtUp,
        async [Symbol.asyncDispose]() {
          await Promise.all(sites.map((site) => site[Symbol.asyncDispose]()));
        },
      };
    },
  };
}

/** `fanout:(a,b,c)` over three real brokers. */
export const fanout = fanoutOver(['a', 'b', 'c'], startLoneSite, ({ proxies }) => addressOf(proxies[0]));

/** `fanout:(failover:(a,b),failover:(c,d))` over two pairs that each share a store. */
export const nested = fanoutOver(['east', 'west'], startPairSite, ({ proxies }) => failoverOver(proxies));
