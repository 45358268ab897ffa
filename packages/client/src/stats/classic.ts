// What ActiveMQ Classic tells over OpenWire: figures from its statistics plug-in, and names from its advisories.
import { SteadywireError } from '@steadywire/errors';
import * as wire from '@steadywire/openwire';
import type { Exchange } from './exchange.ts';
import { type Figures, StatisticsClient } from './plugin.ts';
import { count, indexSubscribers, label, type Query, qualified, type Report, type Subscriber } from './report.ts';
import type { DestinationStats } from './types.ts';

const NO_FIGURES = { depth: null, inFlight: null, enqueued: null, dequeued: null, expired: null };

/** For a rejection that only means that the broker does not offer something, or not to this user. */
function unlessEnded<T>(exchange: Exchange, fallback: T): (error: unknown) => T {
  return (error) => {
    if (exchange.hasEnded || !(error instanceof SteadywireError)) throw error;
    return fallback;
  };
}

/** A new subscriber of these advisory topics is told of all that exist. */
async function replayed<Subject extends wire.Command>(
  exchange: Exchange,
  kind: Subject['kind'],
  ...topics: string[]
): Promise<Subject[]> {
  const name = topics.map((topic) => `ActiveMQ.Advisory.${topic}`).join();
  const listening = exchange.listen({ kind: 'topic', name });
  const { messages } = await listening.catch(unlessEnded(exchange, { messages: [] as wire.Message[] }));
  return messages
    .map(({ dataStructure }) => dataStructure as Subject | null)
    .filter((each) => each?.kind === kind) as Subject[];
}

function fromPlugin(figures: Figures, destination: wire.Destination): Subscriber {
  const stats = {
    clientId: label(figures.get('clientId')),
    user: label(figures.get('userName')),
    address: null,
    durable: label(figures.get('subscriptionName')),
    active: figures.has('connectionId'),
    selector: label(figures.get('selector')),
    prefetch: count(figures.get('prefetchSize')),
    inFlight: count(figures.get('dispatchedQueueSize')),
    depth: count(figures.get('backlog')),
  };
  return { destination, stats };
}

/** Advisories say who each consumer is, and only the plug-in how much it holds. They share no consumer id. */
async function advisedSubscribers(exchange: Exchange, held: readonly Figures[]): Promise<Subscriber[]> {
  const [connections, consumers] = await Promise.all([
    replayed<wire.ConnectionInfo>(exchange, 'ConnectionInfo', 'Connection'),
    replayed<wire.ConsumerInfo>(exchange, 'ConsumerInfo', 'Consumer.>'),
  ]);
  const logins = new Map(connections.map((info) => [info.connectionId.value, info]));
  const inFlight = new Map<string, (number | null)[]>();
  for (const figures of held) {
    const key = ['connectionId', 'sessionId', 'destinationName', 'selector'].map((name) => figures.get(name)).join();
    inFlight.set(key, [...(inFlight.get(key) ?? []), count(figures.get('dispatchedQueueSize'))]);
  }
  return consumers
    .filter(({ browser }) => !browser)
    .map(({ consumerId: { connectionId, sessionId }, destination, selector, ...info }) => {
      const login = logins.get(connectionId);
      const stats = {
        clientId: login?.clientId ?? info.clientId,
        user: label(login?.userName),
        address: label(login?.clientIp),
        durable: info.subscriptionName,
        active: true,
        selector,
        prefetch: info.prefetchSize,
        inFlight: inFlight.get([connectionId, sessionId, destination.name, selector].join())?.shift() ?? null,
        depth: null,
      };
      return { destination, stats };
    });
}

async function subscribersOf(
  exchange: Exchange,
  plugin: StatisticsClient,
  rows: DestinationStats[],
): Promise<Subscriber[]> {
  const held = await plugin.subscriptions().catch(unlessEnded<Figures[]>(exchange, []));
  // The bundled broker's replies say everything.
  if (held.some((figures) => figures.has('destination'))) {
    return held.map((figures) => fromPlugin(figures, qualified(String(figures.get('destination')))));
  }
  const advised = await advisedSubscribers(exchange, held);
  if (advised.length > 0) return advised;
  // With advisories off, only the names are known. Of a queue and a topic that share one, the queue is taken.
  const names = new Set(rows.filter(({ consumers }) => consumers > 0).map(({ destination }) => destination));
  return held.map((figures) => {
    const name = String(figures.get('destinationName'));
    return fromPlugin(figures, {
      kind: names.has(`topic://${name}`) && !names.has(`queue://${name}`) ? 'topic' : 'queue',
      name,
    });
  });
}

/** Undefined if the broker has no statistics plug-in, or this user may not ask it. */
export async function readPlugin(exchange: Exchange, { patterns, consumers }: Query): Promise<Report | undefined> {
  const plugin = await StatisticsClient.open(exchange).catch(unlessEnded(exchange, undefined));
  const destinations = await plugin?.destinations(patterns).catch(unlessEnded(exchange, undefined));
  if (!plugin || !destinations) return undefined;
  return { destinations, subscribers: consumers ? await subscribersOf(exchange, plugin, destinations) : undefined };
}

/** Names and consumers, with no figures. */
export async function readAdvisories(exchange: Exchange): Promise<Report> {
  const [changes, subscribers, connections] = await Promise.all([
    replayed<wire.DestinationInfo>(exchange, 'DestinationInfo', 'Queue', 'Topic'),
    advisedSubscribers(exchange, []),
    replayed<wire.ConnectionInfo>(exchange, 'ConnectionInfo', 'Connection'),
  ]);
  // A broker that gives advisories at all names this very connection.
  if (changes.length === 0 && connections.length === 0) {
    const cure = 'Add <statisticsBrokerPlugin/> to its <plugins>, or give the URL of its Jolokia agent';
    throw new SteadywireError('UNSUPPORTED', `The broker gives this user neither statistics nor advisories. ${cure}`);
  }
  const names = new Set<string>();
  for (const { destination, operationType } of changes) {
    names[operationType === wire.DestinationOperation.add ? 'add' : 'delete'](wire.formatDestination(destination));
  }
  const subscriptionsOf = indexSubscribers(subscribers);
  const broker = exchange.connection.transport.status.broker?.name ?? '';
  const destinations = [...names].map((destination): DestinationStats => {
    return { destination, broker, source: 'advisories', ...NO_FIGURES, consumers: subscriptionsOf(destination).length };
  });
  return { destinations, subscribers };
}
