import type { MessageDispatch } from '@steadywire/openwire';

/** A consumer with credit that has been sent nothing for this long has caught up with its broker. */
export const QUIET_TIME = 1000;

/** How far one member's consumer has come. */
export interface Progress {
  /** The producer's timestamp on its latest message. */
  readonly timestamp: number;
  /** When it was last sent a message or gave credit, by `performance.now()`. */
  readonly activeAt: number;
  readonly hasCredit: boolean;
}

/**
 * A plain topic subscription that starts late on one broker begins with the newest message, which would overtake all
 * that the other brokers still hold for a slow subscriber. So it waits until they have come as far, or have no more.
 */
export function wouldOvertake(first: MessageDispatch | undefined, others: readonly Progress[]): boolean {
  const timestamp = first?.message?.timestamp;
  if (!timestamp || others.some((other) => other.timestamp > timestamp)) return false;
  return others.some(({ hasCredit, activeAt }) => !hasCredit || performance.now() - activeAt < QUIET_TIME);
}
