import { type ActiveMq, type ActiveMqPair, createActiveMq, startActiveMq, startActiveMqPair } from './activemq.ts';
import type { ActiveMqOptions } from './activemq-config.ts';
import { ACTIVEMQ_VERSION, type ActiveMqVersion } from './activemq-versions.ts';
import { startPostgres } from './postgres.ts';
import { element } from './xml.ts';

/** The ways in which people configure ActiveMQ Classic. */
export const CONFIGURATIONS = [
  'stock',
  'amazon',
  'jdbc',
  'mkahadb',
  'smallMemory',
  'smallMemoryFailing',
  'redeliveryPlugin',
  'compositeQueue',
  'network',
] as const;
export type ConfigurationName = (typeof CONFIGURATIONS)[number];

/** Under `compositeQueue`, a send to any queue that starts with `prefix` is stored in each of `forwardTo` instead. */
export const COMPOSITE_QUEUE = { prefix: 'composite.', forwardTo: ['copy.a', 'copy.b', 'copy.c'] } as const;

const AMAZON_USER = { username: 'application', password: 'twelve-letters-or-more' };
const EVERY_RIGHT = { read: 'users', write: 'users', admin: 'users' };

const TOPIC_POLICY = `<policyEntry topic=">">
  <pendingMessageLimitStrategy><constantPendingMessageLimitStrategy limit="1000"/></pendingMessageLimitStrategy>
</policyEntry>`;

/** The settings of the activemq.xml that a release ships, without its web console and other protocols. */
function stock(version: ActiveMqVersion): ActiveMqOptions {
  return {
    brokerAttributes: { useJmx: true },
    policies: TOPIC_POLICY,
    connectorQuery: `maximumConnections=1000&wireFormat.maxFrameSize=${(version === '6.3' ? 10 : 100) * 2 ** 20}`,
    xml: `<managementContext><managementContext createConnector="false"/></managementContext>
      <systemUsage><systemUsage>
        <memoryUsage><memoryUsage percentOfJvmHeap="70"/></memoryUsage>
        <storeUsage><storeUsage limit="100 gb"/></storeUsage>
        <tempUsage><tempUsage limit="50 gb"/></tempUsage>
      </systemUsage></systemUsage>`,
  };
}

/** Like Amazon MQ, but an idle destination is removed after a second rather than ten minutes. */
function amazon(): ActiveMqOptions {
  const collected = { gcInactiveDestinations: true, inactiveTimeoutBeforeGC: 1000 };
  const limit = '<constantPendingMessageLimitStrategy limit="1000"/>';
  return {
    brokerAttributes: { useJmx: true, schedulePeriodForDestinationPurge: 200 },
    storeAttributes: { concurrentStoreAndDispatchQueues: false },
    policies:
      element('policyEntry', { topic: '>', ...collected }, element('pendingMessageLimitStrategy', {}, limit)) +
      element('policyEntry', { queue: '>', ...collected }),
    plugins: `<forcePersistencyModeBrokerPlugin persistenceFlag="true"/>
      <statisticsBrokerPlugin/>
      <timeStampingBrokerPlugin ttlCeiling="86400000" zeroExpirationOverride="86400000"/>`,
    users: [AMAZON_USER],
    rights: [
      { queue: '>', ...EVERY_RIGHT },
      { topic: '>', ...EVERY_RIGHT },
    ],
    xml: '<managementContext><managementContext createConnector="false"/></managementContext>',
  };
}

function smallMemory(sendFailIfNoSpace: boolean): ActiveMqOptions {
  const limited = { memoryLimit: '1mb', producerFlowControl: true };
  const memory = '<memoryUsage><memoryUsage limit="16 mb"/></memoryUsage>';
  return {
    policies: element('policyEntry', { queue: '>', ...limited }) + element('policyEntry', { topic: '>', ...limited }),
    xml: element('systemUsage', {}, element('systemUsage', { sendFailIfNoSpace }, memory)),
  };
}

/** The plug-in refuses a delay under a second. */
function redeliveryPlugin(): ActiveMqOptions {
  return {
    scheduler: true,
    plugins: `<redeliveryPlugin><redeliveryPolicyMap><redeliveryPolicyMap><defaultEntry>
      <redeliveryPolicy maximumRedeliveries="3" initialRedeliveryDelay="1000" redeliveryDelay="1000"/>
    </defaultEntry></redeliveryPolicyMap></redeliveryPolicyMap></redeliveryPlugin>`,
  };
}

