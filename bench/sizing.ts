import type { Result } from './job.ts';

const MAX_GROWTH = 30;
/** A run must take this share of its time to count. */
const ENOUGH = 0.5;
/** A run takes at least this many times as long as the smallest possible one, which is mostly setting up. */
const OVER_SMALLEST = 5;

/** How much work a run may be. Its count is a multiple of `unit`. */
export interface Size {
  readonly maxCount: number;
  readonly unit: number;
  readonly milliseconds: number;
}

/** Makes runs of about the given time, however fast the client is. Each takes its count from the rate of the last. */
export async function boundByTime(
  { maxCount, unit, milliseconds }: Size,
  run: (count: number) => Promise<Result>,
): Promise<() => Promise<Result>> {
  // The first also pays for loading code.
  const smallest = Math.min((await run(unit)).elapsed, (await run(unit)).elapsed);
  const target = Math.max(milliseconds, smallest * OVER_SMALLEST);
  const countAfter = ({ count, elapsed }: Pick<Result, 'count' | 'elapsed'>): number =>
    Math.min(maxCount, Math.ceil((count * Math.min(MAX_GROWTH, target / elapsed)) / unit) * unit);
  let next = countAfter({ count: unit, elapsed: smallest });
  return async () => {
    for (;;) {
      const result = await run(next);
      next = countAfter(result);
      if (result.count === maxCount || result.elapsed >= target * ENOUGH) return result;
    }
  };
}
