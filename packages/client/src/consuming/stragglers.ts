import { formatSequenceId } from '@steadywire/openwire';
import type { Delivery } from './delivery.ts';

/**
 * Unfinished deliveries that later acknowledgements have passed, such as those of a stuck message group. They are kept
 * apart, so that no flush has to walk over them again, and are acknowledged one by one.
 */
export class Stragglers {
  /** In the order of dispatch. */
  readonly all = new Set<Delivery>();
  readonly #byId = new Map<string, Delivery[]>();
  readonly #settled = new Set<Delivery>();

  get unsettled(): number {
    return this.all.size - this.#settled.size;
  }

  add(delivery: Delivery): void {
    const id = formatSequenceId(delivery.messageId);
    this.all.add(delivery);
    this.#byId.set(id, [...(this.#byId.get(id) ?? []), delivery]);
    if (delivery.isSettled) this.#settled.add(delivery);
  }

  /** False if it is no straggler. */
  noteSettled(delivery: Delivery): boolean {
    if (this.all.size === 0 || !this.all.has(delivery)) return false;
    this.#settled.add(delivery);
    return true;
  }

  /** The one that the broker takes this delivery's id to mean, if that is a straggler. */
  firstWithIdOf(delivery: Delivery): Delivery | undefined {
    return this.all.size === 0 ? undefined : this.#byId.get(formatSequenceId(delivery.messageId))?.[0];
  }

  /** Takes out those that are settled, and wait for no earlier twin. */
  takeSettled(): Delivery[] {
    const taken: Delivery[] = [];
    for (const { messageId } of this.#settled) {
      const id = formatSequenceId(messageId);
      const twins = this.#byId.get(id) ?? [];
      while (twins[0] && this.#settled.delete(twins[0])) taken.push(twins.shift() as Delivery);
      if (twins.length === 0) this.#byId.delete(id);
    }
    for (const delivery of taken) this.all.delete(delivery);
    return taken;
  }
}
