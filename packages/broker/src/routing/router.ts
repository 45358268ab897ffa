import { type Destination, Message } from '@steadywire/openwire';
import type { Core } from '../core.ts';
import type { Copy } from '../custody/held.ts';
import type { Queue } from '../delivery/queue.ts';
import { membersOf } from './patterns.ts';
import { queuesFor, Topic } from './topic.ts';

/** A copy that is bound for a topic names it, so that it can be counted there. */
export type Routed = Copy & { readonly topic?: Topic };

/** The message as it appears in another destination than the one that it was sent to. */
export function redirected(message: Message, destination: Destination): Message {
  const copy = Message.create(message.bodyType, message);
  copy.originalDestination = message.destination;
  copy.destination = destination;
  return copy;
}

/** Where a message goes, given the destinations that it names and those that subscribe to them at this moment. */
export function route(core: Core, message: Message, targets?: readonly (Queue | Topic)[]): Routed[] {
  const copies: Routed[] = [];
  for (const target of targets ?? membersOf(message.destination).map((each) => core.destinations.open(each))) {
    const { destination } = target;
    const own = destination.name === message.destination.name ? message : redirected(message, destination);
    if (!(target instanceof Topic)) {
      copies.push({ message: own, holders: [target] });
      continue;
    }
    copies.push({ message: own, holders: queuesFor(target.feeds, own), topic: target });
    for (const queue of core.virtualTopics.queuesFor(destination, own)) {
      copies.push({ message: redirected(own, queue.destination), holders: [queue] });
    }
  }
  return copies;
}

/** Where a topic's message goes that has been here before: only to bridges, as it may now have more hops left. */
export function routeOnward(core: Core, message: Message, targets: readonly (Queue | Topic)[]): Routed[] {
  return route(core, message, targets).flatMap(({ message: own, topic }) => {
    const bridges = [...(topic?.feeds ?? [])].filter(({ queue }) => queue.consumers[0]?.info.networkSubscription);
    return topic ? { message: own, holders: queuesFor(bridges, own) } : [];
  });
}

/** Counts copies that have been taken into custody. */
export function countPublished(copies: readonly Routed[]): void {
  for (const { topic } of copies) if (topic) topic.enqueued++;
}
