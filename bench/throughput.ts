import {
  ACTIVEMQ_VERSION,
  type ActiveMq,
  type ActiveMqOptions,
  testCertificates,
  uniqueName,
} from '../test/support/index.ts';
import { type BareSends, runBareLoop } from './bare-loop.ts';
import { DelayProxies } from './delay-proxies.ts';
import { figure, interleave, median, rate, table, times, withSpread } from './figures.ts';
import { DEFAULT_JOB, type Job, type Result } from './job.ts';
import { boundByTime } from './sizing.ts';
import type { Settings } from './suite.ts';
import { CLIENTS, type ClientName, type JobSpec, TITLES, type Workers } from './workers.ts';

export interface Row {
  readonly title: string;
  /** Its `count` is the most that a run may have. */
  readonly job: Partial<Job> & Pick<Job, 'work' | 'count'>;
  /** How long a run should take: each client gets the count that it manages in that time. Without it, all get the most. */
  readonly milliseconds?: number;
  /**
   * Adds a row in which our client sends this many with group commit, against the same runs of the others. It is not
   * bounded by time, since a short run would measure only the opening of the second connection.
   */
  readonly groupedCount?: number;
  /** Milliseconds that a proxy adds to each round trip. Without it, there is no proxy. */
  readonly roundTrip?: number;
  readonly tls?: boolean;
  readonly only?: readonly ClientName[];
  /** Whether to measure the broker's own limit too. */
  readonly hasBareLoop?: boolean;
}

export interface Measured {
  readonly title: string;
  readonly results: Partial<Record<ClientName, Result[]>>;
  readonly bare?: readonly Result[] | undefined;
}

/** A client, ours with group commit, or the bare loop. */
type Contender = ClientName | 'grouped' | 'bare';
type Run = () => Promise<Result>;

/** The tests fetch the AMQP connector for this line only. */
const HAS_AMQP = ACTIVEMQ_VERSION === '6.3';
const MAX_PENDING_BYTES = 2 ** 26;

export const BENCH_BROKER: ActiveMqOptions = { fullJit: true, stomp: true, amqp: HAS_AMQP, ssl: true };

export function portFor(client: ClientName, broker: ActiveMq, tls: boolean = false): number {
  if (client === 'rhea') return tls ? broker.amqpSslPort : broker.amqpPort;
  if (client === 'stompit' || client === 'stompjs') return tls ? broker.stompSslPort : broker.stompPort;
  return tls ? broker.sslPort : broker.port;
}

export function addressAt(client: ClientName, port: number, tls: boolean = false): Pick<Job, 'url' | 'trust'> {
  const isOpenWire = client === 'steadywire' || client === 'java';
  const url = isOpenWire ? `failover:(${tls ? 'ssl' : 'tcp'}://127.0.0.1:${port})` : `127.0.0.1:${port}`;
  if (!tls) return { url, trust: '' };
  const { certFile, pkcs12File } = testCertificates().ca;
  return { url, trust: client === 'java' ? pkcs12File : certFile };
}

/** Makes a backlog of the job's messages as fast as our client can. */
export async function fill(workers: Workers, job: JobSpec): Promise<void> {
  const window = Math.min(1000, Math.ceil(MAX_PENDING_BYTES / (job.size ?? 1)));
  await workers.runChore({ ...job, work: 'send', trust: '', window, groupCommit: true });
}

/** Our client, at `home`, fills the queue before a drain and empties it after a send, which also checks the count. */
export async function runOnEmptyQueue(
  workers: Workers,
  client: ClientName,
  job: JobSpec,
  home: string,
): Promise<Result> {
  const { work, count = 1, delayEvery, topic } = job;
  const destination = uniqueName('bench');
  const own = { ...job, url: home, trust: '', destination, hasConsumer: false };
  if (work === 'drain' || work === 'forward') await fill(workers, own);
  const result = await workers.run(client, { ...job, destination });
  const sent = (work === 'send' || work === 'transact' || work === 'forward') && !topic ? count : 0;
  const due = delayEvery ? sent - Math.floor(sent / delayEvery) : sent;
  if (due > 0) {
    await workers.runChore({
      ...own,
      work: 'drain',
      destination: work === 'forward' ? `${destination}.out` : destination,
      count: due,
      // Java has no JSON of its own, and sends plain text in its place.
      body: job.body === 'json' ? 'text' : (job.body ?? 'bytes'),
    });
  }
  return result;
}

/** The same for the bare loop. */
export async function runBareOnEmptyQueue(
  workers: Workers,
  broker: Pick<ActiveMq, 'port' | 'uri'>,
  job: Omit<JobSpec, 'url'>,
  sends: BareSends,
): Promise<Result> {
  const spec = { ...DEFAULT_JOB, ...job, url: `failover:(${broker.uri})`, destination: uniqueName('bench') };
  if (spec.work === 'drain') await fill(workers, spec);
  const result = await runBareLoop(broker.port, spec, sends);
  if (spec.work === 'send') await workers.runChore({ ...spec, work: 'drain' });
  return result;
}

function canRun(client: ClientName, wanted: readonly ClientName[]): boolean {
  return wanted.includes(client) && (HAS_AMQP || client !== 'rhea');
}