function compositeQueue(): ActiveMqOptions {
  const queues = COMPOSITE_QUEUE.forwardTo.map((physicalName) => element('queue', { physicalName }));
  return {
    // Naming any interceptor removes the default one, which serves virtual topics.
    xml: `<destinationInterceptors><virtualDestinationInterceptor><virtualDestinations>
      <virtualTopic name="VirtualTopic.>" prefix="Consumer.*."/>
      <compositeQueue name="${COMPOSITE_QUEUE.prefix}>"><forwardTo>${queues.join('')}</forwardTo></compositeQueue>
    </virtualDestinations></virtualDestinationInterceptor></destinationInterceptors>`,
  };
}

/** Without this, a message that has crossed a bridge is stranded when its consumer moves to the other broker. */
const REPLAY_POLICY = `<policyEntry queue=">" enableAudit="false"><networkBridgeFilterFactory>
  <conditionalNetworkBridgeFilterFactory replayWhenNoConsumers="true"/>
</networkBridgeFilterFactory></policyEntry>`;

const OPTIONS: Record<ConfigurationName, (version: ActiveMqVersion) => ActiveMqOptions> = {
  stock,
  amazon,
  jdbc: () => ({}),
  mkahadb: () => ({ mKahaDb: true }),
  smallMemory: () => smallMemory(false),
  smallMemoryFailing: () => smallMemory(true),
  redeliveryPlugin,
  compositeQueue,
  network: () => ({ policies: REPLAY_POLICY }),
};

/** XML and attributes are added to those of `base`. Any other option replaces its namesake. */
function merged(base: ActiveMqOptions, more: ActiveMqOptions): ActiveMqOptions {
  const options = { ...base, ...more };
  for (const key of ['xml', 'plugins', 'policies'] as const) options[key] = (base[key] ?? '') + (more[key] ?? '');
  for (const key of ['brokerAttributes', 'storeAttributes'] as const) options[key] = { ...base[key], ...more[key] };
  return options;
}

/** The running brokers of one configuration. */
export interface Deployment extends AsyncDisposable {
  /** One broker, or the two of a pair or a network. */
  brokers: [ActiveMq, ...ActiveMq[]];
  pair?: ActiveMqPair;
  /** `failover:(...)` over all the brokers, with no options. */
  uri: string;
  /** What `connect` needs, if anything. */
  login: { username?: string; password?: string };
}

async function startNetwork(options: ActiveMqOptions): Promise<[ActiveMq, ActiveMq]> {
  const [first, second] = await Promise.all([createActiveMq(options), createActiveMq(options)]);
  const bridge = async (from: ActiveMq, to: ActiveMq): Promise<void> => {
    const uri = `static:(${to.uri})?initialReconnectDelay=100&useExponentialBackOff=false`;
    const connector = element('networkConnector', { uri, messageTTL: -1, consumerTTL: 1 });
    await from.start(merged(options, { xml: element('networkConnectors', {}, connector) }));
    await from.waitForLog(/Network connection between .* has been established/);
  };
  await Promise.all([bridge(first, second), bridge(second, first)]);
  return [first, second];
}

/** Starts a configuration as one broker, or with `pair` as two over one store. `jdbc` starts PostgreSQL unless given a database. */
export async function startConfiguration(
  name: ConfigurationName,
  { pair: paired = false, ...more }: ActiveMqOptions & { pair?: boolean } = {},
): Promise<Deployment> {
  if (paired && name === 'network') throw new Error('The brokers of a network share no store');
  const options = merged(OPTIONS[name](more.version ?? ACTIVEMQ_VERSION), more);
  const postgres = name === 'jdbc' && !options.jdbc ? await startPostgres() : undefined;
  if (postgres) options.jdbc = await postgres.createDatabase();

  const pair = paired ? await startActiveMqPair(options) : undefined;
  const brokers: Deployment['brokers'] =
    pair?.brokers ?? (name === 'network' ? await startNetwork(options) : [await startActiveMq(options)]);
  const [user] = options.users ?? [];
  return {
    brokers,
    pair,
    uri: `failover:(${brokers.map((broker) => broker.uri).join(',')})`,
    login: user ? { username: user.username, password: user.password } : {},
    async [Symbol.asyncDispose]() {
      for (const resource of pair ? [pair] : brokers) await resource[Symbol.asyncDispose]();
      await postgres?.[Symbol.asyncDispose]();
    },
  };
}
