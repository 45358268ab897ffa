import { setTimeout as sleep } from 'node:timers/promises';
import { startFaultProxy } from '@steadywire/testing';
import { connect } from 'steadywire';
import { connectorsXml, placeBundled, toEach } from '../../network/nodes.ts';
import { type ActiveMqOptions, type Child, runScript, startActiveMq } from '../../support/index.ts';
import { BASIC_RULES } from '../rules.ts';
import { addressOf, failoverOver, type Site, type Topology } from '../topology.ts';
import { type BrokerProcess, loneSite } from './sites.ts';

const POLL_INTERVAL = 50;
const SERVE = `import { startBroker } from 'steadywire/broker';
await startBroker({ config: process.env.CONFIG });
console.log('serving');`;

async function startBundled(options: ActiveMqOptions): Promise<BrokerProcess> {
  const { uri, configure } = await placeBundled(options);
  let child: Child;
  const broker = {
    uri,
    start() {
      child = runScript(SERVE, { env: { CONFIG: configure() } });
      return child.waitForLine('serving');
    },
    kill: () => child.kill(),
    stop: () => child.kill('SIGTERM'),
    freeze: () => void child.process.kill('SIGSTOP'),
    thaw: () => void child.process.kill('SIGCONT'),
    [Symbol.asyncDispose]: () => child[Symbol.asyncDispose](),
  };
  await broker.start();
  return broker;
}

/** The live queue follows demand over two hops. The audit queue has no consumer, and is forwarded regardless. */
function bridgedTo(proxy: Site['proxies'][number]): string {
  const uri = toEach({ uri: addressOf(proxy) });
  return connectorsXml({ uri, networkTTL: 2, staticallyIncludedDestinations: ['queue://chaos.audit'] });
}

async function untilEmpty({ directUri }: Site): Promise<void> {
  await using client = await connect(directUri);
  for (const queue of ['chaos.live', 'chaos.audit']) {
    const isEmpty = async (): Promise<boolean> => {
      for await (const _ of client.browse(queue)) return false;
      return true;
    };
    while (!(await isEmpty())) await sleep(POLL_INTERVAL);
  }
}

/**
 * Producers, a bundled broker, a bridge, ActiveMQ, its bridge, a bundled broker, the consumer. Faults strike the
 * bridges' links as they do the clients'. A bridge that breaks may repeat messages, so the rules allow that.
 */
export const network: Topology = {
  rules: BASIC_RULES,
  async start() {
    const last = await loneSite('last', await startBundled({ name: 'last' }));
    const intoLast = await startFaultProxy(last.directUri);
    const middle = await loneSite('middle', await startActiveMq({ xml: bridgedTo(intoLast) }));
    const [intoMiddle] = middle.proxies;
    const first = await loneSite('first', await startBundled({ name: 'first', xml: bridgedTo(intoMiddle) }));
    return {
      sites: [
        { ...first, consumerUri: undefined },
        { ...middle, consumerUri: undefined },
        { ...last, proxies: [...last.proxies, intoLast] },
      ],
      producerUri: failoverOver(first.proxies),
      async quiesce() {
        for (const site of [first, middle]) await untilEmpty(site);
        // Each broker is then read by itself, and reading one must not draw messages from another.
        for (const proxy of [intoMiddle, intoLast]) {
          proxy.refuse();
          for (const link of [...proxy.links]) link.cut();
        }
      },
      async [Symbol.asyncDispose]() {
        await Promise.all([first, middle, last].map((site) => site[Symbol.asyncDispose]()));
        await intoLast.close();
      },
    };
  },
};
