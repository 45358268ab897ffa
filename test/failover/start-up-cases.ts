import { expect, it } from 'vitest';
import { owned, startListener, startMuteListener, uniqueName, until } from '../support/vitest.ts';
import { connected, cutAndResume, proxyTo, vacantUri, watched } from './clients.ts';
import { openSockets } from './leaks.ts';
import { scriptedBroker } from './scripted-broker.ts';

const NO_LIMITS = 'nested.connectionTimeout=0&nested.wireFormat.maxInactivityDurationInitalDelay=0';

export const answering = (text) => owned(startListener((socket) => socket.resume().write(text, 'latin1')));

export function startUpCases(broker, kind) {
  it('keeps trying, reports each attempt, and connects to the broker that comes up', async () => {
    const [a, b] = [await vacantUri(), await owned(kind.create({ persistent: false }))];
    const mq = watched(`failover:(${a},${b.uri})?maxReconnectDelay=100`);
    expect(mq.status.state).toBe('connecting');
    const early = mq.send('early', 1);

    await until(() => mq.seen.retrying.length >= 4);
    expect(mq.seen.retrying.slice(0, 4).map(({ attempt }) => attempt)).toEqual([1, 2, 3, 4]);
    expect(mq.status).toMatchObject({ state: 'connecting', unconfirmed: 1, retry: mq.seen.retrying.at(-1) });
    for (const uri of [a, b.uri]) expect(mq.status.retry.cause.message).toContain(`${uri}: connect ECONNREFUSED`);

    await b.start();
    await early;
    expect(mq.status).toMatchObject({ state: 'connected', uri: b.uri, broker: { name: kind.nameOf(b) } });
    expect([mq.status.retry, mq.seen.interrupted, mq.seen.resumed]).toEqual([undefined, [], []]);
  });

  it.each([
    ['stays mute', () => owned(startMuteListener()), NO_LIMITS],
    ['closes at once', () => owned(startListener((socket) => socket.destroy())), NO_LIMITS],
    ['never answers the login', () => scriptedBroker({ script: () => true }), 'nested.connectionTimeout=700'],
    ['speaks HTTP', () => answering('HTTP/1.1 400 Bad Request\r\n\r\n'), NO_LIMITS],
  ])('passes over an address that %s, and never announces it', async (_, start, query) => {
    const first = await start();
    const mq = await connected(`failover:(${first.uri},${broker.uri})?randomize=false&${query}`);
    expect([mq.status.uri, mq.seen.interrupted, mq.seen.resumed]).toEqual([broker.uri, [], []]);
    await until(() => openSockets() === 1);
  });

  it('logs in on one link only, however many answer', async () => {
    const proxies = [await proxyTo(broker.uri), await proxyTo(broker.uri)];
    const logins = [];
    for (const proxy of proxies) {
      proxy.hold('toClient');
      proxy.onFrame((frame) => void (frame.decode().kind === 'ConnectionInfo' && logins.push(proxy.uri)));
    }
    const mq = watched(`failover:(${proxies.map(({ uri }) => uri)})`);
    await until(() => proxies.every(({ linkCount }) => linkCount === 1));
    for (const proxy of proxies) proxy.heal();
    await mq.send('raced', 1);
    expect(logins).toEqual([mq.status.uri]);
  });

  it('takes no notice of an abandoned attempt that answers late', async () => {
    const [a, b] = [await proxyTo(broker.uri), await proxyTo(broker.uri)];
    a.mute();
    const mq = await connected(`failover:(${a.uri}?connectionTimeout=200,${b.uri})?randomize=false`);
    a.heal();
    await until(() => a.links.length === 0);
    a.cut();
    await mq.send('late', 1);
    expect([mq.status.uri, b.linkCount, openSockets(), mq.seen.interrupted]).toEqual([b.uri, 1, 1, []]);
  });

  it.each([
    'failover:(tcp://A,tcp://B)',
    'failover:tcp://A,tcp://B',
    'failover://(tcp://A,tcp://B)?maxReconnectAttempts=-1&trackMessages=true',
    'failover:(tcp://A?soTimeout=5000,tcp://B?wireFormat.maxInactivityDuration=20000)?randomize=false',
    'failover:(tcp://A,tcp://B)?nested.wireFormat.maxInactivityDuration=20000&jms.prefetchPolicy.all=10',
    'failover:(nio://A,nio://B)',
    'failover:(auto://A,auto+nio://B)',
    'masterslave:(tcp://A,tcp://B)',
    'static:(tcp://A,tcp://B)',
    'failover:(failover:(tcp://A),failover:(tcp://A,tcp://B))',
  ])('connects and reconnects with %s', async (form) => {
    const [a, b, queue] = [await vacantUri(), await proxyTo(broker.uri), uniqueName('form')];
    const mq = await connected(form.replaceAll('://A', a.slice(3)).replaceAll('://B', b.uri.slice(3)));
    const waiting = mq.receive(queue);
    await cutAndResume(b, mq);
    await mq.send(queue, 'through');
    expect((await waiting).text()).toBe('through');
    expect([mq.seen.interrupted.length, mq.seen.resumed.length]).toEqual([1, 1]);
  });
}
