// The MBeans of Classic and of Artemis, read through Jolokia.
import { SteadywireError } from '@steadywire/errors';
import { formatDestination } from '@steadywire/openwire';
import { readArtemis } from './artemis.ts';
import { JolokiaAgent } from './jolokia-agent.ts';
import { count, label, type Query, type Report, type Subscriber } from './report.ts';
import type { DestinationStats, JolokiaOptions } from './types.ts';

const CLASSIC = 'org.apache.activemq:type=Broker,brokerName=*';
const ARTEMIS = 'org.apache.activemq.artemis:broker=*';
const FIGURES = ['Name', 'QueueSize', 'ConsumerCount', 'InFlightCount', 'EnqueueCount', 'DequeueCount', 'ExpiredCount'];
const OF_CONSUMER = [
  ...['ClientId', 'UserName', 'DestinationName', 'DestinationQueue', 'Selector', 'SubscriptionName'],
  ...['Active', 'PrefetchSize', 'DispatchedQueueSize', 'PendingQueueSize'],
];

type Attributes = Readonly<Record<string, unknown>>;

const read = (mbean: string, attribute: string[]): object => ({ type: 'read', mbean, attribute });

/** The result of reading a pattern: each MBean's name and attributes. */
const entriesOf = (value: unknown): [string, Attributes][] =>
  Object.entries((value ?? {}) as Record<string, Attributes>);

function rowsOf(kind: string, value: unknown): DestinationStats[] {
  return entriesOf(value).map(([mbean, attributes]) => ({
    destination: `${kind}://${attributes.Name}`,
    broker: /[:,]brokerName=([^,]*)/.exec(mbean)?.[1] ?? '',
    source: 'jolokia',
    depth: count(attributes.QueueSize),
    consumers: count(attributes.ConsumerCount) ?? 0,
    inFlight: count(attributes.InFlightCount),
    enqueued: count(attributes.EnqueueCount),
    dequeued: count(attributes.DequeueCount),
    expired: count(attributes.ExpiredCount),
  }));
}

async function readSubscribers(agent: JolokiaAgent): Promise<Subscriber[]> {
  const [consumers, connections] = await agent.ask(
    read(`${CLASSIC},endpoint=Consumer,*`, OF_CONSUMER),
    read(`${CLASSIC},connectionViewType=clientId,*`, ['ClientId', 'RemoteAddress']),
  );
  const addresses = new Map(entriesOf(connections).map(([, each]) => [each.ClientId, label(each.RemoteAddress)]));
  return entriesOf(consumers).map(([, each]) => {
    const inFlight = count(each.DispatchedQueueSize);
    const active = each.Active !== false;
    return {
      destination: { kind: each.DestinationQueue ? 'queue' : 'topic', name: String(each.DestinationName) },
      stats: {
        clientId: label(each.ClientId),
        user: label(each.UserName),
        address: (active && addresses.get(each.ClientId)) || null,
        durable: label(each.SubscriptionName),
        active,
        selector: label(each.Selector),
        prefetch: active ? count(each.PrefetchSize) : null,
        inFlight,
        depth: each.DestinationQueue ? null : (count(each.PendingQueueSize) ?? 0) + (inFlight ?? 0),
      },
    };
  });
}

/** A topic's QueueSize is 0 whatever its backlog. As on Artemis, its depth is what its subscriptions hold together. */
function withTopicDepths(rows: DestinationStats[], subscribers: readonly Subscriber[]): DestinationStats[] {
  const held = new Map<string, number>();
  for (const { destination, stats } of subscribers) {
    // A wildcard's backlog shows once, on the topic that ActiveMQ makes of the pattern.
    const name = formatDestination(destination);
    if (stats.depth) held.set(name, (held.get(name) ?? 0) + stats.depth);
  }
  return rows.map((row) => ({ ...row, depth: held.get(row.destination) ?? row.depth }));
}

async function readClassic(agent: JolokiaAgent, { patterns, consumers }: Query): Promise<Report> {
  const kinds = (['queue', 'topic'] as const).filter((kind) => patterns.some((pattern) => pattern.kind === kind));
  const types = { queue: 'Queue', topic: 'Topic' };
  const requests = kinds.map((kind) => read(`${CLASSIC},destinationType=${types[kind]},destinationName=*`, FIGURES));
  const values = await agent.ask(...requests);
  const rows = kinds.flatMap((kind, index) => rowsOf(kind, values[index]));
  if (!consumers && !kinds.includes('topic')) return { destinations: rows };
  const subscribers = await readSubscribers(agent);
  return { destinations: withTopicDepths(rows, subscribers), subscribers };
}

export async function readJolokia(
  options: string | JolokiaOptions,
  query: Query,
  signal: AbortSignal,
): Promise<Report> {
  const agent = new JolokiaAgent(typeof options === 'string' ? { url: options } : options, signal);
  const found = await agent.ask({ type: 'search', mbean: CLASSIC }, { type: 'search', mbean: ARTEMIS });
  const [classic, mbean] = found.map((names) => (Array.isArray(names) ? label(names[0]) : null));
  if (classic) return readClassic(agent, query);
  if (!mbean) throw new SteadywireError('UNSUPPORTED', 'Jolokia shows no broker. It may be a standby, or have JMX off');
  const list = async (name: string, parameters: unknown[]): Promise<unknown> => {
    const operation = `${name}(java.lang.String,int,int)`;
    return (await agent.ask({ type: 'exec', mbean, operation, arguments: parameters }))[0];
  };
  return readArtemis(list, query, { broker: /broker="?([^"]*)/.exec(mbean)?.[1] ?? '', source: 'jolokia' });
}
