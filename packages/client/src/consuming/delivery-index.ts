import { formatOriginalId } from '@steadywire/openwire';
import type { Delivery } from './delivery.ts';

/** Finds deliveries by the id that their sender first gave the message. */
export class DeliveryIndex {
  readonly #byId = new Map<string, Set<Delivery>>();

  constructor(deliveries: Iterable<Delivery>) {
    for (const delivery of deliveries) this.add(delivery);
  }

  add(delivery: Delivery): void {
    const id = formatOriginalId(delivery.messageId);
    this.#byId.set(id, (this.#byId.get(id) ?? new Set()).add(delivery));
  }

  delete(delivery: Delivery): void {
    const id = formatOriginalId(delivery.messageId);
    const deliveries = this.#byId.get(id);
    if (deliveries?.delete(delivery) && deliveries.size === 0) this.#byId.delete(id);
  }

  withIdOf({ messageId }: Delivery): Iterable<Delivery> {
    return this.#byId.get(formatOriginalId(messageId)) ?? [];
  }
}
