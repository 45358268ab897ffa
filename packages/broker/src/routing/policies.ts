import type { Destination } from '@steadywire/openwire';
import { covers } from '@steadywire/openwire';
import { type BrokerConfig, type DestinationPolicy, defaultPolicy } from '../config/index.ts';
import { parseDestination } from './patterns.ts';

/** Gives the policy of a destination. */
export type PolicyFor = (destination: Destination) => DestinationPolicy;

/** Sorts a name before a pattern with `*` in the same place, and that before one with `>`. */
function wildcardRank({ name }: Destination): string {
  const words = name.split('.');
  return words.map((word) => ['*', '>'].indexOf(word) + 1).join('');
}

/** Makes the function that gives each destination the one policy whose pattern fits it most closely. */
export function choosePolicies({ policies }: BrokerConfig): PolicyFor {
  const candidates = policies
    .flatMap((policy) => policy.destinations.map((text) => ({ pattern: parseDestination(text), policy })))
    .sort((a, b) => wildcardRank(a.pattern).localeCompare(wildcardRank(b.pattern)));
  let fallback: DestinationPolicy | undefined;
  return (destination) => {
    const closest = candidates.find(({ pattern }) => covers(pattern, destination));
    if (closest) return closest.policy;
    fallback ??= defaultPolicy();
    return fallback;
  };
}
