import { writeFileSync } from 'node:fs';
import { connect as connectTcp } from 'node:net';
import { join } from 'node:path';
import { connect as connectTls } from 'node:tls';
import { DestinationInfo, DestinationOperation } from '@steadywire/openwire';
import { createPipe, Link } from '@steadywire/transports';
import { connect } from 'steadywire';
import { startBroker } from 'steadywire/broker';
import { expect, it } from 'vitest';
import {
  claimPort,
  eventually,
  numbered,
  owned,
  runScript,
  scratchDirectory,
  testCertificates,
} from '../support/vitest.ts';
import { WirePeer } from '../support/wire-peer.ts';
import { delayedBy, spawnBroker, start } from './helpers.ts';

it('listens on a free loopback port, and names itself', async () => {
  const { broker, logIn } = await start({ name: 'blue' });
  const peer = await logIn();
  expect(broker.uris).toEqual([expect.stringMatching(/^tcp:\/\/127\.0\.0\.1:[1-9]\d*$/)]);
  expect(peer.link.format.providerName).toBe('Steadywire');
  expect(peer.brokerInfo).toMatchObject({ brokerName: 'blue', brokerUrl: broker.uri });
});

it('serves a stream with no listener at all', async () => {
  const { broker } = await start({ listen: [] });
  const [near, far] = createPipe();
  broker.accept(far);
  const peer = await WirePeer.logIn(near);
  await peer.send('q', 'piped');
  expect([broker.uri, broker.uris, await peer.browse('q')]).toEqual(['vm://localhost', [], ['piped']]);
});

it('counts depth, consumers, enqueued and dequeued', async () => {
  const { broker, logIn } = await start({ destinations: ['idle'] });
  const [peer, topic] = [await logIn(), { kind: 'topic', name: 't' }];
  for (const text of numbered(3)) await peer.send('q', text);
  await peer.consume('q');
  await peer.ack('standard', (await peer.take(3)).slice(0, 1));
  await peer.consume(topic, { prefetchSize: 1 });
  for (const text of numbered(3)) await peer.send(topic, text);
  await peer.ack('standard', await peer.take(1));
  expect(broker.stats()).toEqual({
    connections: 1,
    memoryBytes: 3 * 1029,
    storeBytes: 0,
    destinations: {
      'queue://idle': { depth: 0, consumers: 0, enqueued: 0, dequeued: 0 },
      'queue://q': { depth: 2, consumers: 1, enqueued: 3, dequeued: 1 },
      'topic://t': { depth: 1, consumers: 1, enqueued: 3, dequeued: 1 },
    },
  });
});

it('says goodbye when stopped, having confirmed exactly what it stored', async () => {
  const dataDir = scratchDirectory();
  const { broker, logIn } = await start({ dataDir });
  const peer = await logIn();
  const sends = numbered(500).map((text) => peer.send('q', text).then(() => text));
  await sends[0];
  await broker.stop();
  const confirmed = (await Promise.allSettled(sends)).flatMap(({ value }) => value ?? []);
  await peer.next('ShutdownInfo');
  expect(await broker.stopped).toBeUndefined();
  expect(await (await (await start({ dataDir })).logIn()).browse('q')).toEqual(confirmed);
});

it('says nothing when killed', async () => {
  const { broker, logIn } = await start();
  const peer = await logIn();
  await broker.kill();
  expect([(await peer.closed).code, peer.inbox]).toEqual(['CONNECTION_LOST', []]);
});

it('stops at its signal, and then holds the process no longer', async () => {
  const script = `
    import { connect } from 'steadywire';
    import { startBroker } from 'steadywire/broker';
    const control = new AbortController();
    const broker = await startBroker({ signal: control.signal, dataDir: ${JSON.stringify(scratchDirectory())} });
    const mq = await connect(broker.uri);
    await mq.send('q', 'later', { delay: 3_600_000 });
    await mq.send('q', 'fleeting', { ttl: 3_600_000 });
    await mq.close();
    control.abort();`;
  expect(await owned(runScript(script)).exited).toMatchObject({ code: 0, stderr: '' });
});

it('keeps a delayed message through a restart, and empties the store only when told to', async () => {
  const dataDir = scratchDirectory();
  const first = await start({ dataDir });
  await using mq = await connect(first.broker.uri);
  await mq.send('q', 'delayed', { delay: 200 });
  await mq.close();
  await first.broker.kill();
  const second = await start({ dataDir });
  await eventually(() => second.statsOf('q').depth).toBe(1);
  await second.broker.stop();
  const { broker } = await start({ dataDir, deleteAllMessagesOnStartup: true });
  expect(broker.stats()).toMatchObject({ storeBytes: 0, destinations: {} });
});

const change = (peer, operation, destination) =>
  peer.request(DestinationInfo.create({ destination, operationType: DestinationOperation[operation] }));

it('keeps a queue that was deleted and made again at once through a restart', async () => {
  const [dataDir, queue] = [scratchDirectory(), { kind: 'queue', name: 'Consumer.a.VirtualTopic.t' }];
  const first = await start({ dataDir, destinations: queue.name });
  const peer = await first.logIn();
  await Promise.all([change(peer, 'remove', queue), change(peer, 'add', queue)]);
  await first.broker.kill();
  const again = await (await start({ dataDir })).logIn();
  await again.send({ kind: 'topic', name: 'VirtualTopic.t' }, 'copied');
  expect(await again.browse(queue)).toEqual(['copied']);
});

