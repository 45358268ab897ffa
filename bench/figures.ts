import type { Result } from './job.ts';

export function median(samples: readonly number[]): number {
  const sorted = samples.toSorted((a, b) => a - b);
  return ((sorted[(sorted.length - 1) >> 1] as number) + (sorted[sorted.length >> 1] as number)) / 2;
}

export function rate({ count, elapsed }: Result): number {
  return (count / elapsed) * 1000;
}

/** Three significant digits, which is more than the noise allows. */
export function figure(value: number): string {
  return value.toLocaleString('en-US', { maximumSignificantDigits: 3 });
}

/** The median, and half the range as a share of it. */
export function withSpread(samples: readonly number[] | undefined): string {
  if (!samples) return '-';
  const spread = (Math.max(...samples) - Math.min(...samples)) / 2 / median(samples) || 0;
  return `${figure(median(samples))} ±${Math.round(spread * 100)}%`;
}

export function times(ratio: number): string {
  return Number.isFinite(ratio) ? `${ratio.toFixed(ratio < 10 ? 2 : 1)}x` : '-';
}

export function table(header: readonly string[], rows: readonly (readonly string[])[]): string {
  return [header, header.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n');
}

/** Runs each contender in turn, starting with another one each round. */
export async function alternate<Name extends string, T>(
  names: readonly Name[],
  rounds: number,
  run: (name: Name) => Promise<T>,
): Promise<Partial<Record<Name, T[]>>> {
  const results: Partial<Record<Name, T[]>> = {};
  for (let round = 0; round < rounds; round++) {
    for (let turn = 0; turn < names.length; turn++) {
      const name = names[(round + turn) % names.length] as Name;
      const result = await run(name);
      results[name] = [...(results[name] ?? []), result];
    }
  }
  return results;
}

/** The same, after a round that only warms up. */
export async function interleave<Name extends string, T>(
  names: readonly Name[],
  rounds: number,
  run: (name: Name) => Promise<T>,
): Promise<Partial<Record<Name, T[]>>> {
  await alternate(names, 1, run);
  return alternate(names, rounds, run);
}
