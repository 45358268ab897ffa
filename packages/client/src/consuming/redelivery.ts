import type { ClientOptions } from '@steadywire/uri';
import * as z from 'zod/mini';
import { duration, MAX_INT32 } from '../checks.ts';
import { flag, integer, optionsCheck } from '../schemas.ts';

/** What happens to a message whose handler fails. The names and defaults are those of `jms.redeliveryPolicy.*`. */
export interface RedeliveryOptions {
  /** Further tries before the message is dead-lettered. Default 6; -1 sets no limit. */
  readonly maximumRedeliveries?: number | undefined;
  /** Milliseconds before the first. Default 1000. */
  readonly initialRedeliveryDelay?: number | undefined;
  /** Milliseconds before each later one, unless the delay grows. Default 1000. */
  readonly redeliveryDelay?: number | undefined;
  /** Whether each delay is the one before times `backOffMultiplier`. Default false. */
  readonly useExponentialBackOff?: boolean | undefined;
  /** Default 5. */
  readonly backOffMultiplier?: number | undefined;
  /** The longest that a delay grows to. Default -1: no limit. */
  readonly maximumRedeliveryDelay?: number | undefined;
  /** Whether each delay varies at random. Default false. */
  readonly useCollisionAvoidance?: boolean | undefined;
  /** By how much it varies, either way. Default 15. */
  readonly collisionAvoidancePercent?: number | undefined;
  /** Whether later messages go ahead during a delay. Default `jms.nonBlockingRedelivery`, which is false. */
  readonly nonBlocking?: boolean | undefined;
}

export type RedeliveryPolicy = { readonly [Name in keyof RedeliveryOptions]-?: NonNullable<RedeliveryOptions[Name]> };

const checkRedeliveryOptions = optionsCheck<RedeliveryOptions>(() => ({
  maximumRedeliveries: integer(-1, MAX_INT32),
  initialRedeliveryDelay: z.custom(duration.test, duration.expected),
  redeliveryDelay: z.custom(duration.test, duration.expected),
  useExponentialBackOff: flag(),
  backOffMultiplier: z.number('a number from 1 up').check(z.gte(1, 'a number from 1 up')),
  maximumRedeliveryDelay: integer(-1, MAX_INT32),
  useCollisionAvoidance: flag(),
  collisionAvoidancePercent: integer(0, 100),
  nonBlocking: flag(),
}));

const PREFIX = 'jms.redeliveryPolicy.';

/** Options in code win over the connection string's. */
export function redeliveryPolicy(settings: ClientOptions, given: RedeliveryOptions = {}): RedeliveryPolicy {
  checkRedeliveryOptions(given);
  const defaults = Object.entries(settings)
    .filter(([name]) => name.startsWith(PREFIX))
    .map(([name, value]) => [name.slice(PREFIX.length), value])
    .concat([['nonBlocking', settings['jms.nonBlockingRedelivery']]]);
  return Object.fromEntries(defaults.map(([name, value]) => [name, given[name as keyof RedeliveryOptions] ?? value]));
}

/** The wait after a message has failed `count` times, or undefined if it has had its last try. */
export function redeliveryDelay(policy: RedeliveryPolicy, count: number): number | undefined {
  if (policy.maximumRedeliveries >= 0 && count > policy.maximumRedeliveries) return undefined;
  const spread = policy.useCollisionAvoidance ? ((Math.random() * 2 - 1) * policy.collisionAvoidancePercent) / 100 : 0;
  return Math.min(MAX_INT32, plainDelay(policy, count) * (1 + spread));
}

function plainDelay(policy: RedeliveryPolicy, count: number): number {
  const { initialRedeliveryDelay: initial, redeliveryDelay: later, maximumRedeliveryDelay: longest } = policy;
  if (count === 1) return initial;
  if (!policy.useExponentialBackOff) return later;
  // From a first delay of zero, growth starts at the second.
  const grown =
    initial > 0 ? initial * policy.backOffMultiplier ** (count - 1) : later * policy.backOffMultiplier ** (count - 2);
  return Math.min(grown || 0, longest < 0 ? MAX_INT32 : longest);
}
