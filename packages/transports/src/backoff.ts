import type { FailoverOptions } from '@steadywire/uri';
import pRetry from 'p-retry';

/** The one back-off policy, under ActiveMQ's names. */
export type BackoffPolicy = Pick<
  FailoverOptions,
  'initialReconnectDelay' | 'maxReconnectDelay' | 'useExponentialBackOff' | 'backOffMultiplier'
>;

/** The longest wait after this many failures in a row. Jitter takes off up to half. */
export function longestDelay(policy: BackoffPolicy, failures: number): number {
  const growth = policy.useExponentialBackOff ? policy.backOffMultiplier ** (failures - 1) : 1;
  // A delay of zero would never grow, and a long outage would be a busy loop.
  const grown = Math.max(1, policy.initialReconnectDelay) * growth;
  return Math.round(Math.max(1, Math.min(policy.maxReconnectDelay, grown)));
}

/** How long to leave an optional improvement alone after it has failed this many times in a row: 1 s, doubling to 60 s. */
export function restingTime(failures: number): number {
  return Math.min(60_000, 1000 * 2 ** (failures - 1));
}

export interface RetryOptions {
  readonly policy: BackoffPolicy;
  /** Ends the retrying, which is otherwise endless. */
  readonly signal: AbortSignal;
  /** A failure that has just happened, so that a delay comes before the first attempt too. */
  readonly after?: Error | undefined;
}

/**
 * Runs `attempt` until it succeeds. It is told the longest delay that will follow if it fails.
 * The timers hold the process open.
 */
export function retryWithBackoff<T>(
  attempt: (nextDelay: number) => Promise<T>,
  { policy, signal, after }: RetryOptions,
): Promise<T> {
  const first = longestDelay(policy, 1);
  return pRetry((number) => (number === 1 && after ? Promise.reject(after) : attempt(longestDelay(policy, number))), {
    retries: Number.POSITIVE_INFINITY,
    factor: policy.useExponentialBackOff ? policy.backOffMultiplier : 1,
    // p-retry's jitter adds up to as much again.
    randomize: true,
    minTimeout: first / 2,
    // It caps a delay after the jitter, so each outage draws its own cap, or all clients would wait the same.
    maxTimeout: Math.max(1, policy.maxReconnectDelay * (1 - Math.random() / 2)),
    signal,
  });
}
