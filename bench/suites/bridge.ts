import { scratchDirectory, startActiveMq, uniqueName } from '../../test/support/index.ts';
import { startBundledBroker } from '../bundled-broker.ts';
import { interleave, median, rate, table, times, withSpread } from '../figures.ts';
import type { Report, Settings } from '../suite.ts';

const COUNT = 15_000;

export default async function bridge({ workers, rounds }: Settings): Promise<Report> {
  await using realFar = await startActiveMq({ fullJit: true });
  const xml = `<networkConnectors><networkConnector uri="static:(${realFar.uri})"/></networkConnectors>`;
  await using realNear = await startActiveMq({ fullJit: true, xml });
  await using bundledFar = await startBundledBroker({ name: 'far', dataDir: scratchDirectory() });
  const networkConnectors = [{ uri: `static:(${bundledFar.uri})` }];
  await using bundledNear = await startBundledBroker({ name: 'near', dataDir: scratchDirectory(), networkConnectors });
  const pairs = { ours: [bundledNear, bundledFar], theirs: [realNear, realFar] } as const;

  const { ours = [], theirs = [] } = await interleave(['ours', 'theirs'] as const, rounds, async (name) => {
    const [near, far] = pairs[name];
    const job = { destination: uniqueName('bridged'), count: COUNT, groupCommit: true };
    await workers.run('steadywire', { ...job, work: 'send', url: near.uri });
    return rate(await workers.run('steadywire', { ...job, work: 'drain', url: far.uri }));
  });
  const row = [
    'Persistent messages a second',
    withSpread(ours),
    withSpread(theirs),
    times(median(ours) / median(theirs)),
  ];
  return {
    markdown: table(['A backlog on one broker, drained from the other', 'Bundled brokers', 'ActiveMQ', 'Ratio'], [row]),
  };
}
