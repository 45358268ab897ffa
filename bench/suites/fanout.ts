import { startActiveMq, uniqueName } from '../../test/support/index.ts';
import { bulkSend, megabytes } from '../bulk.ts';
import { interleave, median, rate, table, times, withSpread } from '../figures.ts';
import type { Report, Settings } from '../suite.ts';

const COUNTS = { steadywire: 20_000, java: 2000 };

export default async function fanout({ workers, rounds }: Settings): Promise<Report> {
  await using a = await startActiveMq({ fullJit: true });
  await using b = await startActiveMq({ fullJit: true });
  await using c = await startActiveMq({ fullJit: true });
  const members = [a.uri, b.uri, c.uri];
  const url = `fanout:(static:(${members.join()}))?fanOutQueues=true&minAckCount=3`;

  const { steadywire = [], java = [] } = await interleave(['steadywire', 'java'] as const, rounds, async (client) => {
    const job = { destination: uniqueName('fanout'), count: COUNTS[client] };
    const result = await workers.run(client, { ...job, work: 'send', url });
    for (const member of members) await workers.run('steadywire', { ...job, work: 'drain', url: member });
    return rate(result);
  });
  const { heaps } = await bulkSend(url, 1_000_000, ['--expose-gc']);
  const rows = [
    [
      'Persistent sends a second to a queue, 1,000 pending',
      withSpread(steadywire),
      withSpread(java),
      times(median(steadywire) / median(java)),
    ],
    ['Heap after 100,000 and after 1,000,000 messages', `${megabytes(heaps[0])}, ${megabytes(heaps.at(-1))}`, '-', '-'],
  ];
  return { markdown: table(['Three brokers, each confirming', 'Steadywire', 'Java', 'Over Java'], rows) };
}
