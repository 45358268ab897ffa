import { uniqueName } from '../../test/support/index.ts';
import { alternate } from '../figures.ts';
import type { Job, Result } from '../job.ts';
import type { Report, Settings } from '../suite.ts';
import { addressAt, fill, logProgress, type Measured, portFor, ratesAndCpu, runOnEmptyQueue } from '../throughput.ts';
import type { ClientName } from '../workers.ts';

/** Fresh processes send a backlog, and fresh processes drain it. */
interface Pair {
  readonly titles: readonly [send: string, drain: string];
  readonly job: Partial<Job> & Pick<Job, 'count'>;
  /** How many the other clients send, where they would take too long over all. Our warm client adds the rest. */
  readonly peerCount?: number;
}

const PAIRS: Pair[] = [
  {
    titles: ['Send 100,000 non-persistent messages', 'Drain 100,000 non-persistent messages'],
    job: { count: 100_000, persistent: false },
  },
  {
    titles: ['Send 30,000 persistent messages, group commit', 'Drain 30,000 persistent messages'],
    job: { count: 30_000, groupCommit: true },
    peerCount: 1500,
  },
];

/** Who sends, and who then drains. In the core suite, stompjs is the faster STOMP client to send, and stompit to drain. */
const TEAMS = {
  steadywire: ['steadywire', 'steadywire'],
  java: ['java', 'java'],
  stomp: ['stompjs', 'stompit'],
} as const satisfies Record<string, readonly [ClientName, ClientName]>;
type Team = keyof typeof TEAMS;

async function measurePair({ titles, job, peerCount = job.count }: Pair, settings: Settings): Promise<Measured[]> {
  const { workers, rounds, clients } = settings;
  const broker = await settings.sharedBroker();
  const address = (client: ClientName): Pick<Job, 'url' | 'trust'> => addressAt(client, portFor(client, broker));
  const home = address('steadywire');
  // Only the clients are to be cold.
  await runOnEmptyQueue(workers, 'steadywire', { ...job, ...home, work: 'send' }, home.url);

  const teams = (Object.keys(TEAMS) as Team[]).filter((team) => TEAMS[team].every((each) => clients.includes(each)));
  const samples = await alternate(teams, rounds, async (team): Promise<Result[]> => {
    const [sender, drainer] = TEAMS[team];
    const backlog = { ...job, destination: uniqueName('cold') };
    const count = team === 'steadywire' ? job.count : peerCount;
    const sent = await workers.runCold(sender, { ...backlog, ...address(sender), work: 'send', count });
    if (count < job.count) await fill(workers, { ...backlog, ...home, work: 'send', count: job.count - count });
    return [sent, await workers.runCold(drainer, { ...backlog, ...address(drainer), work: 'drain' })];
  });
  return titles.map((title, step) => ({
    title,
    results: Object.fromEntries(teams.map((team) => [TEAMS[team][step], samples[team]?.map((pair) => pair[step])])),
  }));
}

export default async function cold(settings: Settings): Promise<Report> {
  const measured: Measured[] = [];
  for (const pair of PAIRS.filter(({ titles }) => titles.some(settings.includes))) {
    const rows = await measurePair(pair, settings);
    rows.forEach(logProgress);
    measured.push(...rows);
  }
  return { markdown: ratesAndCpu(measured) };
}
