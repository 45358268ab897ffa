import { getOrAdd } from '../collections.ts';
import type { Consumer } from './consumer.ts';

/** The consumers of one queue, and whose turn it is. */
export class Roster {
  all: readonly Consumer[] = [];
  readonly #isAllExclusive: boolean;
  /** Consumers of equal priority, the highest first. */
  #tiers: { readonly consumers: Consumer[]; turn: number }[] = [];

  constructor(isAllExclusive: boolean) {
    this.#isAllExclusive = isAllExclusive;
  }

  add(consumer: Consumer): void {
    this.#arrange([...this.all, consumer]);
  }

  remove(consumer: Consumer): void {
    this.#arrange(this.all.filter((each) => each !== consumer));
  }

  /** Gives the consumers of each priority turns, until `serve` has nothing for any of them or `work` runs out. */
  takeTurns(work: { readonly size: number }, serve: (consumer: Consumer) => boolean): void {
    for (const tier of this.#tiers) {
      const { consumers } = tier;
      for (let idle = 0; idle < consumers.length && work.size > 0; ) {
        const consumer = consumers[tier.turn] as Consumer;
        tier.turn = (tier.turn + 1) % consumers.length;
        idle = consumer.isReady && serve(consumer) ? 0 : idle + 1;
      }
    }
  }

  #arrange(consumers: Consumer[]): void {
    this.all = consumers.sort((a, b) => b.info.priority - a.info.priority);
    const exclusive = this.all.find(({ info }) => info.exclusive || this.#isAllExclusive);
    const byPriority = new Map<number, Consumer[]>();
    for (const consumer of exclusive ? [exclusive] : this.all) {
      getOrAdd(byPriority, consumer.info.priority, () => []).push(consumer);
    }
    this.#tiers = [...byPriority.values()].map((peers) => ({ consumers: peers, turn: 0 }));
  }
}
