import { expect, it } from 'vitest';
import { browseJson, failureOf, numbers, owned, runScript, uniqueName, until } from '../support/vitest.ts';
import { connected, cutOff, proxyTo, watched } from './clients.ts';

export function closingCases(broker) {
  it.each([
    [
      'during a back-off delay',
      async (proxy) => {
        const mq = await connected(`failover:(${proxy.uri})?initialReconnectDelay=600000&maxReconnectDelay=600000`);
        await cutOff(proxy, mq);
        return mq;
      },
      'not-sent',
    ],
    [
      'during a stalled handshake',
      async (proxy) => {
        proxy.mute();
        const mq = watched(`failover:(${proxy.uri})`);
        await until(() => proxy.linkCount === 1);
        return mq;
      },
      'not-sent',
    ],
    [
      'on a silent link',
      async (proxy) => {
        const mq = await connected(`failover:(${proxy.uri})`);
        proxy.mute();
        return mq;
      },
      'unknown',
    ],
  ])('settles every waiting call %s, twice over, and tries nothing more', async (_, stage, outcome) => {
    const [proxy, queue] = [await proxyTo(broker.uri), uniqueName('closing')];
    const mq = await stage(proxy);
    const waiting = [mq.send(queue, 0), mq.receive(queue), mq.consume(queue, () => {})].map(failureOf);
    await Promise.all([mq.close({ timeout: 100 }), mq.close()]);
    expect(await Promise.all(waiting)).toMatchObject([
      { code: 'CLOSED', outcome },
      { code: 'CLOSED' },
      { code: 'CLOSED' },
    ]);

    proxy.heal();
    await mq.close();
    await connected(proxy.uri);
    expect([mq.status.state, proxy.linkCount, mq.seen.error]).toEqual(['closed', 2, []]);
  });

  it('lets a worker finish what it can on SIGTERM, and gives the rest back', async () => {
    const [mq, queue] = [await connected(broker.uri), uniqueName('worker')];
    await mq.sendAll(queue, numbers(20));
    const worker = owned(
      runScript(`
        import { once } from 'node:events';
        import { connect } from 'steadywire';
        const mq = await connect('failover:(${broker.uri})');
        const stopping = once(process, 'SIGTERM').then(() => {
          for (const number of [1, 2, 3]) mq.send('${queue}.last', number);
          mq.close({ timeout: 2000 });
        });
        await mq.consume('${queue}', async (message) => {
          console.log(message.text());
          await (message.json() === 1 ? new Promise(() => {}) : stopping);
          await mq.send('${queue}.done', message.json());
        }, { concurrency: 3 });`),
    );
    await worker.waitForLines(3);
    const stderr = expect.stringContaining('closed with 1 of its handlers still running');
    expect(await worker.kill('SIGTERM')).toEqual({ code: 0, signal: null, lines: ['0', '1', '2'], stderr });
    expect([await browseJson(mq, `${queue}.done`), await browseJson(mq, `${queue}.last`)]).toEqual([
      [0, 2],
      [1, 2, 3],
    ]);
    expect(await browseJson(mq, queue)).toEqual([1, ...numbers(20).slice(3)]);
  });
}
