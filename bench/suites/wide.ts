import { rate } from '../figures.ts';
import type { Report, Settings } from '../suite.ts';
import { bothWays, comparison, measure, type Row } from '../throughput.ts';

const USUAL = { milliseconds: 100, only: ['steadywire', 'java', 'stompit', 'stompjs'] } as const;

const THROUGHPUT: Row[] = [
  ...bothWays('16 B', { size: 16, count: 50_000 }, USUAL),
  ...bothWays('Text', { body: 'text', count: 40_000 }, USUAL),
  ...bothWays('JSON', { body: 'json', count: 40_000 }, { ...USUAL, only: ['steadywire', 'stompit', 'stompjs'] }),
  ...bothWays('Map of 32 fields', { body: 'map', count: 40_000 }, { ...USUAL, only: ['steadywire', 'java'] }),
  ...bothWays('20 properties', { properties: 20, count: 30_000 }, USUAL),
  ...bothWays('TLS', { count: 40_000 }, { ...USUAL, tls: true }),
  { ...USUAL, title: 'Topic, send', job: { work: 'send', topic: true, persistent: false, count: 60_000 } },
  {
    ...USUAL,
    title: 'Persistent sends, 10 pending',
    job: { work: 'send', window: 10, count: 4000 },
    groupedCount: 2000,
  },
  { ...USUAL, title: 'Persistent transactions of 10', job: { work: 'transact', window: 10, count: 5000 } },
];

const ROUND_TRIP: Row = {
  ...USUAL,
  title: 'Request and reply',
  job: { work: 'request', persistent: false, count: 3000 },
  milliseconds: 250,
};

/** Last, since the broker keeps every queue that it makes. */
const CONSUMERS: Row = { title: 'Open 500 consumers', job: { work: 'subscribe', count: 500 }, only: USUAL.only };

export default async function wide(settings: Settings): Promise<Report> {
  const rates = await measure(THROUGHPUT, settings);
  const latencies = await measure([ROUND_TRIP], settings);
  rates.push(...(await measure([CONSUMERS], settings)));
  const tables = [
    comparison('A second', rates, rate, Math.max),
    ...(['p50', 'p99'] as const).map((percentile) =>
      comparison(
        `Latency at ${percentile}, µs`,
        latencies,
        (result) => (result[percentile] as number) * 1000,
        Math.min,
      ),
    ),
  ];
  return { markdown: tables.join('\n\n') };
}
