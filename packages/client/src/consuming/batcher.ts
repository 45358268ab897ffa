import type { Delivery } from './delivery.ts';
import type { Message } from './message.ts';
import type { Subscription } from './subscription.ts';

/** Takes a subscription's messages in batches. They stay in its inbox until their batch is full or has waited enough. */
export class Batcher {
  readonly #subscription: Pick<Subscription, 'deliveries' | 'mayTake' | 'askForMore' | 'reader'>;
  readonly #size: number;
  readonly #wait: number;
  #timer: NodeJS.Timeout | undefined;
  #isDue = false;

  constructor(subscription: Subscription, size: number, wait: number) {
    this.#subscription = subscription;
    this.#size = size;
    this.#wait = wait;
  }

  /** The next batch, of no more than `allowance`, for a reader with so many free handlers. */
  take(freeHandlers: number, allowance: number): Message[] | undefined {
    const subscription = this.#subscription;
    const { deliveries, reader } = subscription;
    let limit = Math.min(this.#size, allowance);
    if (!subscription.mayTake(freeHandlers)) return undefined;
    if (deliveries.takeable < limit && !this.#isDue && !deliveries.isNextRepeated) {
      if (deliveries.hasReady) this.#timer ??= setTimeout(() => this.#onDue(), this.#wait);
      subscription.askForMore(freeHandlers * this.#size - deliveries.takeable);
      return undefined;
    }
    this.stop();
    const batch: Message[] = [];
    const fits = ({ batchLimit }: Delivery): boolean => {
      limit = Math.min(limit, batchLimit);
      return batch.length < limit;
    };
    while (batch.length < limit) {
      const message = deliveries.take(reader?.holdsGroups === true, fits);
      if (!message) break;
      batch.push(message);
    }
    if (batch.length > 0) return batch;
    subscription.askForMore(freeHandlers * this.#size);
    return undefined;
  }

  stop(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#isDue = false;
  }

  #onDue(): void {
    this.#isDue = true;
    this.#subscription.reader?.onReady();
  }
}

/** Has a failed batch delivered again in halves, at no cost in tries, until a bad message fails alone. */
export function splitBatch(deliveries: readonly Delivery[]): void {
  for (const delivery of deliveries.toReversed()) {
    delivery.limitBatch(Math.ceil(deliveries.length / 2));
    delivery.putBack();
  }
}
