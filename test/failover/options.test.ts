import { once } from 'node:events';
import { Socket } from 'node:net';
import { ConnectionError, encodeFrame, KeepAliveInfo, ShutdownInfo } from '@steadywire/openwire';
import { connect } from 'steadywire';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { claimPort, failureOf, numbers, owned, startListener, startMuteListener, until } from '../support/vitest.ts';
import { connected, vacantUri, watched } from './clients.ts';
import { LIKE_ARTEMIS, refusal, scriptedBroker } from './scripted-broker.ts';

const hangingUp = () => owned(startListener((socket) => socket.destroy()));

describe("failover's options", () => {
  it.each([
    ['', [10, 20, 40, 80]],
    ['initialReconnectDelay=30', [30, 60, 120, 240]],
    ['initialReconnectDelay=0', [1, 2, 4, 8]],
    ['maxReconnectDelay=25', [10, 20, 25, 25]],
    ['useExponentialBackOff=false&initialReconnectDelay=50', [50, 50, 50, 50]],
    ['backOffMultiplier=3', [10, 30, 90, 270]],
  ])('?%s waits up to %j ms, and at least half that', async (query, delays) => {
    const { retrying } = watched(`failover:(${await vacantUri()})?${query}`).seen;
    await until(() => retrying.length > 4);
    expect(retrying.slice(0, 4).map(({ delay }) => delay)).toEqual(delays);
    expect(retrying[4].at - retrying[0].at).toBeGreaterThan(delays.reduce((sum, each) => sum + each) / 2 - 8);
  });

  it.each([
    ['maxReconnectAttempts=0', 1],
    ['maxReconnectAttempts=3', 3],
    ['startupMaxReconnectAttempts=0', 1],
    ['startupMaxReconnectAttempts=4&maxReconnectAttempts=1', 4],
  ])('?%s makes %i passes over all addresses at the start', async (query, passes) => {
    const listeners = [await hangingUp(), await hangingUp()];
    const mq = watched(`failover:(${listeners.map(({ uri }) => uri)})?randomize=false&${query}`);
    expect((await failureOf(mq.ready())).code).toBe('CONNECT_FAILED');
    expect(mq.seen.retrying).toHaveLength(passes - 1);
    for (const { sockets } of listeners) expect(sockets.length).toBeGreaterThanOrEqual(passes);
  });

  it('gives up after maxReconnectAttempts in one outage, and fails what waits', async () => {
    const broker = await scriptedBroker();
    const mq = await connected(`failover:(${broker.uri})?maxReconnectAttempts=3&startupMaxReconnectAttempts=1`);
    await broker.close();
    await until(() => mq.seen.interrupted.length === 1);
    const error = await failureOf(mq.send('late', 1));
    expect(error).toMatchObject({
      code: 'CONNECTION_LOST',
      outcome: 'not-sent',
      message: expect.stringContaining('Gave up after 3 attempts'),
    });
    expect([mq.status.state, mq.seen.error.length]).toEqual(['closed', 1]);
  });

  it.each([
    [3, ['3', '6']],
    [0, []],
  ])('warnAfterReconnectAttempts=%i warns at attempts %j', async (interval, attempts) => {
    const mq = watched(
      `failover:(${await vacantUri()})?warnAfterReconnectAttempts=${interval}&maxReconnectAttempts=8&maxReconnectDelay=1`,
    );
    await failureOf(mq.ready());
    expect(mq.seen.warning.map(({ message }) => /after (\d+) attempts/.exec(message)[1])).toEqual(attempts);
  });

  it.each([
    ['failover:(LIST)', 2],
    ['static:(LIST)', 2],
    ['failover:(LIST)?randomize=false', 1],
    ['masterslave:(LIST)', 1],
  ])('%s spreads 25 clients over %i of two brokers', async (form, count) => {
    const uris = [(await scriptedBroker()).uri, (await scriptedBroker()).uri];
    const used = new Set();
    for (const _ of numbers(25)) used.add((await connected(form.replace('LIST', uris.join()))).status.uri);
    expect(used).toEqual(new Set(uris.slice(0, count)));
  });

  it('tries the address that has just failed last', async () => {
    const [a, b] = [await scriptedBroker(), await scriptedBroker()];
    const mq = await connected(`masterslave:(${a.uri},${b.uri})`);
    a.peers[0].socket.destroy();
    await until(() => mq.seen.resumed.length === 1);
    expect([mq.seen.interrupted[0].uri, mq.seen.resumed[0].uri]).toEqual([a.uri, b.uri]);
  });

  it('moves on from a nested failover that gives up', async () => {
    const [a, b, c] = await Promise.all(numbers(3).map(() => scriptedBroker({ info: LIKE_ARTEMIS })));
    const mq = await connected(
      `masterslave:(failover:(${a.uri},${b.uri})?randomize=false&maxReconnectAttempts=2,${c.uri})`,
    );
    await mq.consume('nested', () => {});
    for (const [gone, next] of [
      [a, b],
      [b, c],
    ]) {
      await gone.close();
      await mq.send('nested', 1);
      const sent = next.received('Message').filter(({ content }) => content);
      expect([next.received('ConsumerInfo').length, sent.length]).toEqual([1, 1]);
    }
    expect(mq.seen.resumed.map(({ uri }) => uri)).toEqual([b.uri, c.uri]);
  });

  it('holds sends back, and forgets none, beyond maxCacheSize, whatever trackMessages says', async () => {
    const broker = await scriptedBroker({
      info: LIKE_ARTEMIS,
      script: ({ kind }) => (kind === 'Message' || kind === 'ConnectionControl') && broker.peers.length === 1,
    });
    const mq = await connected(`failover:(${broker.uri})?maxCacheSize=4200&trackMessages=false`);
    const sends = numbers(10).map((number) => mq.send('window', number));
    await until(() => broker.received('Message').length > 0);
    await mq.consume('barrier', () => {});
    expect(broker.received('Message')).toHaveLength(4);
    broker.peers[0].socket.destroy();
    await Promise.all(sends);
    expect(broker.received('Message')).toHaveLength(14);
  });
});

