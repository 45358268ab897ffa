import { type Destination, Message } from '@steadywire/openwire';
import type { Queue } from '../delivery/queue.ts';
import type { MessageCopy } from '../messages/reference.ts';
import type { Destinations } from './destinations.ts';
import { membersOf } from './patterns.ts';
import { queuesFor, Topic } from './topic.ts';
import type { VirtualTopics } from './virtual-topics.ts';

/** A copy for a topic names that topic, so that its `enqueued` count can be raised once the copy is stored. */
export type RoutedCopy = MessageCopy & { readonly topic?: Topic };

/** A copy of the message for another destination, with `originalDestination` set. */
export function redirected(message: Message, destination: Destination): Message {
  const copy = Message.create(message.bodyType, message);
  copy.originalDestination = message.destination;
  copy.destination = destination;
  return copy;
}

/** Adds copies that have been stored to their topics' statistics. */
export function countPublished(copies: readonly RoutedCopy[]): void {
  for (const { topic } of copies) if (topic) topic.enqueued++;
}

/** Works out which queues and subscriptions get a copy of a message. It stores nothing. */
export class Router {
  readonly #destinations: Destinations;
  readonly #virtualTopics: VirtualTopics;

  constructor(destinations: Destinations, virtualTopics: VirtualTopics) {
    this.#destinations = destinations;
    this.#virtualTopics = virtualTopics;
  }

  /** Without `targets`, the message's destinations are looked up, and created with no check of rights. */
  route(message: Message, targets?: readonly (Queue | Topic)[]): RoutedCopy[] {
    const copies: RoutedCopy[] = [];
    for (const target of targets ?? membersOf(message.destination).map((each) => this.#destinations.open(each))) {
      const { destination } = target;
      const own = destination.name === message.destination.name ? message : redirected(message, destination);
      if (!(target instanceof Topic)) {
        copies.push({ message: own, containers: [target] });
        continue;
      }
      copies.push({ message: own, containers: queuesFor(target.subscriptions, own), topic: target });
      for (const queue of this.#virtualTopics.queuesFor(destination, own)) {
        copies.push({ message: redirected(own, queue.destination), containers: [queue] });
      }
    }
    return copies;
  }

  /** The first destination that ActiveMQ would hand a message to. A virtual topic's queues come before the topic. */
  firstDestinationOf(message: Message): Destination {
    const [first = message.destination] = membersOf(message.destination);
    return this.#virtualTopics.queuesFor(first, message)[0]?.destination ?? first;
  }

  /** A topic's message that has been here before goes only to bridges, as this copy may have more hops left. */
  routeToBridges(message: Message, targets: readonly (Queue | Topic)[]): RoutedCopy[] {
    return this.route(message, targets).flatMap(({ message: own, topic }) => {
      if (!topic) return [];
      const bridges = [...topic.subscriptions].filter(({ queue }) => queue.consumers[0]?.info.networkSubscription);
      return { message: own, containers: queuesFor(bridges, own) };
    });
  }
}
