import type { FailoverOptions } from '@steadywire/uri';
import pRetry from 'p-retry';

/** The one back-off policy, under ActiveMQ's names. */
export type BackoffPolicy = Pick<
  FailoverOptions,
  'initialReconnectDelay' | 'maxReconnectDelay' | 'useExponentialBackOff' | 'backOffMultiplier'
>;

function growth(policy: BackoffPolicy): number {
  return policy.useExponentialBackOff ? policy.backOffMultiplier : 1;
}

/** A delay of zero would never grow, and a long outage would be a busy loop. */
function base(policy: BackoffPolicy): number {
  return Math.max(1, policy.initialReconnectDelay);
}

/** The longest wait after this many failures in a row. Jitter takes off up to half. */
export function longestDelay(policy: BackoffPolicy, failures: number): number {
  return Math.round(Math.min(policy.maxReconnectDelay, base(policy) * growth(policy) ** (failures - 1)));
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
  return pRetry((number) => (number === 1 && after ? Promise.reject(after) : attempt(longestDelay(policy, number))), {
    retries: Number.POSITIVE_INFINITY,
    // p-retry multiplies by 1 to 2, so from half the base it can only shorten the stated delay.
    minTimeout: base(policy) / 2,
    randomize: true,
    factor: growth(policy),
    maxTimeout: policy.maxReconnectDelay,
    signal,
  });
}
