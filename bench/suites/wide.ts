import { rate } from '../figures.ts';
import type { Report, Settings } from '../suite.ts';
import { comparison, measure, type Row } from '../throughput.ts';

const OPENWIRE = ['steadywire', 'java'] as const;

function bothWays(title: string, job: Omit<Row['job'], 'work'>, rest: Omit<Row, 'title' | 'job'> = {}): Row[] {
  return (['send', 'drain'] as const).map((work) => ({
    title: `${title}, ${work}`,
    job: { ...job, work, persistent: false },
    ...rest,
  }));
}

const THROUGHPUT: Row[] = [
  ...bothWays('16 B', { size: 16, count: 50_000 }),
  ...bothWays('64 KiB', { size: 2 ** 16, count: 2000, window: 100 }),
  ...bothWays('1 MB', { size: 1e6, count: 100, window: 8 }),
  ...bothWays('10 MB', { size: 1e7, count: 10, window: 2 }),
  ...bothWays('Text', { body: 'text', count: 40_000 }),
  ...bothWays('JSON', { body: 'json', count: 40_000 }, { only: ['steadywire', 'stompit', 'stompjs'] }),
  ...bothWays('Map of 32 fields', { body: 'map', count: 40_000 }, { only: OPENWIRE }),
  ...bothWays('20 properties', { properties: 20, count: 30_000 }),
  ...bothWays('TLS', { count: 40_000 }, { tls: true, only: OPENWIRE }),
  { title: 'Topic, send', job: { work: 'send', topic: true, persistent: false, count: 60_000 } },
  { title: 'Persistent sends, 10 pending', job: { work: 'send', window: 10, count: 4000 } },
  { title: 'Persistent transactions of 10', job: { work: 'transact', window: 10, count: 5000 } },
  { title: 'Open 1,000 consumers', job: { work: 'subscribe', count: 1000 } },
];

const ROUND_TRIP: Row = { title: 'Request and reply', job: { work: 'request', persistent: false, count: 3000 } };

export default async function wide(settings: Settings): Promise<Report> {
  const measured = await measure([...THROUGHPUT, ROUND_TRIP], settings);
  const isRoundTrip = ({ title }: { title: string }): boolean => title === ROUND_TRIP.title;
  const tables = [
    comparison(
      'A second',
      measured.filter((row) => !isRoundTrip(row)),
      rate,
      Math.max,
    ),
    ...(['p50', 'p99'] as const).map((percentile) =>
      comparison(
        `Latency at ${percentile}, µs`,
        measured.filter(isRoundTrip),
        (result) => (result[percentile] as number) * 1000,
        Math.min,
      ),
    ),
  ];
  return { markdown: tables.join('\n\n') };
}