it('delivers a delayed message to the destinations that are left', async () => {
  const { logIn, statsOf } = await start();
  const peer = await logIn();
  const temporary = { kind: 'temp-queue', name: `${peer.id}:1` };
  await change(peer, 'add', temporary);
  await Promise.all([
    peer.send(`q,temp-queue://${temporary.name}`, 'x', delayedBy(200)),
    change(peer, 'remove', temporary),
  ]);
  await eventually(() => statsOf('q').depth).toBe(1);
});

it('reads a configuration file, under the options given beside it', async () => {
  const config = join(scratchDirectory(), 'broker.json');
  writeFileSync(config, JSON.stringify({ name: 'filed', destinations: ['orders'] }));
  const { broker, statsOf } = await start({ config, name: 'given' });
  expect([broker.name, statsOf('orders').depth]).toEqual(['given', 0]);
});

it('names a port that is taken, and frees what it had opened', async () => {
  const [{ broker }, dataDir, free] = [await start(), scratchDirectory(), `tcp://127.0.0.1:${await claimPort()}`];
  await expect(startBroker({ dataDir, listen: [free, broker.uri] })).rejects.toThrow(`Cannot listen on ${broker.uri}`);
  expect((await start({ dataDir, listen: [free], failIfLocked: true })).broker.uri).toBe(free);
});

it('demands a trusted client certificate where needClientAuth is set', async () => {
  const { ca, server, client, unknownCa } = testCertificates();
  const listen = ['ssl://127.0.0.1:0?needClientAuth=true'];
  await expect(startBroker({ listen })).rejects.toMatchObject({ code: 'INVALID_CONFIG' });
  const { broker } = await start({ listen, tls: { key: server.key, cert: server.cert, ca: ca.cert } });
  const connectAs = ({ key, cert }) => owned(connect(broker.uri, { tls: { ca: ca.cert, key, cert } }));
  await (await connectAs(client)).send('q', 'in');
  for (const stranger of [{}, unknownCa]) await expect(connectAs(stranger)).rejects.toThrow(broker.uri);
  expect(broker.stats().connections).toBe(1);
});

it('admits a client with no certificate where wantClientAuth is set, over the protocols that are enabled', async () => {
  const { ca, server } = testCertificates();
  const suite = 'TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384,TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384';
  const query = `wantClientAuth=true&transport.enabledProtocols=TLSv1.2&transport.enabledCipherSuites=${suite}`;
  const tls = { keyFile: server.keyFile, certFile: server.certFile, caFile: ca.certFile };
  const { broker } = await start({ listen: [`ssl://127.0.0.1:0?${query}`], tls });
  const socket = connectTls({ host: '127.0.0.1', port: Number(new URL(broker.uri).port), ca: ca.cert });
  await owned(WirePeer.logIn(socket));
  expect(socket.getProtocol()).toBe('TLSv1.2');
  expect(suite).toContain(socket.getCipher().standardName);
});

it("offers its listener's timers and frame size", async () => {
  const query =
    'maxInactivityDuration=7000&wireFormat.maxInactivityDurationInitalDelay=3000&wireFormat.maxFrameSize=99999';
  const { broker } = await start({ listen: [`tcp://127.0.0.1:0?wireFormat.${query}`] });
  const socket = connectTcp({ host: '127.0.0.1', port: Number(new URL(broker.uri).port) });
  const offer = { maxFrameSize: 2 ** 30, maxInactivityDuration: 60_000, maxInactivityInitialDelay: 60_000 };
  const link = new Link(socket, { peerName: 'broker', handshakeTimeout: 0, offer });
  const format = await new Promise((resolve) => link.once('ready', resolve));
  socket.destroy();
  expect(format).toMatchObject({ maxInactivityDuration: 7000, maxInactivityInitialDelay: 3000, maxFrameSize: 99_999 });
});

it('stands by with no port open, and takes over when the active broker is killed', async () => {
  const [dataDir, uri] = [scratchDirectory(), `tcp://127.0.0.1:${await claimPort()}`];
  const active = owned(spawnBroker({ dataDir }));
  await (await owned(WirePeer.logIn(await active.waitForLine('tcp://')))).send('q', 'kept');
  await expect(startBroker({ dataDir, failIfLocked: true })).rejects.toThrow(/Another broker holds/);
  const control = new AbortController();
  const abandoned = startBroker({ dataDir, signal: control.signal, onStandby: () => control.abort() });
  await expect(abandoned).rejects.toMatchObject({ code: 'ABORTED' });

  let starting = Promise.resolve(undefined);
  await new Promise((onStandby) => {
    starting = start({ dataDir, listen: [uri], onStandby });
  });
  await expect(WirePeer.open(uri)).rejects.toThrow(/ECONNREFUSED/);
  await active.kill();
  expect(await (await (await starting).logIn()).browse('q')).toEqual(['kept']);
});
