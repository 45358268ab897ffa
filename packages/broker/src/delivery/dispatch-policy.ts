import { getOrAdd } from '../collections.ts';
import type { BrokerConsumer } from './consumer.ts';

/** The consumers of one queue, served round robin within each priority, or only the exclusive one. */
export class RoundRobinDispatchPolicy {
  all: readonly BrokerConsumer[] = [];
  readonly #isAllExclusive: boolean;
  /** Consumers of equal priority, the highest first. */
  #tiers: { readonly consumers: BrokerConsumer[]; turn: number }[] = [];

  constructor(isAllExclusive: boolean) {
    this.#isAllExclusive = isAllExclusive;
  }

  add(consumer: BrokerConsumer): void {
    this.#arrange([...this.all, consumer]);
  }

  remove(consumer: BrokerConsumer): void {
    this.#arrange(this.all.filter((each) => each !== consumer));
  }

  /** Gives the consumers of each priority turns, until `serve` has nothing for any of them or `work` runs out. */
  takeTurns(work: { readonly size: number }, serve: (consumer: BrokerConsumer) => boolean): void {
    for (const tier of this.#tiers) {
      const { consumers } = tier;
      for (let idle = 0; idle < consumers.length && work.size > 0; ) {
        const consumer = consumers[tier.turn] as BrokerConsumer;
        tier.turn = (tier.turn + 1) % consumers.length;
        idle = consumer.isReady && serve(consumer) ? 0 : idle + 1;
      }
    }
  }

  #arrange(consumers: BrokerConsumer[]): void {
    this.all = consumers.sort((a, b) => b.info.priority - a.info.priority);
    const exclusive = this.all.find(({ info }) => info.exclusive || this.#isAllExclusive);
    const byPriority = new Map<number, BrokerConsumer[]>();
    for (const consumer of exclusive ? [exclusive] : this.all) {
      getOrAdd(byPriority, consumer.info.priority, () => []).push(consumer);
    }
    this.#tiers = [...byPriority.values()].map((peers) => ({ consumers: peers, turn: 0 }));
  }
}
