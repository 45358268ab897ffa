import { startActiveMq, uniqueName } from '../../test/support/index.ts';
import { bulkSend, megabytes } from '../bulk.ts';
import { interleave, median, rate, table, times, withSpread } from '../figures.ts';
import type { Report, Settings } from '../suite.ts';

const COUNTS = { steadywire: 600, grouped: 6000, java: 600 };
const BULK = 300_000;

export default async function fanout({ workers, rounds, sharedBroker }: Settings): Promise<Report> {
  const a = await sharedBroker();
  await using b = await startActiveMq({ fullJit: true });
  await using c = await startActiveMq({ fullJit: true });
  const members = [a.uri, b.uri, c.uri];
  const url = `fanout:(static:(${members.join()}))?fanOutQueues=true&minAckCount=3`;

  const names = ['steadywire', 'grouped', 'java'] as const;
  const {
    steadywire = [],
    grouped = [],
    java = [],
  } = await interleave(names, rounds, async (name) => {
    const job = { destination: uniqueName('fanout'), count: COUNTS[name], groupCommit: name === 'grouped' };
    const result = await workers.run(name === 'java' ? name : 'steadywire', { ...job, work: 'send', url });
    for (const member of members) await workers.run('steadywire', { ...job, work: 'drain', url: member });
    return rate(result);
  });
  const { heaps } = await bulkSend(url, BULK, ['--expose-gc']);
  // A sample includes the sends that happen to be pending.
  const halves = [heaps.slice(0, heaps.length / 2), heaps.slice(heaps.length / 2)];
  const row = (title: string, ours: number[]): string[] => [
    title,
    withSpread(ours),
    withSpread(java),
    times(median(ours) / median(java)),
  ];
  const rows = [
    row('Persistent sends a second to a queue', steadywire),
    row('The same with group commit', grouped),
    [
      'Highest heap in each half of 300,000 messages',
      halves.map((half) => megabytes(Math.max(...half))).join(', '),
      '-',
      '-',
    ],
  ];
  return { markdown: table(['Three brokers, each confirming', 'Steadywire', 'Java', 'Over Java'], rows) };
}
