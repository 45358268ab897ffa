import {
  type Destination,
  encodeMap,
  formatDestination,
  java,
  Message,
  type TypedPrimitive,
} from '@steadywire/openwire';
import { propertiesOf } from '@steadywire/selector';
import type { Logins } from '../clients/logins.ts';
import type { BrokerConsumer } from '../delivery/consumer.ts';
import { Queue } from '../delivery/queue.ts';
import type { BrokerIdentity } from '../identity.ts';
import type { MessageManager } from '../messages/message-manager.ts';
import { type Done, refuse } from '../refusal.ts';
import type { User } from '../security.ts';
import type { Destinations } from './destinations.ts';
import type { DurableSubscriptions } from './durables.ts';
import { membersOf } from './patterns.ts';
import { countPublished, type Router } from './router.ts';
import type { Topic } from './topic.ts';

/** ActiveMQ goes by the start of the name alone, for any kind of destination. */
const REQUEST = /^ActiveMQ\.Statistics\.(Destination|Subscription|Broker)\.?(.*)$/s;
/** As a property, or within the name, it asks for an empty reply after the last. */
const END_MARKER = 'ActiveMQ.Statistics.Destination.List.End.With.Null';

type Figures = Record<string, TypedPrimitive | undefined>;

export interface StatisticsParts {
  readonly messages: MessageManager;
  readonly destinations: Destinations;
  readonly durables: DurableSubscriptions;
  readonly router: Router;
  readonly identity: BrokerIdentity;
  readonly logins: Logins;
}

function queuesOf(target: Queue | Topic): Queue[] {
  return target instanceof Queue ? [target] : [...target.subscriptions].map(({ queue }) => queue);
}

function totalsOf(targets: readonly (Queue | Topic)[]): Figures {
  const total = (read: (target: Queue | Topic) => number): TypedPrimitive =>
    java.long(targets.reduce((sum, target) => sum + read(target), 0));
  return {
    size: total(({ counts }) => counts.depth),
    enqueueCount: total(({ counts }) => counts.enqueued),
    dequeueCount: total(({ counts }) => counts.dequeued),
    expiredCount: total(({ counts }) => counts.expired),
    inflightCount: total((target) => queuesOf(target).reduce((sum, { inFlight }) => sum + inFlight, 0)),
    consumerCount: total(({ consumers }) => consumers.length),
  };
}

/** Replies to sends to ActiveMQ.Statistics.*, as ActiveMQ's statisticsBrokerPlugin does. Such a send is not stored. */
export class StatisticsPlugin {
  readonly #parts: StatisticsParts;

  constructor(parts: StatisticsParts) {
    this.#parts = parts;
  }

  isRequest({ destination, replyTo }: Message): boolean {
    return replyTo !== null && REQUEST.test(destination.name);
  }

  handle(request: Message, user: User, done: Done): void {
    const { messages, destinations, router } = this.#parts;
    const replyTo = request.replyTo as Destination;
    const members = membersOf(replyTo);
    for (const member of members) user.check('write', member);
    const targets = members.map((member) => destinations.open(member, user));
    const add = this.#answer(request).flatMap((figures) => router.route(this.#reply(request, figures), targets));
    // A full broker is when statistics are wanted most, so only a client that leaves its replies unread is refused.
    if (targets.some(({ counts }) => counts.depth > 0) && messages.findLimitReached(add)) {
      refuse('BROKER_FULL', 'The statistics do not fit in memory');
    }
    messages.update({ add }, (error) => {
      if (!error) countPublished(add);
      done(error);
    });
  }

  /** One item for each reply. Null is the end marker. */
  #answer(request: Message): (Figures | null)[] {
    const { destinations, messages } = this.#parts;
    const [, subject, rest = ''] = REQUEST.exec(request.destination.name) ?? [];
    if (subject === 'Subscription') return this.#subscriptions();
    if (subject === 'Broker') {
      return [{ ...totalsOf(destinations.all()), memoryUsage: java.long(messages.systemUsage.memory) }];
    }
    const name = rest.replace(END_MARKER, '');
    const found = destinations
      .matching([{ ...request.destination, name }])
      .map((target) => ({ destinationName: formatDestination(target.destination), ...totalsOf([target]) }));
    return name !== rest || propertiesOf(request).has(END_MARKER) ? [...found, null] : found;
  }

  /** Beyond ActiveMQ's fields, these name the kind of destination, the user and the durable subscription. */
  #subscriptions(): Figures[] {
    const { destinations, durables, logins } = this.#parts;
    const byConnection = new Map(logins.all.map((login) => [login.info.connectionId.value, login]));
    const backlogs = new Map<BrokerConsumer, number>();
    for (const { queue } of destinations.subscriptions) {
      for (const consumer of queue.consumers) backlogs.set(consumer, queue.counts.depth);
    }
    const consumers = new Set([...destinations.all().flatMap((target) => target.consumers), ...backlogs.keys()]);
    const connected = [...consumers].map((consumer): Figures => {
      const { consumerId, destination, selector, subscriptionName, prefetchSize, exclusive } = consumer.info;
      const login = byConnection.get(consumerId.connectionId);
      const backlog = backlogs.get(consumer);
      return {
        destinationName: destination.name,
        clientId: login?.info.clientId,
        connectionId: consumerId.connectionId,
        sessionId: java.long(consumerId.sessionId),
        selector,
        dispatchedQueueSize: java.long(consumer.unacknowledged.length),
        prefetchSize,
        exclusive,
        destination: formatDestination(destination),
        userName: login?.user.name,
        subscriptionName,
        backlog: backlog === undefined ? undefined : java.long(backlog),
      };
    });
    const offline = durables.offline.map(({ info: { destination, clientId, selector, subscriptionName }, depth }) => ({
      destinationName: destination.name,
      clientId,
      selector,
      dispatchedQueueSize: java.long(0),
      destination: formatDestination(destination),
      subscriptionName,
      backlog: java.long(depth),
    }));
    return [...connected, ...offline];
  }

  #reply({ replyTo, correlationId }: Message, figures: Figures | null): Message {
    const { identity } = this.#parts;
    const messageId = identity.nextMessageId();
    const body = figures && { brokerName: identity.name, brokerId: identity.id.value, ...figures };
    return Message.create('map', {
      messageId,
      producerId: messageId.producerId,
      destination: replyTo as Destination,
      correlationId,
      type: 'Advisory',
      priority: 4,
      timestamp: Date.now(),
      brokerInTime: Date.now(),
      content: body && encodeMap(new Map(Object.entries(body))),
    });
  }
}