describe("an address's options", () => {
  it('shape the handshake and the login, directly or through nested.*', async () => {
    const broker = await scriptedBroker();
    await connected(broker.uri);
    await connected(
      `${broker.uri}?wireFormat.maxFrameSize=5000&wireFormat.tcpNoDelayEnabled=false&useInactivityMonitor=false&jms.clientID=one`,
    );
    await connected(`failover:(${broker.uri})?nested.wireFormat.maxInactivityDuration=4321&jms.clientIDPrefix=two`);
    expect(broker.peers.map(({ link }) => link.format)).toMatchObject([
      { maxInactivityDuration: 14_000, tcpNoDelay: true },
      { maxInactivityDuration: 0, tcpNoDelay: false, maxFrameSize: 5000 },
      { maxInactivityDuration: 4321 },
    ]);
    expect(broker.received('ConnectionInfo').slice(1)).toMatchObject([
      { clientId: 'one' },
      { clientId: expect.stringMatching(/^two-/) },
    ]);
  });

  it.each([
    ['', { noDelay: true, keepAlive: true }],
    ['?tcpNoDelay=false&keepAlive=false', { noDelay: false, keepAlive: false }],
    ['?socket.tcpNoDelay=false&socket.keepAlive=false', { noDelay: false, keepAlive: false }],
  ])('"%s" opens the socket with %j', async (query, settings) => {
    const broker = await scriptedBroker();
    const dial = vi.spyOn(Socket.prototype, 'connect');
    onTestFinished(() => dial.mockRestore());
    await connected(broker.uri + query);
    expect(dial.mock.calls.flat(2)[0]).toMatchObject(settings);
  });

  it('binds to a local address and port', async () => {
    const [broker, port] = [await scriptedBroker(), await claimPort()];
    await connected(`${broker.uri}/127.0.0.1:${port}`);
    expect(broker.peers[0].socket.remotePort).toBe(port);
  });

  it.each(['connectionTimeout', 'wireFormat.maxInactivityDurationInitalDelay'])(
    '%s bounds the wait for a mute peer',
    async (option) => {
      const mute = await owned(startMuteListener());
      const error = await failureOf(connect(`${mute.uri}?${option}=300`));
      expect(error).toMatchObject({ code: 'TIMEOUT', message: expect.stringContaining('within 300 ms') });
    },
  );

  it('sends no keep-alives with useKeepAlive=false', async () => {
    const broker = await scriptedBroker();
    await connected(`${broker.uri}?useKeepAlive=false&wireFormat.maxInactivityDuration=600`);
    const [cause] = await once(broker.peers[0].link, 'closed');
    expect(cause.message).toBe('client: the connection was silent for 600 ms');
  });
});

describe('a peer that misbehaves', () => {
  const frame = encodeFrame(KeepAliveInfo.create({}));

  it.each([
    ['garbage', (socket) => socket.write(Buffer.from('00000004ee010203', 'hex')), 'PROTOCOL_ERROR', /type/],
    ['an absurd length', (socket) => socket.write(Buffer.from('7fffffff0a', 'hex')), 'PROTOCOL_ERROR', /2147483647/],
    ['a negative length', (socket) => socket.write(Buffer.from('ffffffff0a', 'hex')), 'PROTOCOL_ERROR', /-1/],
    ['a truncated frame', (socket) => socket.end(frame.subarray(0, 6)), 'CONNECTION_LOST', /in the middle of a frame/],
    [
      'half a frame, under soTimeout',
      (socket) => socket.write(frame.subarray(0, 6)),
      'CONNECTION_LOST',
      /stalled for 300 ms/,
    ],
  ])('loses its link over %s, with a clear cause, and harms no other', async (_, misbehave, code, reason) => {
    const broker = await scriptedBroker();
    const [mq, bystander] = [
      await connected(`failover:(${broker.uri}?soTimeout=300)`),
      await connected(`${broker.uri}?soTimeout=100`),
    ];
    misbehave(broker.peers[0].socket);
    await until(() => mq.seen.resumed.length === 1);
    expect(mq.seen.interrupted).toMatchObject([
      { uri: broker.uri, cause: { code, message: expect.stringMatching(reason) } },
    ]);
    await Promise.all([mq.send('fine', 1), bystander.send('fine', 2)]);
  });

  const stopped = {
    className: 'org.apache.activemq.broker.BrokerStoppedException',
    message: 'Broker a is being stopped',
  };

  it.each([
    ['a shutdown notice', () => ShutdownInfo.create({})],
    ['a last error', () => ConnectionError.create({ exception: stopped })],
    ['an aborted send', (send) => refusal(send, 'java.io.IOException', 'Connection closed, send aborted.')],
    ['a closed store', (send) => refusal(send, 'java.lang.IllegalStateException', 'PageFile is not loaded')],
    ['a closing connection', (send) => refusal(send, 'java.lang.IllegalStateException', 'Disposed')],
  ])('has its send resent after %s', async (_, lastWord) => {
    const script = (command, { link }) => {
      if (command.kind !== 'Message' || broker.peers.length > 1) return false;
      link.write(lastWord(command));
      return true;
    };
    const broker = await scriptedBroker({ script });
    const mq = await connected(`failover:(${broker.uri})`);
    await mq.send('repeated', 1);
    expect([broker.received('Message').filter(({ content }) => content).length, mq.seen.error]).toEqual([2, []]);
  });
});
