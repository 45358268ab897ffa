import { spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT, scratchDirectory, uniqueName } from '../../test/support/index.ts';
import { bulkSend, megabytes } from '../bulk.ts';
import { alternate, figure, interleave, median, table, times } from '../figures.ts';
import type { Report, Settings } from '../suite.ts';

const LINES = 30_000;
const LINE = 'x'.repeat(1023);

/** Milliseconds from the start of a shell command to its end. */
function time(command: string): number {
  const start = performance.now();
  const { status, stderr } = spawnSync('sh', ['-c', command], { cwd: ROOT, stdio: ['ignore', 'ignore', 'pipe'] });
  if (status !== 0) throw new Error(`${command} failed: ${stderr}`);
  return performance.now() - start;
}

const script = (source: string): string =>
  `node --input-type=module -e "import { connect } from 'steadywire'; ${source}"`;

async function startUp(url: string): Promise<string[][]> {
  const commands = {
    bare: 'node -e 0',
    imported: script(''),
    sent: `node dist/cjs/mq-send.cjs --url '${url}' start-up x`,
  };
  const samples = await interleave(['bare', 'imported', 'sent'] as const, 15, async (name) => time(commands[name]));
  const extra = (name: keyof typeof commands): string =>
    `${figure(median(samples[name] ?? []) - median(samples.bare ?? []))} ms`;
  return [
    ["`import 'steadywire'`, over `node -e 0`", extra('imported')],
    ['`mq-send` of one message, over `node -e 0`', extra('sent')],
  ];
}

/** Whole processes on both sides, so that each pays for its start and its cold JIT. */
async function pipes(url: string, rounds: number): Promise<string[][]> {
  const file = join(scratchDirectory(), 'lines');
  writeFileSync(file, `${LINE}\n`.repeat(LINES));
  const open = `const mq = await connect('${url}', { groupCommit: true });`;
  const commands = (queue: string): Record<'cli' | 'api', string[]> => ({
    cli: [
      `cat ${file} | node dist/cjs/mq-send.cjs --group-commit --url '${url}' ${queue}`,
      `node dist/cjs/mq-recv.cjs --url '${url}' ${queue} --count ${LINES} | cat`,
    ],
    api: [
      script(
        `${open} await mq.sendAll('${queue}', Array(${LINES}).fill('x'.repeat(${LINE.length}))); await mq.close();`,
      ),
      script(
        `${open} let left = ${LINES}; await mq.consume('${queue}', (message) => { message.text(); if (--left === 0) mq.close(); });`,
      ),
    ],
  });
  const samples = await alternate(['cli', 'api'] as const, rounds, async (name) =>
    commands(uniqueName('pipe'))[name].map(time),
  );
  return ['`mq-send --group-commit` from a pipe', '`mq-recv` into a pipe'].map((title, step) => {
    const [cli, api] = [samples.cli, samples.api].map(
      (each = []) => (LINES * 1000) / median(each.map((pair) => pair[step] as number)),
    ) as [number, number];
    return [title, `${figure(cli)} a second, ${times(cli / api)} the API's ${figure(api)}`];
  });
}

export default async function footprint({ rounds, includes, sharedBroker }: Settings): Promise<Report> {
  const broker = await sharedBroker();
  const url = `failover:(${broker.uri})`;
  const rows = [
    ...(includes('pipes') ? await pipes(url, rounds) : []),
    ...(includes('start-up') ? await startUp(url) : []),
  ];
  if (includes('memory'))
    rows.push(['Peak RSS, 1,000,000 messages through `sendAll`', megabytes((await bulkSend(url, 1_000_000)).peakRss)]);
  return { markdown: table(['What', 'Measured'], rows) };
}
