// Artemis's management operations, which answer the same through its management address and through Jolokia.
import { printable, SteadywireError } from '@steadywire/errors';
import { type Destination, decodeText, formatDestination, isPattern } from '@steadywire/openwire';
import type { Exchange } from './exchange.ts';
import { count, label, type Query, type Report, type Subscriber } from './report.ts';
import type { DestinationStats } from './types.ts';

/** Artemis goes by the name alone, and would create a queue for a send to `queue://`. */
const MANAGEMENT_ADDRESS: Destination = { kind: 'topic', name: 'activemq.management' };
const PAGE_SIZE = 1_000_000;
/** How the result begins while the broker is stopping. */
const STOPPING = 'Broker is not started';

type Item = Readonly<Record<string, unknown>>;

/** Runs `listQueues` or `listConsumers`, and gives the JSON text that it returns. */
export type ListOperation = (
  name: string,
  parameters: [filter: string, page: number, size: number],
) => Promise<unknown>;

async function list(operation: ListOperation, name: string, addressPart = ''): Promise<Item[]> {
  const filter = { field: addressPart && 'address', operation: addressPart && 'CONTAINS', value: addressPart };
  const result = await operation(name, [JSON.stringify(filter), 1, PAGE_SIZE]);
  try {
    return [...JSON.parse(result as string).data];
  } catch (cause) {
    // A failed operation returns its reason in place of the result.
    throw new SteadywireError('BROKER_ERROR', printable(`Artemis refused ${name}: ${String(result).slice(0, 200)}`), {
      cause,
    });
  }
}

/** Each queue of a multicast address is one subscription to that topic. */
function destinationOf({ name, address, routingType }: Item): Destination {
  if (routingType === 'MULTICAST') return { kind: 'topic', name: String(address) };
  return { kind: 'queue', name: name === address ? String(name) : `${address}::${name}` };
}

function isShown({ temporary, internalQueue, routingType, address }: Item): boolean {
  // A temporary topic is named after its connection, and the queue of any subscriber that is not durable is temporary.
  const isTemporary = routingType === 'MULTICAST' ? String(address).startsWith('ID:') : temporary === 'true';
  return !isTemporary && internalQueue !== 'true';
}

function add(queue: Item, sum: DestinationStats): DestinationStats {
  const read = (name: string): number => count(queue[name]) ?? 0;
  return {
    ...sum,
    depth: (sum.depth ?? 0) + read('messageCount'),
    consumers: sum.consumers + read('consumerCount'),
    inFlight: (sum.inFlight ?? 0) + read('deliveringCount'),
    // Each subscription of a topic counts the same messages.
    enqueued: Math.max(sum.enqueued ?? 0, read('messagesAdded')),
    dequeued: (sum.dequeued ?? 0) + read('messagesAcked') + read('messagesExpired') + read('messagesKilled'),
    expired: (sum.expired ?? 0) + read('messagesExpired'),
    scheduled: (sum.scheduled ?? 0) + read('scheduledCount'),
  };
}

function subscribersOf(queues: readonly Item[], consumers: readonly Item[]): Subscriber[] {
  const byQueue = new Map<unknown, Item[]>();
  for (const consumer of consumers) byQueue.set(consumer.queue, [...(byQueue.get(consumer.queue) ?? []), consumer]);
  return queues.flatMap((queue) => {
    const destination = destinationOf(queue);
    const isSubscription = destination.kind === 'topic';
    const durable = isSubscription && queue.temporary !== 'true' ? String(queue.name) : null;
    const connected: (Item | undefined)[] = byQueue.get(queue.name) ?? (durable ? [undefined] : []);
    return connected.map((consumer) => ({
      destination,
      stats: {
        clientId: label(consumer?.clientID),
        user: label(consumer?.validatedUser) ?? label(consumer?.user),
        address: label(consumer?.remoteAddress),
        durable,
        active: consumer !== undefined,
        selector: label(consumer?.filter) ?? label(queue.filter),
        prefetch: null,
        inFlight: consumer ? count(consumer.messagesInTransit) : 0,
        depth: isSubscription ? count(queue.messageCount) : null,
      },
    }));
  });
}

export async function readArtemis(
  operation: ListOperation,
  { patterns, consumers }: Query,
  origin: Pick<DestinationStats, 'broker' | 'source'>,
): Promise<Report> {
  const [only, ...others] = patterns;
  const address = only && others.length === 0 && !isPattern(only) ? only.name.split('::')[0] : '';
  const queues = (await list(operation, 'listQueues', address)).filter(isShown);
  const rows = new Map<string, DestinationStats>();
  for (const queue of queues) {
    const destination = formatDestination(destinationOf(queue));
    const zero = { destination, ...origin, depth: 0, consumers: 0, inFlight: 0, enqueued: 0, dequeued: 0, expired: 0 };
    rows.set(destination, add(queue, rows.get(destination) ?? zero));
  }
  const subscribers = consumers ? subscribersOf(queues, await list(operation, 'listConsumers')) : undefined;
  return { destinations: [...rows.values()], subscribers };
}

/** The user needs the rights `manage` and `send` on the management address. */
export async function readManagement(exchange: Exchange, query: Query): Promise<Report> {
  const { messages, next, name: replyTo } = await exchange.openReplies('temp-queue');
  const operation: ListOperation = async (name, parameters) => {
    const properties = { _AMQ_ResourceName: 'broker', _AMQ_OperationName: name };
    await exchange.send(MANAGEMENT_ADDRESS, JSON.stringify(parameters), { replyTo, properties });
    if (messages.length === 0) await next();
    const content = messages.shift()?.content;
    const [result] = JSON.parse((content && decodeText(content)) ?? '[]');
    // Nothing more comes, so this lasts until the connection is lost, and the next one is asked.
    if (String(result).startsWith(STOPPING)) await next();
    return result;
  };
  const broker = exchange.connection.transport.status.broker?.name ?? '';
  return readArtemis(operation, query, { broker, source: 'management' });
}