/** A JVM reaches its full speed only after more work than a row has, and the broker and the Java client are JVMs. */
export async function warmUp(workers: Workers, broker: ActiveMq, clients: readonly ClientName[]): Promise<void> {
  for (const [client, count, tls] of [
    ['java', 100_000, false],
    ['java', 40_000, true],
    ['stompit', 20_000, false],
    ['rhea', 15_000, false],
  ] as const) {
    if (!canRun(client, clients)) continue;
    const job = {
      ...addressAt(client, portFor(client, broker, tls), tls),
      destination: uniqueName('warm'),
      persistent: false,
      count,
    };
    for (const work of ['send', 'drain'] as const) await workers.run(client, { ...job, work });
  }
}

async function measureRow(row: Row, settings: Settings, broker: ActiveMq, proxies: DelayProxies): Promise<Measured[]> {
  const { title, job, milliseconds, roundTrip, tls, groupedCount = 0, only = CLIENTS } = row;
  const contenders: Contender[] = only.filter((each) => canRun(each, settings.clients));
  if (groupedCount && contenders.includes('steadywire')) contenders.push('grouped');
  if (row.hasBareLoop) contenders.push('bare');

  async function run(contender: Contender, count: number): Promise<Result> {
    if (contender === 'bare') return runBareOnEmptyQueue(settings.workers, broker, { ...job, count }, 'singly');
    const client = contender === 'grouped' ? 'steadywire' : contender;
    const direct = portFor(client, broker, tls);
    const port = roundTrip === undefined ? direct : await proxies.portTo(direct, roundTrip);
    const spec = { groupCommit: contender === 'grouped', ...job, count, ...addressAt(client, port, tls) };
    return runOnEmptyQueue(settings.workers, client, spec, `failover:(${broker.uri})`);
  }

  function sized(contender: Contender): Run | Promise<Run> {
    if (contender === 'grouped') return () => run(contender, groupedCount);
    if (milliseconds === undefined) return () => run(contender, job.count);
    const unit = job.work === 'transact' || job.work === 'forward' ? (job.window ?? 1) : 1;
    const size = { maxCount: job.count, unit, milliseconds: milliseconds * settings.scale };
    return boundByTime(size, (count) => run(contender, count));
  }

  const runs: Partial<Record<Contender, Run>> = {};
  const { grouped, bare, ...results } = await interleave(contenders, settings.rounds, async (contender) => {
    runs[contender] ??= await sized(contender);
    return runs[contender]();
  });
  const plain = { title, results, bare };
  return grouped ? [plain, { title: `${title}, group commit`, results: { ...results, steadywire: grouped } }] : [plain];
}

/** Shows a row's rates while the suite still runs. */
export function logProgress({ title, results }: Measured): void {
  const rates = Object.entries(results).map(([client, each]) => `${client} ${figure(median(each.map(rate)))}`);
  console.error(`${title}: ${rates.join(', ')}`);
}

/** Runs the rows that the command line asks for, by default on the broker that the suites share. */
export async function measure(rows: readonly Row[], settings: Settings, broker?: ActiveMq): Promise<Measured[]> {
  await using proxies = new DelayProxies();
  const measured: Measured[] = [];
  for (const row of rows.filter(({ title }) => settings.includes(title))) {
    const found = await measureRow(row, settings, broker ?? (await settings.sharedBroker()), proxies);
    found.forEach(logProgress);
    measured.push(...found);
  }
  return measured;
}

/** One figure for each client that ran, the broker's limit on a rate, and ours over the best Node client's and Java's. */
export function comparison(
  heading: string,
  measured: readonly Measured[],
  of: (result: Result) => number,
  best: (...values: number[]) => number,
): string {
  const shown = CLIENTS.filter((client) => measured.some(({ results }) => results[client]));
  const nodePeers = shown.filter((client) => client !== 'steadywire' && client !== 'java');
  const limit = of === rate && measured.some(({ bare }) => bare) ? ['Bare loop'] : [];
  const rows = measured.map(({ title, results, bare }) => {
    const middle = (client: ClientName): number => median(results[client]?.map(of) ?? []);
    const node = nodePeers.filter((client) => results[client]).map(middle);
    return [
      title,
      ...shown.map((client) => withSpread(results[client]?.map(of))),
      ...limit.map(() => withSpread(bare?.map(of))),
      times(node.length > 0 ? middle('steadywire') / best(...node) : Number.NaN),
      times(middle('steadywire') / middle('java')),
    ];
  });
  return table([heading, ...shown.map((client) => TITLES[client]), ...limit, 'Over best Node', 'Over Java'], rows);
}

/** The tables of rates and of the clients' CPU time. */
export function ratesAndCpu(measured: readonly Measured[]): string {
  const microseconds = ({ cpu, count }: Result): number => (cpu * 1000) / count;
  return [
    comparison('Messages a second', measured, rate, Math.max),
    comparison('Client CPU, µs a message', measured, microseconds, Math.min),
  ].join('\n\n');
}

/** A row of non-persistent sends, and one that drains the same. */
export function bothWays(title: string, job: Omit<Row['job'], 'work'>, rest: Omit<Row, 'title' | 'job'>): Row[] {
  return (['send', 'drain'] as const).map((work) => ({
    title: `${title}, ${work}`,
    job: { ...job, work, persistent: false },
    ...rest,
  }));
}
