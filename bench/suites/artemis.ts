import { type Artemis, startArtemis, uniqueName } from '../../test/support/index.ts';
import { runBareLoop } from '../bare-loop.ts';
import { interleave, median, rate, table, times, withSpread } from '../figures.ts';
import { DEFAULT_JOB, type Job, type Result } from '../job.ts';
import type { Report, Settings } from '../suite.ts';
import { addressAt, fill, logProgress, type Measured, ratesAndCpu, runOnEmptyQueue } from '../throughput.ts';
import { type ClientName, Workers } from '../workers.ts';

const CONTENDERS: ClientName[] = ['steadywire', 'java', 'stompit', 'rhea'];

const ROWS: Record<string, Partial<Job> & Pick<Job, 'work' | 'count'>> = {
  'Persistent sends, 1,000 pending': { work: 'send', count: 20_000 },
  'Non-persistent confirmed sends, 1,000 pending': { work: 'send', count: 30_000, persistent: false },
  'Drain a persistent backlog': { work: 'drain', count: 10_000 },
  'Drain a non-persistent backlog': { work: 'drain', count: 30_000, persistent: false },
};

/** STOMP and AMQP would get a topic for a bare name, and Artemis leaves STOMP's prefixes to its acceptor. */
const BROKER = {
  fullJit: true,
  acceptor: { anycastPrefix: '/queue/' },
  addressSettings: { '#': { 'default-address-routing-type': 'ANYCAST', 'default-queue-routing-type': 'ANYCAST' } },
};

/** Our client fills the queue before a drain and empties it after a send, as for the other contenders. */
async function runBare(workers: Workers, broker: Artemis, job: Partial<Job> & Pick<Job, 'work'>): Promise<Result> {
  const spec = { ...DEFAULT_JOB, ...job, url: `failover:(${broker.uri})`, destination: uniqueName('bench') };
  if (spec.work === 'drain') await fill(workers, spec);
  const result = await runBareLoop(broker.port, spec);
  if (spec.work === 'send') await workers.run('steadywire', { ...spec, work: 'drain' });
  return result;
}

function limitRow({ title, results }: Measured, bare: readonly Result[]): string[] {
  const [limit, middle] = [median(bare.map(rate)), (client: ClientName) => median(results[client]?.map(rate) ?? [])];
  const bestNode = Math.max(middle('stompit'), middle('rhea'));
  return [title, withSpread(bare.map(rate)), times(limit / bestNode), times(middle('steadywire') / limit)];
}

export default async function artemis({ clients, rounds, scale, includes }: Settings): Promise<Report> {
  await using broker = await startArtemis(BROKER);
  await using workers = new Workers('artemis');
  const contenders = CONTENDERS.filter((client) => clients.includes(client));
  // Without a confirmation window, Artemis's client confirms each send before it writes the next.
  const javaAddress = { url: `${broker.uri}?confirmationWindowSize=1048576`, trust: '' };
  const measured: Measured[] = [];
  const limits: string[][] = [];
  for (const [title, fullJob] of Object.entries(ROWS).filter(([each]) => includes(each))) {
    const job = { ...fullJob, count: Math.ceil(fullJob.count * scale) };
    const run = (client: ClientName | 'bare') => {
      if (client === 'bare') return runBare(workers, broker, job);
      const address = client === 'java' ? javaAddress : addressAt(client, broker.port);
      return runOnEmptyQueue(workers, client, { ...job, ...address }, `failover:(${broker.uri})`);
    };
    // The first round only warms the JVMs.
    await interleave(contenders, 1, run);
    const { bare = [], ...results } = await interleave([...contenders, 'bare' as const], rounds, run);
    const row = { title, results };
    logProgress(row);
    measured.push(row);
    limits.push(limitRow(row, bare));
  }
  const header = ["The broker's limit over OpenWire", 'Bare loop', 'Bare over best Node', 'Steadywire over bare'];
  return { markdown: `${ratesAndCpu(measured)}\n\n${table(header, limits)}` };
}
