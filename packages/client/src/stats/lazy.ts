// The ways into this folder for code that every program loads.

import type { StatsContext } from './context.ts';
import { checkStatsOptions } from './options.ts';
import type { DestinationStats, StatsOptions } from './types.ts';

/** Without a context, it asks the Jolokia agent that the options name, and needs no client. */
export async function stats(
  context: StatsContext | undefined,
  pattern: string | undefined,
  options: StatsOptions,
): Promise<DestinationStats[]> {
  checkStatsOptions(options);
  return (await import('./stats.ts')).readStats(context, pattern, options);
}

export async function depths(
  context: StatsContext,
  pattern: string,
  options: StatsOptions,
): Promise<DestinationStats[] | undefined> {
  return (await import('./stats.ts')).readDepths(context, pattern, options);
}
