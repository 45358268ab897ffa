import { cpus, loadavg } from 'node:os';
import { runBin, startActiveMq } from '../../test/support/index.ts';
import { built } from '../built.ts';
import type { Report, Settings } from '../suite.ts';

const QUEUES = 5000;
/** Makes the command print its own CPU time, which a busy machine changes less than the elapsed time. */
const PRINT_CPU = `--import=data:text/javascript,${encodeURIComponent(
  'process.on("exit",()=>{const{user,system}=process.cpuUsage();console.error((user+system)/1000)})',
)}`;

const median = (values: number[]): number => Math.round(values.sort((a, b) => a - b)[values.length >> 1] as number);

export default async function stats({ rounds }: Settings): Promise<Report> {
  await using broker = await startActiveMq({ fullJit: true, persistent: false, plugins: '<statisticsBrokerPlugin/>' });
  await using client = await built.connect(broker.uri);
  await Promise.all(Array.from({ length: QUEUES }, (_, index) => client.send(`q.${index}`, 'x')));
  const [elapsed, cpu]: [number[], number[]] = [[], []];
  for (let round = 0; round < rounds; round++) {
    const start = performance.now();
    const { code, lines, stderr } = await runBin('mq-stat', ['--url', broker.uri], { env: { NODE_OPTIONS: PRINT_CPU } })
      .exited;
    if (code !== 0 || lines.length !== QUEUES + 1) throw new Error(`mq-stat printed ${lines.length} lines: ${stderr}`);
    elapsed.push(performance.now() - start);
    cpu.push(Number(stderr));
  }
  const load = `${loadavg()[0]?.toFixed(1)} on ${cpus().length} cores`;
  const rows = [
    "| Median | Elapsed | The command's CPU time | Load average |",
    '| --- | --- | --- | --- |',
    `| 5,000 queues, through Classic's plug-in | ${median(elapsed)} ms | ${median(cpu)} ms | ${load} |`,
  ];
  return { markdown: rows.join('\n') };
}
