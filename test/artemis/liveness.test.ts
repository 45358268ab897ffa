import { startFaultProxy } from 'steadywire/testing';
import { expect, it } from 'vitest';
import { connected } from '../failover/clients.ts';
import { browseJson, describeWithArtemis, numbers, owned, sharedArtemis, startArtemis } from '../support/vitest.ts';
import { blockingWorker } from '../workers/blocking-worker.ts';

describeWithArtemis('Artemis under default settings', () => {
  const broker = sharedArtemis();

  it('keeps a client through 25 s of synchronous work, and sends it keep-alives at the agreed period', async () => {
    const proxy = await owned(startFaultProxy(broker.uri));
    let keepAlives = 0;
    proxy.onFrame(({ direction, decode }) => {
      if (direction === 'toClient' && decode().kind === 'KeepAliveInfo') keepAlives++;
    });
    const source = `await mq.send('q', 'x'); block(25_000); await mq.send('q', 'x'); await mq.close();`;
    const { code, lines } = await blockingWorker(`failover:(${proxy.uri})`, source).exited;
    expect([code, lines]).toEqual([0, []]);
    // At a period of 30 s there would be one.
    expect(keepAlives).toBeGreaterThan(1);
  });
});

describeWithArtemis("an Artemis that miscounts a connection's writes, and so stops responding", () => {
  it('gets the waiting sends on a new connection', async () => {
    const xml = '<broker-plugins><broker-plugin class-name="RunArtemis$Miscount"/></broker-plugins>';
    const broker = await owned(startArtemis({ xml }));
    const mq = await connected(`failover:(${broker.uri})`);
    await mq.send('miscounted', 0);
    await Promise.all(numbers(5).map((number) => mq.send('miscounted', number + 1)));
    expect(mq.seen.interrupted).toMatchObject([
      { cause: { message: expect.stringContaining('responded to nothing') } },
    ]);
    expect(await browseJson(mq, 'miscounted')).toEqual(numbers(6));
  });
});
