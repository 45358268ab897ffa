import { startFaultProxy } from 'steadywire/testing';
import { expect, it } from 'vitest';
import { describeWithArtemis, owned, sharedArtemis } from '../support/vitest.ts';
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
