import type { Destination, Message } from '@steadywire/openwire';
import type { Queue } from '../delivery/queue.ts';
import type { Filter } from './filters.ts';

/** One subscription to some topics. What it wants of them is copied into its queue. */
export interface Feed {
  /** Topics, or patterns of them. */
  readonly topics: readonly Destination[];
  readonly queue: Queue;
  filter: Filter | undefined;
}

/** The queues of the feeds that want a message. */
export function queuesFor(feeds: Iterable<Feed>, message: Message): Queue[] {
  const queues: Queue[] = [];
  for (const { filter, queue } of feeds) if (!filter || filter(message)) queues.push(queue);
  return queues;
}

/** A topic holds nothing itself. It knows the feeds that match it. */
export class Topic {
  readonly destination: Destination;
  readonly feeds = new Set<Feed>();
  enqueued = 0;
  /** By the feeds that have since ended. */
  #dequeued = 0;

  constructor(destination: Destination) {
    this.destination = destination;
  }

  get consumers(): Queue['consumers'] {
    return [...this.feeds].flatMap(({ queue }) => queue.consumers);
  }

  get counts(): Queue['counts'] {
    const total = (name: 'dequeued' | 'depth'): number =>
      [...this.feeds].reduce((sum, { queue }) => sum + queue.counts[name], 0);
    return { enqueued: this.enqueued, dequeued: this.#dequeued + total('dequeued'), depth: total('depth') };
  }

  remove(feed: Feed): void {
    if (this.feeds.delete(feed)) this.#dequeued += feed.queue.counts.dequeued;
  }
}
