import { startArtemis } from '../../test/support/index.ts';
import { interleave } from '../figures.ts';
import type { Job } from '../job.ts';
import type { Report, Settings } from '../suite.ts';
import {
  addressAt,
  logProgress,
  type Measured,
  ratesAndCpu,
  runBareOnEmptyQueue,
  runOnEmptyQueue,
} from '../throughput.ts';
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

export default async function artemis({ clients, rounds, scale, includes }: Settings): Promise<Report> {
  await using broker = await startArtemis(BROKER);
  await using workers = new Workers('artemis');
  const contenders = CONTENDERS.filter((client) => clients.includes(client));
  // Without a confirmation window, Artemis's client confirms each send before it writes the next.
  const javaAddress = { url: `${broker.uri}?confirmationWindowSize=1048576`, trust: '' };
  const measured: Measured[] = [];
  for (const [title, fullJob] of Object.entries(ROWS).filter(([each]) => includes(each))) {
    const job = { ...fullJob, count: Math.ceil(fullJob.count * scale) };
    const run = (client: ClientName | 'bare') => {
      if (client === 'bare') return runBareOnEmptyQueue(workers, broker, job, 'in transactions');
      const address = client === 'java' ? javaAddress : addressAt(client, broker.port);
      return runOnEmptyQueue(workers, client, { ...job, ...address }, `failover:(${broker.uri})`);
    };
    // The first round only warms the JVMs.
    await interleave(contenders, 1, run);
    const { bare, ...results } = await interleave([...contenders, 'bare' as const], rounds, run);
    const row = { title, results, bare };
    logProgress(row);
    measured.push(row);
  }
  return { markdown: ratesAndCpu(measured) };
}
