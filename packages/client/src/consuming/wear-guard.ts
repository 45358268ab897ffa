import type { Message } from '@steadywire/openwire';
import { isCountedReturn } from '@steadywire/transports';
import { SUSPICIOUS_REDELIVERIES } from './delivery.ts';

/** Fewer than this may be no more than a broker's error in counting credit. */
const WORTH_RETURNING = 4;

/**
 * Limits what a consumer holds of worn messages: those that lost connections have brought near to their broker's limit
 * of deliveries. They are suspects too, and so are handled slowly and alone, while each loss wears all that wait.
 */
export class WearGuard {
  /** How many sound messages have come since the last worn one. */
  #sound = Number.POSITIVE_INFINITY;
  /** Whether this connection has brought a message whose returns are counted. */
  isCounted = false;

  noteArrival(message: Message): void {
    const isCounted = isCountedReturn(message);
    this.isCounted ||= isCounted;
    this.#sound = isCounted && message.redeliveryCounter >= SUSPICIOUS_REDELIVERIES ? 0 : this.#sound + 1;
  }

  /** How many messages may wait. It doubles as sound ones are taken, since more worn ones may be behind them. */
  allowance(buffered: number): number {
    return 2 ** Math.floor(Math.log2(1 + Math.max(0, this.#sound - buffered)));
  }

  /** Whether worn messages wait among so many that they should be given back, which the broker does not count. */
  isExposed(buffered: number): boolean {
    return buffered >= WORTH_RETURNING && this.#sound < buffered;
  }

  /** The broker has taken back those that waited. */
  reset(buffered: number): void {
    this.#sound = Math.max(0, this.#sound - buffered);
    this.isCounted = false;
  }
}
