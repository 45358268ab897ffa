import type { Custody } from '../custody/custody.ts';
import { type Held, hasExpired } from '../custody/held.ts';
import type { Consumer, Source } from './consumer.ts';
import type { Queue } from './queue.ts';

/** Shows a consumer what some queues held when it began, and removes nothing. */
export class Browser implements Source {
  readonly #custody: Custody;
  readonly #consumer: Consumer;
  #remaining: Iterator<readonly [Queue, Held]> | undefined;

  constructor(custody: Custody, consumer: Consumer, queues: readonly Queue[]) {
    this.#custody = custody;
    this.#consumer = consumer;
    this.#remaining = contentsOf(queues);
  }

  dispatch(): void {
    const consumer = this.#consumer;
    while (this.#remaining && consumer.isReady) {
      const next = this.#remaining.next();
      if (next.done) {
        this.#remaining = undefined;
        consumer.deliverNothing();
        return;
      }
      const [queue, held] = next.value;
      const message = hasExpired(held.expiresAt) ? undefined : this.#custody.load(held, queue);
      if (message && (consumer.filter?.(message, queue) ?? true)) consumer.deliver(this, held, message, undefined);
    }
  }

  detach(): void {
    this.#remaining = undefined;
  }

  holdOf(): undefined {
    return undefined;
  }

  settled(): void {}

  putBack(): void {}
}

function* contentsOf(queues: readonly Queue[]): Generator<readonly [Queue, Held]> {
  for (const queue of queues) for (const held of queue.snapshot()) yield [queue, held];
}
