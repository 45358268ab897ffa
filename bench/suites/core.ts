import { barChart } from '../chart.ts';
import type { Report, Settings } from '../suite.ts';
import { measure, type Row, ratesAndCpu } from '../throughput.ts';

const ROWS: Row[] = [
  { title: 'Persistent sends, 1,000 pending', job: { work: 'send', count: 50_000 }, groupedCount: 20_000 },
  {
    title: 'Non-persistent confirmed sends, 1,000 pending',
    job: { work: 'send', count: 100_000, persistent: false },
    groupedCount: 40_000,
    hasBareLoop: true,
  },
  { title: 'Drain a persistent backlog', job: { work: 'drain', count: 40_000 }, hasBareLoop: true },
  {
    title: 'Drain a non-persistent backlog',
    job: { work: 'drain', count: 100_000, persistent: false },
    hasBareLoop: true,
  },
  { title: 'One persistent send at a time', job: { work: 'send', count: 3000, window: 1 } },
  {
    title: 'Hand-written transactions of 500',
    job: { work: 'transact', count: 30_000, window: 500 },
    only: ['steadywire', 'java', 'stompit', 'stompjs'],
  },
];

export default async function core(settings: Settings): Promise<Report> {
  const measured = await measure(
    ROWS.map((row) => ({ ...row, milliseconds: 250 })),
    settings,
  );
  return { markdown: ratesAndCpu(measured), svg: barChart(measured) };
}
