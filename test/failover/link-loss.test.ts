import { connect } from 'steadywire';
import { expect, it } from 'vitest';
import { CLASSIC } from '../support/broker-kinds.ts';
import {
  collectJson,
  describeWithActiveMq,
  failureOf,
  numbers,
  sharedActiveMq,
  uniqueName,
  until,
} from '../support/vitest.ts';
import { connected, cutAndResume, proxyTo } from './clients.ts';
import { linkLossCases } from './link-loss-cases.ts';

describeWithActiveMq('a link that fails', () => {
  const broker = sharedActiveMq({ persistent: false });
  linkLossCases(broker, CLASSIC);

  it('is kept alive while idle, from both ends', async () => {
    const proxy = await proxyTo(broker.uri);
    const keepAlives = { toBroker: 0, toClient: 0 };
    proxy.onFrame(({ direction, decode }) => void (decode().kind === 'KeepAliveInfo' && keepAlives[direction]++));
    const mq = await connected(`failover:(${proxy.uri}?wireFormat.maxInactivityDuration=${CLASSIC.period})`);
    await until(() => keepAlives.toBroker >= 5 && keepAlives.toClient >= 4);
    expect(mq.seen.interrupted).toEqual([]);
  });

  it('is taken over at once under a fixed client id, though the broker still holds the old one', async () => {
    const [proxy, clientId, queue] = [await proxyTo(broker.uri), uniqueName('fixed'), uniqueName('held')];
    const mq = await connected(`failover:(${proxy.uri})?jms.clientID=${clientId}`);
    const received = await collectJson(mq, queue);
    proxy.cutClientSide();
    await mq.sendAll(queue, numbers(4));
    await until(() => received.length === 4);
    expect([received, mq.seen.retrying]).toEqual([numbers(4), []]);

    const error = await failureOf(connect(`failover:(${broker.uri})`, { clientId }));
    expect(error).toMatchObject({ code: 'CLIENT_ID_IN_USE', message: expect.stringContaining(clientId) });
  });

  it('causes no tight loop, and a warning, when each new one is dropped after the login', async () => {
    const [proxy, queue] = [await proxyTo(broker.uri), uniqueName('flap')];
    const mq = await connected(`failover:(${proxy.uri})?warnAfterReconnectAttempts=7`);
    await mq.send(queue, 1);
    await mq.consume(queue, () => {}, { ack: 'manual' });
    await until(() => mq.status.counters.received === 1);
    proxy.onFrame(({ decode }) => (decode().kind === 'MessageDispatch' ? 'forward-then-cut' : 'forward'));
    const startedAt = performance.now();
    await cutAndResume(proxy, mq);
    await until(() => mq.seen.warning.length > 0);
    expect(mq.seen.warning[0].message).toMatch(/^7 connections in a row were lost just after the login/);
    expect(mq.seen.warning[0].at - startedAt).toBeGreaterThan((10 + 20 + 40 + 80 + 160 + 320) / 2 - 10);
  });
});
