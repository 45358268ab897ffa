import {
  ACTIVEMQ_VERSIONS,
  type ActiveMqOptions,
  COMPOSITE_QUEUE,
  type ConfigurationName,
  type Deployment,
  startActiveMq,
  startConfiguration,
} from '../../support/index.ts';
import { BASIC_RULES, handledOnce, MIXED_RULES } from '../rules.ts';
import type { Configuration } from '../topology.ts';
import { BACKLOG, IDLE, RANKED_QUEUE, type Terrain } from '../workloads/mixed.ts';
import { clusterOf, loneSite, siteOf } from './sites.ts';

type Deploy = (options: ActiveMqOptions) => Promise<Deployment>;

const SMALL_HEAP = 8 * 2 ** 20;

const POLICIES = `<policyEntry queue="${RANKED_QUEUE}" prioritizedMessages="true"/>
  <policyEntry queue="${IDLE.queue}" gcInactiveDestinations="true" inactiveTimeoutBeforeGC="${IDLE.sweptAfter}"/>`;
const LIMIT_BACKLOG = `<policyEntry queue="${BACKLOG.queue}" memoryLimit="${BACKLOG.memory}"/>`;
/** A virtual topic copies nothing to a queue that was swept while its reader was away. */
const KEEP_VIRTUAL_QUEUES = '<policyEntry queue="Consumer.>" gcInactiveDestinations="false"/>';

/** A killed broker forgets a queue that has never held a message, and a virtual topic then copies nothing to it. */
const VIRTUAL_QUEUES = `<destinations>
  <queue physicalName="Consumer.a.VirtualTopic.chaos"/><queue physicalName="Consumer.b.VirtualTopic.chaos"/>
</destinations>`;

function named(name: ConfigurationName, { pair = false, policies = '' } = {}): Deploy {
  return (options) =>
    startConfiguration(name, { ...options, pair, xml: VIRTUAL_QUEUES, policies: POLICIES + LIMIT_BACKLOG + policies });
}

/** The backlog has no policy, since any would cut a browse short and deepen the audit. It fills the whole broker. */
const smallHeap: Deploy = async (options) => {
  const usage = `<memoryUsage><memoryUsage limit="${SMALL_HEAP}"/></memoryUsage>`;
  const xml = `<systemUsage><systemUsage>${usage}</systemUsage></systemUsage>${VIRTUAL_QUEUES}`;
  const broker = await startActiveMq({ ...options, xml, policies: POLICIES });
  return { brokers: [broker], uri: broker.uri, login: {}, [Symbol.asyncDispose]: () => broker[Symbol.asyncDispose]() };
};

function classic(deploy: Deploy, known: Terrain = {}): Configuration {
  return {
    versions: ACTIVEMQ_VERSIONS,
    topology({ version, roundTrip, scheduler }) {
      const terrain = { hasScheduler: scheduler, ...known };
      return {
        terrain,
        rules: terrain.isBridged ? [...BASIC_RULES, handledOnce] : MIXED_RULES,
        async start() {
          const deployment = await deploy({ version, scheduler: terrain.hasScheduler } as ActiveMqOptions);
          const { pair, brokers, login } = deployment;
          const sites = pair
            ? [await siteOf('pair', pair, roundTrip)]
            : await Promise.all(brokers.map((broker, index) => loneSite('ab'[index], broker, roundTrip)));
          return { ...clusterOf(sites, deployment), login };
        },
      };
    },
  };
}

export const CLASSIC: Record<string, Configuration> = {
  stock: classic(named('stock')),
  amazon: classic(named('amazon', { pair: true, policies: KEEP_VIRTUAL_QUEUES })),
  // A message that is read back from the database has its row's id as its sequence number.
  jdbc: classic(named('jdbc'), { renumbers: true }),
  jdbcPair: classic(named('jdbc', { pair: true }), { renumbers: true }),
  mkahadb: classic(named('mkahadb')),
  smallHeap: classic(smallHeap, { isTight: true, backlogMemory: SMALL_HEAP, withholdsFromSubscriptions: true }),
  smallMemory: classic(named('smallMemory'), { isTight: true }),
  // The scheduler would discard a message that is due when its queue is full, which no client can help.
  smallMemoryFailing: classic(named('smallMemoryFailing'), {
    isTight: true,
    refusesWhenFull: true,
    hasScheduler: false,
  }),
  redeliveryPlugin: classic(named('redeliveryPlugin'), { hasScheduler: true, redeliveries: 3 }),
  compositeQueue: classic(named('compositeQueue'), {
    compositeQueue: { name: `${COMPOSITE_QUEUE.prefix}chaos`, forwardTo: COMPOSITE_QUEUE.forwardTo },
  }),
  // A topic's messages cross a bridge only while it knows of the demand, and a relay would forward a bridge's duplicates.
  network: classic(named('network'), { isBridged: true, without: ['durable', 'virtual', 'relay'] }),
};
