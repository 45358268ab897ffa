import type { Destination, Message } from '@steadywire/openwire';
import type { Filter } from '../delivery/filters.ts';
import type { Queue } from '../delivery/queue.ts';

/** One subscription to some topics. Each message that passes its filter is copied into its queue. */
export interface TopicSubscription {
  /** Topics, or patterns of them. */
  readonly topics: readonly Destination[];
  readonly queue: Queue;
  filter: Filter | undefined;
}

/** The queues of the subscriptions whose filters pass a message. */
export function queuesFor(subscriptions: Iterable<TopicSubscription>, message: Message): Queue[] {
  const queues: Queue[] = [];
  for (const { filter, queue } of subscriptions) if (!filter || filter(message)) queues.push(queue);
  return queues;
}

/** A topic holds no messages itself. It knows the subscriptions that match it. */
export class Topic {
  readonly destination: Destination;
  readonly subscriptions = new Set<TopicSubscription>();
  enqueued = 0;
  /** The messages dequeued by subscriptions that have since ended. */
  #dequeued = 0;

  constructor(destination: Destination) {
    this.destination = destination;
  }

  get consumers(): Queue['consumers'] {
    return [...this.subscriptions].flatMap(({ queue }) => queue.consumers);
  }

  get counts(): Queue['counts'] {
    const total = (name: 'dequeued' | 'expired' | 'depth'): number =>
      [...this.subscriptions].reduce((sum, { queue }) => sum + queue.counts[name], 0);
    return {
      enqueued: this.enqueued,
      dequeued: this.#dequeued + total('dequeued'),
      expired: total('expired'),
      depth: total('depth'),
    };
  }

  remove(subscription: TopicSubscription): void {
    if (this.subscriptions.delete(subscription)) this.#dequeued += subscription.queue.counts.dequeued;
  }
}
