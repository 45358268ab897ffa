import { rate } from '../figures.ts';
import type { Report, Settings } from '../suite.ts';
import { bothWays, comparison, measure } from '../throughput.ts';

const SIZES = [
  ['64 KiB', { size: 2 ** 16, count: 4000, window: 100 }],
  ['1 MB', { size: 1e6, count: 250, window: 8 }],
  ['10 MB', { size: 1e7, count: 25, window: 2 }],
] as const;

const ROWS = [false, true].flatMap((tls) =>
  SIZES.flatMap(([title, job]) =>
    bothWays(tls ? `${title} over TLS` : title, job, {
      tls,
      milliseconds: 120,
      only: ['steadywire', 'java', 'stompit'],
    }),
  ),
);

export default async function large(settings: Settings): Promise<Report> {
  return { markdown: comparison('Messages a second', await measure(ROWS, settings), rate, Math.max) };
}
