// BENCH_SCALE=0.05 shrinks the counts, to check that the suite runs.
import { join } from 'node:path';
import { atDistance } from '../../test/chaos/distance.ts';
import {
  type Child,
  compileJava,
  ROOT,
  runJava,
  runNode,
  startActiveMq,
  uniqueName,
} from '../../test/support/index.ts';
import { built } from '../built.ts';
import { figure, interleave, median, table, times } from '../figures.ts';
import type { Report, Settings } from '../suite.ts';

const SCALE = Number(process.env.BENCH_SCALE ?? 1);
const scaled = (count: number): number => Math.max(4, Math.round(count * SCALE));

const CONTENDERS = ['adaptive', 'fixed', 'java'] as const;
const WORKERS = 4;
/** Milliseconds, in a fixed but uneven order. */
const JOBS = Array.from(
  { length: scaled(120) },
  (_, index) => [20, 200, 50, 10, 400, 30, 100][(index * 3) % 7] as number,
);
const WORK = JOBS.reduce((sum, each) => sum + each);
const LARGE = { count: scaled(200), size: 2_000_000, takes: 500, handled: 4 };
/** By round trip. */
const DRAINS = { 0: scaled(200_000), 2: scaled(200_000), 20: scaled(100_000) };

interface Row {
  readonly title: string;
  readonly bodies: () => Iterable<object>;
  readonly count: number;
  readonly workers?: number;
  readonly late?: number;
  readonly roundTrip?: number;
  readonly holds?: boolean;
  describe(result: { elapsed: number; held: number }): string;
}

function* repeat(count: number, body: object): Iterable<object> {
  for (let index = 0; index < count; index++) yield body;
}

function sharing(title: string, late: number): Row {
  const ideal = (WORK + late) / WORKERS;
  const bodies = (): object[] => JOBS.map((takes) => built.envelope('', { type: String(takes) }));
  return {
    title,
    bodies,
    count: JOBS.length,
    workers: WORKERS,
    late,
    describe: ({ elapsed }) => times(elapsed / ideal),
  };
}

const ROWS: Row[] = [
  sharing('Four workers, uneven jobs: time over the ideal', 0),
  sharing('The same, when one joins late', Math.round(WORK / 10)),
  {
    title: 'A slow worker behind 2 MB messages: memory held',
    bodies: () =>
      repeat(LARGE.count, built.envelope(Buffer.alloc(LARGE.size), { type: String(LARGE.takes), persistent: true })),
    count: LARGE.handled,
    holds: true,
    describe: ({ held }) => `${figure(Math.max(0, held) / 2 ** 20)} MiB`,
  },
  ...Object.entries(DRAINS).map(
    ([roundTrip, count]): Row => ({
      title: `Drain at ${roundTrip} ms: messages a second`,
      bodies: () => repeat(count, Buffer.alloc(100)),
      count,
      roundTrip: Number(roundTrip),
      describe: ({ elapsed }) => figure((count / elapsed) * 1000),
    }),
  ),
];

async function ask(child: Child, words: unknown[]): Promise<{ elapsed: number; held: number }> {
  const from = child.lines.length;
  child.process.stdin.write(`${words.join(' ')}\n`);
  return JSON.parse(await child.waitForLine(/^\{/, from));
}

export default async function workers({ rounds, includes }: Settings): Promise<Report> {
  await using broker = await startActiveMq({ fullJit: true });
  await using mq = await built.connect(broker.uri);
  await using node = runNode('bench/clients/job-worker.mjs', [], { built: true, nodeFlags: ['--expose-gc'] });
  await using java = runJava('JobWorker', [], {
    classes: compileJava(join(ROOT, 'bench/clients/JobWorker.java')),
    fullJit: true,
  });
  const lines: string[][] = [];
  for (const row of ROWS.filter(({ title }) => includes(title))) {
    const { count, workers = 1, late = 0, roundTrip = 0, holds } = row;
    using distance = await atDistance(broker.uri, roundTrip);
    const results = await interleave(CONTENDERS, rounds, async (name) => {
      const queue = uniqueName('bench');
      const url = `failover:(${distance.uri})${name === 'fixed' ? '?jms.prefetchPolicy.all=1000' : ''}`;
      await mq.sendAll(queue, row.bodies(), { persistent: false });
      const result = await ask(name === 'java' ? java : node, [
        url,
        queue,
        count,
        workers,
        late,
        holds ? 'hold' : 'time',
      ]);
      // What is left would take the next contender's share of the broker's memory.
      if (holds) for await (const message of mq.messages(queue, { timeout: 1000 })) await message.ack();
      return result;
    });
    const cells = CONTENDERS.map((name) => {
      const [elapsed = 0, held = 0] = (['elapsed', 'held'] as const).map((key) =>
        median((results[name] ?? []).map((each) => each[key])),
      );
      return row.describe({ elapsed, held });
    });
    lines.push([row.title, ...cells]);
  }
  return { markdown: table(['What', 'Steadywire', 'With a prefetch of 1,000', 'Java'], lines) };
}
