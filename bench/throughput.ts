import {
  type ActiveMq,
  type ActiveMqOptions,
  startActiveMq,
  testCertificates,
  uniqueName,
} from '../test/support/index.ts';
import { figure, interleave, median, rate, table, times, withSpread } from './figures.ts';
import type { Job, Result } from './job.ts';
import type { Settings } from './suite.ts';
import { CLIENTS, type ClientName, type JobSpec, TITLES, type Workers } from './workers.ts';

export interface Row {
  readonly title: string;
  readonly job: Partial<Job> & Pick<Job, 'work' | 'count'>;
  /** For the other clients, where they would take too long over as many as ours. */
  readonly peerCount?: number;
  readonly tls?: boolean;
  readonly only?: readonly ClientName[];
}

export interface Measured {
  readonly title: string;
  readonly results: Partial<Record<ClientName, Result[]>>;
}

export const BENCH_BROKER: ActiveMqOptions = { fullJit: true, stomp: true, ssl: true };

export function addressFor(client: ClientName, broker: ActiveMq, tls: boolean = false): Pick<Job, 'url' | 'trust'> {
  if (client === 'stompit' || client === 'stompjs') return { url: `127.0.0.1:${broker.stompPort}`, trust: '' };
  if (!tls) return { url: `failover:(${broker.uri})`, trust: '' };
  const { certFile, pkcs12File } = testCertificates().ca;
  return { url: `failover:(${broker.sslUri})`, trust: client === 'java' ? pkcs12File : certFile };
}

/** Our client, at `home`, fills the queue before a drain and empties it after a send, which also checks the count. */
export async function runOnEmptyQueue(
  workers: Workers,
  client: ClientName,
  job: JobSpec,
  home: string,
): Promise<Result> {
  const own = { ...job, url: home, trust: '', window: 1000, destination: uniqueName('bench') };
  if (job.work === 'drain')
    await workers.run('steadywire', {
      ...own,
      work: 'send',
      window: Math.min(1000, Math.ceil(2 ** 26 / (job.size ?? 1))),
    });
  const result = await workers.run(client, { ...job, destination: own.destination });
  // Java has no JSON of its own, and sends plain text in its place.
  const body = job.body === 'json' ? 'text' : (job.body ?? 'bytes');
  if ((job.work === 'send' || job.work === 'transact') && !job.topic)
    await workers.run('steadywire', { ...own, work: 'drain', body });
  return result;
}

export async function measure(
  rows: readonly Row[],
  { workers, rounds, clients, includes }: Settings,
): Promise<Measured[]> {
  await using broker = await startActiveMq(BENCH_BROKER);
  const measured: Measured[] = [];
  for (const { title, job, peerCount = job.count, tls, only = CLIENTS } of rows.filter((row) => includes(row.title))) {
    const results = await interleave(
      only.filter((client) => clients.includes(client)),
      rounds,
      (client) => {
        const count = client === 'steadywire' ? job.count : peerCount;
        return runOnEmptyQueue(
          workers,
          client,
          { ...job, count, ...addressFor(client, broker, tls) },
          `failover:(${broker.uri})`,
        );
      },
    );
    measured.push({ title, results });
    console.error(
      `${title}: ${Object.entries(results)
        .map(([client, each]) => `${client} ${figure(median(each.map(rate)))}`)
        .join(', ')}`,
    );
  }
  return measured;
}

/** One figure for each client, and ours over the best Node client's and over Java's. */
export function comparison(
  heading: string,
  measured: readonly Measured[],
  of: (result: Result) => number,
  best: (...values: number[]) => number,
): string {
  const rows = measured.map(({ title, results }) => {
    const samples = CLIENTS.map((client) => results[client]?.map(of));
    const [ours = Number.NaN, java = Number.NaN, ...node] = samples.map((each) => (each ? median(each) : Number.NaN));
    return [title, ...samples.map(withSpread), times(ours / best(...node)), times(ours / java)];
  });
  return table([heading, ...CLIENTS.map((client) => TITLES[client]), 'Over best Node', 'Over Java'], rows);
}
