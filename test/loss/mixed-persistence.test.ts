// Once a queue has moved its non-persistent messages to disk, ActiveMQ caches further persistent ones without noting
// its place in the store. It then reads them again, and deletes them as duplicates. Only memory has them after that.
import { expect, it } from 'vitest';
import { drain, open } from '../client/helpers.ts';
import { describeWithActiveMq, numbers, sharedActiveMq, sharedJavaPeer, uniqueName } from '../support/vitest.ts';
import { openObserver, padded, trimmed } from './helpers.ts';

const SIZE = 16_000;
/** The non-persistent messages take memory past 70%, and the persistent ones behind them do so again. */
const RUNS = [
  { first: 0, count: 150, persistent: true },
  { first: 1000, count: 250, persistent: false },
  { first: 150, count: 350, persistent: true },
];
const CONSUMED = 100;
const PERSISTENT = numbers(500).map(String);

describeWithActiveMq('a deep queue of persistent and non-persistent messages, after a restart', () => {
  const java = sharedJavaPeer();
  const broker = sharedActiveMq({
    storeAttributes: { journalDiskSyncStrategy: 'never' },
    xml: '<systemUsage><systemUsage><memoryUsage><memoryUsage limit="8 mb"/></memoryUsage></systemUsage></systemUsage>',
    policies: '<policyEntry queue="uncached.>" useCache="false"/>',
  });

  /** Consuming makes room, in which a browse has the broker read its store. */
  async function survivorsOf(queue) {
    await using connection = await java.connect(broker.uri);
    const session = await connection.session();
    const consumer = await session.consumer(`${queue}?consumer.prefetchSize=1`);
    const consumed = await consumer.drain(CONSUMED);
    await consumer.close();
    await session.browse(queue);
    await connection.close();
    await broker.stop();
    await broker.start();
    const left = await drain(await openObserver(broker), queue, trimmed);
    return [...consumed.filter((text) => text < 1000), ...left];
  }

  it("has lost some of Java's synchronous sends", async () => {
    const queue = uniqueName();
    await using connection = await java.connect(`${broker.uri}?jms.alwaysSyncSend=true`);
    const session = await connection.session();
    for (const { count, ...run } of RUNS) await session.sendNumbered(queue, count, { ...run, size: SIZE });
    expect((await survivorsOf(queue)).length).toBeLessThan(PERSISTENT.length);
  });

  it.each([
    { remedy: 'useCache="false"', prefix: 'uncached', groupCommit: false },
    { remedy: 'group commit', prefix: 'cached', groupCommit: true },
  ])('has lost none with $remedy', async ({ prefix, groupCommit }) => {
    const [mq, queue] = [await open(broker, '', { groupCommit }), uniqueName(prefix)];
    for (const { first, count, persistent } of RUNS) {
      const bodies = numbers(count, first).map((number) => padded(number, SIZE));
      await mq.sendAll(queue, bodies, { persistent });
    }
    await mq.close();
    expect(await survivorsOf(queue)).toEqual(PERSISTENT);
  });
});
