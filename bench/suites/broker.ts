import { runScript, scratchDirectory, uniqueName } from '../../test/support/index.ts';
import { megabytes } from '../bulk.ts';
import { rssOf, startBundledBroker } from '../bundled-broker.ts';
import { figure, interleave, median, rate, table, times, withSpread } from '../figures.ts';
import type { Report, Settings } from '../suite.ts';
import { runOnEmptyQueue } from '../throughput.ts';
import type { ClientName, JobSpec, Workers } from '../workers.ts';

const WORK: [title: string, client: ClientName, job: Omit<JobSpec, 'url'>][] = [
  ['Java client: persistent sends a second, 1,000 pending', 'java', { work: 'send', count: 2000 }],
  ['Java client: non-persistent confirmed sends', 'java', { work: 'send', count: 20_000, persistent: false }],
  ['Java client: drain a non-persistent backlog', 'java', { work: 'drain', count: 20_000, persistent: false }],
  ['Steadywire: persistent sends', 'steadywire', { work: 'send', count: 500 }],
  ['Steadywire: the same with group commit', 'steadywire', { work: 'send', count: 8000, groupCommit: true }],
  ['Steadywire: drain a persistent backlog', 'steadywire', { work: 'drain', count: 8000 }],
  ['Steadywire: non-persistent sends', 'steadywire', { work: 'send', count: 20_000, persistent: false }],
  ['Steadywire: drain a non-persistent backlog', 'steadywire', { work: 'drain', count: 20_000, persistent: false }],
];

/** The first call in a fresh process, once the module is loaded. */
async function startTime(): Promise<number> {
  const source = `import { startBroker } from 'steadywire/broker';
    const start = performance.now(); const broker = await startBroker(); console.log(performance.now() - start); await broker.stop();`;
  return Number((await runScript(source, { built: true }).exited).lines[0]);
}

async function backlog(workers: Workers): Promise<string[][]> {
  const dataDir = scratchDirectory();
  const job = { destination: uniqueName('backlog'), count: 300_000, groupCommit: true };
  let peak: number;
  {
    await using broker = await startBundledBroker({ dataDir });
    await workers.run('steadywire', { ...job, work: 'send', url: broker.uri });
    peak = rssOf(broker, 'VmHWM');
  }
  const start = performance.now();
  await using reopened = await startBundledBroker({ dataDir });
  const reopening = performance.now() - start;
  await workers.run('steadywire', { ...job, work: 'drain', url: reopened.uri });
  return [
    [
      'Peak RSS while a backlog of 300,000 is stored, reopened and drained',
      megabytes(Math.max(peak, rssOf(reopened, 'VmHWM'))),
      '-',
      '-',
    ],
    ['Reopening that backlog', `${figure(reopening)} ms`, '-', '-'],
  ];
}

export default async function broker({ workers, rounds, includes, sharedBroker }: Settings): Promise<Report> {
  const { ready = [] } = await interleave(['ready'], 9, startTime);
  await using bundled = await startBundledBroker({ dataDir: scratchDirectory() });
  const real = await sharedBroker();
  const rows = [
    ['`startBroker()` is ready', `${figure(median(ready))} ms`, '-', '-'],
    ['Idle RSS', megabytes(rssOf(bundled, 'VmRSS')), '-', '-'],
  ];
  for (const [title, client, job] of WORK.filter(([each]) => includes(each))) {
    const { ours = [], theirs = [] } = await interleave(['ours', 'theirs'] as const, rounds, async (name) => {
      const url = `failover:(${(name === 'ours' ? bundled : real).uri})`;
      return rate(await runOnEmptyQueue(workers, client, { ...job, url }, url));
    });
    rows.push([title, withSpread(ours), withSpread(theirs), times(median(ours) / median(theirs))]);
  }
  if (includes('stored backlog')) rows.push(...(await backlog(workers)));
  return { markdown: table(['What', 'Bundled broker', 'ActiveMQ', 'Ratio'], rows) };
}
