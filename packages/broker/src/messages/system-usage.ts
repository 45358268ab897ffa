import type { BrokerConfig } from '../config/index.ts';
import type { Store } from '../store/index.ts';
import type { MessageContainer } from './reference.ts';

/** No one destination may take more of the broker's memory, so that one stalled consumer does not stop everything. */
const LARGEST_SHARE = 0.75;
/** A stored message's handle is in the heap, so their number needs a limit too. */
const MAX_STORED_ENTRIES = 10_000_000;

function reaches(used: number, limit: number): boolean {
  return limit > 0 && used >= limit;
}

/** How much of the broker's memory and store is in use, and who waits for some to come free. */
export class SystemUsage {
  /** Bytes of messages that are held in memory. */
  memory = 0;
  /** Bytes of messages in open transactions. */
  uncommitted = 0;
  /** Bytes of sends that flow control has blocked. */
  blocked = 0;
  /** Bytes on their way into the store. */
  writing = 0;
  storedEntries = 0;
  readonly #limits: BrokerConfig['limits'];
  readonly #store: Store;
  readonly #waiting = new Set<() => void>();
  #isWakeScheduled = false;

  constructor(limits: BrokerConfig['limits'], store: Store) {
    this.#limits = limits;
    this.#store = store;
  }

  /** The limit that stops a container from taking one more message. Below a limit, a message of any size fits. */
  limitReached({ policy, usage }: MessageContainer, isStored: boolean): 'memory' | 'store' | undefined {
    if (isStored) {
      const isFull =
        reaches(usage.store, policy.storeLimit) ||
        reaches(this.#store.bytes + this.writing, this.#limits.store) ||
        reaches(this.storedEntries, MAX_STORED_ENTRIES);
      return isFull ? 'store' : undefined;
    }
    const { memory } = this.#limits;
    const share = (policy.producerFlowControl && policy.memoryLimit) || memory * LARGEST_SHARE;
    return reaches(usage.memory, share) || reaches(this.memory, memory) ? 'memory' : undefined;
  }

  /** Whether open transactions hold all that they may. */
  get isFullOfUncommitted(): boolean {
    return reaches(this.uncommitted, this.#limits.memory);
  }

  /** Calls back once, some time after space has next come free. */
  whenFreed(retry: () => void): void {
    this.#waiting.add(retry);
  }

  cancel(retry: () => void): void {
    this.#waiting.delete(retry);
  }

  freed(): void {
    if (this.#waiting.size === 0 || this.#isWakeScheduled) return;
    this.#isWakeScheduled = true;
    setImmediate(() => {
      this.#isWakeScheduled = false;
      // The connection that was retried first last time goes last now, so that none is starved.
      const [first, ...others] = this.#waiting;
      this.#waiting.clear();
      for (const retry of [...others, first]) retry?.();
    });
  }
}
