import { barChart } from '../chart.ts';
import { rate } from '../figures.ts';
import type { Report, Settings } from '../suite.ts';
import { comparison, measure, type Row } from '../throughput.ts';

const ROWS: Row[] = [
  { title: 'Persistent sends, 1,000 pending', job: { work: 'send', count: 50_000 }, peerCount: 6000 },
  { title: 'Non-persistent confirmed sends, 1,000 pending', job: { work: 'send', count: 100_000, persistent: false } },
  { title: 'Drain a persistent backlog', job: { work: 'drain', count: 40_000 } },
  { title: 'Drain a non-persistent backlog', job: { work: 'drain', count: 100_000, persistent: false } },
  { title: 'One persistent send at a time', job: { work: 'send', count: 3000, window: 1 } },
  { title: 'Hand-written transactions of 500', job: { work: 'transact', count: 30_000, window: 500 } },
];

export default async function core(settings: Settings): Promise<Report> {
  const measured = await measure(ROWS, settings);
  const rates = comparison('Messages a second', measured, rate, Math.max);
  const cpu = comparison(
    'Client CPU, µs a message',
    measured,
    (result) => (result.cpu * 1000) / result.count,
    Math.min,
  );
  return { markdown: `${rates}\n\n${cpu}`, svg: barChart(measured) };
}
