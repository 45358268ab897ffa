import { runBin, uniqueName } from '../../test/support/index.ts';
import { rate } from '../figures.ts';
import type { Result } from '../job.ts';
import type { Report, Settings } from '../suite.ts';
import { comparison, fill, logProgress, measure, type Row } from '../throughput.ts';

const BATCHES: Row = {
  title: '`consumeBatch`, 200 to a transaction',
  job: { work: 'forward', window: 200, count: 30_000 },
  milliseconds: 400,
  only: ['steadywire', 'java'],
};

const MOVE = { title: '`mq-recv --move-to`, the whole process', count: 20_000 };

async function move({ workers, sharedBroker }: Settings): Promise<Result> {
  const { count } = MOVE;
  const url = `failover:(${(await sharedBroker()).uri})`;
  const [from, to] = [uniqueName('from'), uniqueName('to')];
  await fill(workers, { work: 'send', url, destination: from, count });
  const start = performance.now();
  const { code, stderr } = await runBin('mq-recv', ['--url', url, from, '--move-to', to, '--count', String(count)])
    .exited;
  const elapsed = performance.now() - start;
  if (code !== 0) throw new Error(`mq-recv failed: ${stderr}`);
  await workers.run('steadywire', { work: 'drain', url, destination: to, count });
  return { count, elapsed, cpu: Number.NaN };
}

export default async function pipeline(settings: Settings): Promise<Report> {
  const measured = await measure([BATCHES], settings);
  if (settings.includes(MOVE.title)) {
    const steadywire: Result[] = [];
    while (steadywire.length < settings.rounds) steadywire.push(await move(settings));
    const row = { title: MOVE.title, results: { ...measured[0]?.results, steadywire } };
    logProgress(row);
    measured.push(row);
  }
  return { markdown: comparison('Persistent messages forwarded a second', measured, rate, Math.max) };
}
