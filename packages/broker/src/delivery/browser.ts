import type { MessageManager } from '../messages/message-manager.ts';
import { hasExpired, type MessageReference } from '../messages/reference.ts';
import type { BrokerConsumer, Source } from './consumer.ts';
import type { Queue } from './queue.ts';

/** Shows a consumer what some queues held when it began, and removes nothing. */
export class QueueBrowser implements Source {
  readonly #messages: MessageManager;
  readonly #consumer: BrokerConsumer;
  #remaining: Iterator<readonly [Queue, MessageReference]> | undefined;

  constructor(messages: MessageManager, consumer: BrokerConsumer, queues: readonly Queue[]) {
    this.#messages = messages;
    this.#consumer = consumer;
    this.#remaining = contentsOf(queues);
  }

  dispatch(): void {
    const consumer = this.#consumer;
    while (this.#remaining && consumer.isReady) {
      const next = this.#remaining.next();
      if (next.done) {
        this.#remaining = undefined;
        consumer.dispatchNull();
        return;
      }
      const [queue, reference] = next.value;
      const message = hasExpired(reference.expiresAt) ? undefined : this.#messages.load(reference, queue);
      if (message && (consumer.filter?.(message, queue) ?? true)) consumer.deliver(this, reference, message, undefined);
    }
  }

  detach(): void {
    this.#remaining = undefined;
  }

  entryOf(): undefined {
    return undefined;
  }

  settled(): void {}

  putBack(): void {}
}

function* contentsOf(queues: readonly Queue[]): Generator<readonly [Queue, MessageReference]> {
  for (const queue of queues) for (const reference of queue.snapshot()) yield [queue, reference];
}
