import type { DestinationStats } from '@steadywire/client';

const SAMPLES = 12;
/** Rates are averages over this many intervals, so that a consumer that works in batches does not make them jump. */
const RATE_SPAN = 3;
const BARS = '▁▂▃▄▅▆▇█';

interface Sample {
  readonly at: number;
  readonly stats: DestinationStats;
}

/** A destination's figures, with how they change. */
export interface Trend extends DestinationStats {
  /** Messages a second. Null until there are two readings. */
  readonly rateIn: number | null;
  readonly rateOut: number | null;
  /** Seconds until it is empty, if it is shrinking. */
  readonly emptyIn: number | null;
  /** Whether it grows with no consumer. */
  readonly unattended: boolean;
  /** Its latest depths, oldest first. */
  readonly depths: readonly number[];
}

/** The latest readings of each destination. */
export class Trends {
  #samples = new Map<string, Sample[]>();

  /** `at` is in milliseconds. */
  add(rows: readonly DestinationStats[], at: number): Trend[] {
    const earlier = this.#samples;
    this.#samples = new Map();
    return rows.map((stats) => {
      const key = `${stats.destination}\0${stats.broker}`;
      const known = earlier.get(key) ?? [];
      const samples = [...(hasRestarted(known.at(-1)?.stats, stats) ? [] : known.slice(1 - SAMPLES)), { at, stats }];
      this.#samples.set(key, samples);
      return trendOf(samples, { at, stats });
    });
  }
}

/** After a failover the totals start again, and a difference across it means nothing. */
function hasRestarted(last: DestinationStats | undefined, now: DestinationStats): boolean {
  return (now.enqueued ?? 0) < (last?.enqueued ?? 0) || (now.dequeued ?? 0) < (last?.dequeued ?? 0);
}

function trendOf(samples: readonly Sample[], { at, stats }: Sample): Trend {
  const base = samples.at(-1 - RATE_SPAN) ?? (samples[0] as Sample);
  const rate = (name: 'enqueued' | 'dequeued' | 'depth'): number | null => {
    const [from, to] = [base.stats[name], stats[name]];
    return from === null || to === null || at === base.at ? null : ((to - from) * 1000) / (at - base.at);
  };
  const growth = rate('depth') ?? 0;
  const depths = samples.flatMap((sample) => sample.stats.depth ?? []);
  return {
    ...stats,
    rateIn: rate('enqueued'),
    rateOut: rate('dequeued'),
    emptyIn: growth < 0 && stats.depth ? stats.depth / -growth : null,
    unattended: stats.consumers === 0 && (stats.depth ?? 0) > (depths[0] ?? 0),
    depths,
  };
}

/** Scaled from the least depth to the greatest, so that a small change of a deep queue shows. */
export function graphOf(depths: readonly number[]): string {
  const [least, most] = [Math.min(...depths), Math.max(...depths)];
  return depths.map((depth) => BARS[Math.round(((depth - least) * (BARS.length - 1)) / (most - least || 1))]).join('');
}
