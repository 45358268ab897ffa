import { createConnection } from 'node:net';
import { encodeFrame, KeepAliveInfo } from '@steadywire/openwire';
import { expect, it } from 'vitest';
import { numbers, owned, runScript, startListener, uniqueName, until } from '../support/vitest.ts';
import { connected, cutAndResume, cutOff, proxyTo } from './clients.ts';
import { openSockets } from './leaks.ts';

/** Blocks its event loop over the first message, and reports on the next. */
const blockingWorker = (uri, queue, milliseconds) => `
  import { connect } from 'steadywire';
  const mq = await connect('${uri}');
  await mq.consume('${queue}.other', () => {
    console.log('interruptions', mq.status.counters.interruptions);
    mq.close();
  });
  await mq.consume('${queue}', (message) => {
    console.log(message.text());
    if (message.text() === 'block') Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ${milliseconds});
    else mq.send('${queue}.other', '');
  });
  await mq.sendAll('${queue}', ['block', 'after']);`;

/** Sends keep-alives on the client's behalf, so that the broker keeps the link. The client's frames are small and whole. */
function relayWithKeepAlives(client, port, period) {
  const upstream = createConnection(port, '127.0.0.1').on('error', () => {});
  client.pipe(upstream).pipe(client);
  const timer = setInterval(() => upstream.write(encodeFrame(KeepAliveInfo.create({}))), period / 4);
  client.on('close', () => clearInterval(timer));
}

export function linkLossCases(broker, { period }) {
  const watchful = `wireFormat.maxInactivityDuration=${period}`;
  const twoWays = async (query) => {
    const [a, b] = [await proxyTo(broker.uri), await proxyTo(broker.uri)];
    return { a, b, mq: await connected(`failover:(${a.uri}?${query},${b.uri})?randomize=false`) };
  };

  it('is dropped when it goes silent while idle', async () => {
    const { a, b, mq } = await twoWays(watchful);
    a.mute();
    await until(() => mq.seen.resumed.length === 1);
    expect(mq.seen.interrupted[0].cause.message).toBe(`${a.uri}: the connection was silent for ${period} ms`);
    expect([mq.status.uri, openSockets()]).toEqual([b.uri, 1]);
  });

  it.each([
    [watchful, /silent/],
    ['useInactivityMonitor=false&soWriteTimeout=500', /a write stalled for 500 ms/],
  ])('is dropped under %s with a write stuck, which finishes on the next', async (query, cause) => {
    const { a, b, mq } = await twoWays(query);
    const [queue, body] = [uniqueName('stuck'), Buffer.alloc(20 * 2 ** 20, 'x')];
    a.mute();
    // Artemis would keep the client out for as long as it has the old link, which another broker would not.
    mq.once('interrupted', () => a.cut());
    await mq.send(queue, body);
    expect([mq.status.uri, mq.seen.interrupted[0].cause.message]).toEqual([b.uri, expect.stringMatching(cause)]);
    expect(body.equals((await mq.receive(queue)).bytes())).toBe(true);
  });

  it('is not mistaken for dead after a handler has blocked the event loop', async () => {
    const { sockets, uri } = await owned(startListener((client) => relayWithKeepAlives(client, broker.port, period)));
    const worker = owned(
      runScript(
        blockingWorker(`failover:(${uri}?${watchful})?jms.groupCommit=false`, uniqueName('busy'), 2.5 * period),
      ),
    );
    expect(await worker.exited).toMatchObject({ code: 0, lines: ['block', 'after', 'interruptions 0'], stderr: '' });
    expect(sockets).toHaveLength(1);
  });

  it('is replaced once, with every consumer, if the broker gave up on a blocked client', async () => {
    const worker = owned(
      runScript(blockingWorker(`failover:(${broker.uri}?${watchful})`, uniqueName('busy'), 3.5 * period)),
    );
    expect(await worker.exited).toMatchObject({ code: 0, lines: ['block', 'after', 'interruptions 1'], stderr: '' });
  });

  it('is retried with back-off, and no socket left over, while its client id is in use', async () => {
    const [proxy, clientId] = [await proxyTo(broker.uri), uniqueName('fixed')];
    const mq = await connected(`failover:(${proxy.uri})?maxReconnectDelay=100`, { clientId });
    await cutOff(proxy, mq);
    await until(() => proxy.links.length === 0);
    const rival = await until(() => connected(broker.uri, { clientId }).catch(() => false));
    proxy.heal();

    const refusals = () => mq.seen.retrying.filter(({ cause }) => cause.code === 'CLIENT_ID_IN_USE');
    await until(() => refusals().length >= 12);
    expect(refusals().at(-1).delay).toBe(100);
    expect(openSockets()).toBeLessThanOrEqual(2);
    await rival.close();
    await until(() => mq.status.state === 'connected');
  });

  it('is sought by fifty clients out of step, up to the cap, and afresh after a stable spell', async () => {
    const CAP = 640;
    const proxy = await proxyTo(broker.uri);
    const clients = await Promise.all(
      numbers(50).map(() => connected(`failover:(${proxy.uri})?maxReconnectDelay=${CAP}`)),
    );
    // A confirmed send makes each link stable, however long the fifty logins took.
    await Promise.all(clients.map((mq) => mq.send('topic://stable', 1)));
    await cutOff(proxy, clients[0]);
    await until(() => clients.every(({ seen }) => seen.retrying.length >= 8));
    for (const { seen } of clients) {
      expect(seen.retrying.slice(0, 8).map(({ delay }) => delay)).toEqual([10, 20, 40, 80, 160, 320, CAP, CAP]);
    }
    const waits = clients.map(({ seen }) => seen.retrying[7].at - seen.retrying[6].at);
    expect(Math.min(...waits)).toBeGreaterThan(CAP / 2 - 5);
    expect(Math.min(...waits)).toBeLessThan(CAP * 0.9);
    expect(Math.max(...waits) - Math.min(...waits)).toBeGreaterThan(CAP / 5);

    proxy.heal();
    await Promise.all(clients.map((mq) => mq.send('topic://stable', 1)));
    for (const { seen } of clients) seen.retrying.length = 0;
    await cutOff(proxy, clients[0]);
    await until(() => clients.every(({ seen }) => seen.retrying.length > 0));
    expect(clients.map(({ seen }) => seen.retrying[0].delay)).toEqual(clients.map(() => 10));
  });

  it('waits initialReconnectDelay before its first attempt, where the string sets one', async () => {
    const proxy = await proxyTo(broker.uri);
    const mq = await connected(`failover:(${proxy.uri})?initialReconnectDelay=400`);
    await mq.send(uniqueName('stable'), 1);
    const startedAt = performance.now();
    await cutAndResume(proxy, mq);
    expect(performance.now() - startedAt).toBeGreaterThan(400 / 2 - 10);
  });
}
