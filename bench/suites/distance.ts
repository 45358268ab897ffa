import { type ActiveMqOptions, startActiveMq } from '../../test/support/index.ts';
import { rate } from '../figures.ts';
import { slowDisk } from '../slow-disk.ts';
import type { Report, Settings } from '../suite.ts';
import { BENCH_BROKER, comparison, type Measured, measure, type Row } from '../throughput.ts';

const SYNC_DELAY = 5;
const TRANSACTION_SIZE = 50;
const SENDS = { work: 'send', count: 30_000 } as const;
const USUAL = { milliseconds: 300, only: ['steadywire', 'java', 'stompit'] } as const;
const AWAY = { ...USUAL, roundTrip: 20 };

const PERSISTENT: Row[] = [0, 2, 20, 80].map((roundTrip) => ({
  ...USUAL,
  title: `Persistent sends, ${roundTrip} ms away`,
  job: SENDS,
  roundTrip,
  milliseconds: 200 + roundTrip * 7,
  groupedCount: 10_000,
}));

const SLOW_DISK: Row = {
  ...USUAL,
  title: `Persistent sends, ${SYNC_DELAY} ms more for each sync`,
  job: SENDS,
  milliseconds: 200,
  groupedCount: 8000,
};

const SCHEDULED: Row[] = [
  { ...AWAY, title: 'Sends with `delay`, 20 ms away', job: { ...SENDS, delayEvery: 1 } },
  { ...AWAY, title: 'One send in ten with `delay`, 20 ms away', job: { ...SENDS, delayEvery: 10 } },
];

const REQUESTS: Row = {
  title: '3,000 non-persistent requests at once, 20 ms away',
  job: { work: 'burst', count: 3000, persistent: false },
  roundTrip: 20,
  only: ['steadywire', 'java', 'stompit', 'stompjs'],
};

const TRANSACTIONS: Row[] = [false, true].map((hasConsumer) => ({
  ...AWAY,
  title: `From a client with ${hasConsumer ? 'a' : 'no'} consumer`,
  job: { work: 'transact', window: TRANSACTION_SIZE, count: 5000, hasConsumer },
  milliseconds: 200,
}));

async function onOwnBroker(rows: Row[], settings: Settings, options: () => ActiveMqOptions): Promise<Measured[]> {
  if (!rows.some(({ title }) => settings.includes(title))) return [];
  await using broker = await startActiveMq({ ...BENCH_BROKER, amqp: false, ssl: false, ...options() });
  return await measure(rows, settings, broker);
}

export default async function distance(settings: Settings): Promise<Report> {
  const rates = [
    ...(await measure(PERSISTENT, settings)),
    ...(await onOwnBroker([SLOW_DISK], settings, () => ({ env: slowDisk(SYNC_DELAY) }))),
    ...(await onOwnBroker(SCHEDULED, settings, () => ({ scheduler: true }))),
    ...(await measure([REQUESTS], settings)),
  ];
  const tables = [
    comparison('A second', rates, rate, Math.max),
    comparison(
      `A transaction of ${TRANSACTION_SIZE} sends 20 ms away, ms`,
      await measure(TRANSACTIONS, settings),
      ({ elapsed, count }) => (elapsed / count) * TRANSACTION_SIZE,
      Math.min,
    ),
  ];
  return { markdown: tables.join('\n\n') };
}
