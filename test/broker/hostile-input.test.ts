import { once } from 'node:events';
import { connect } from 'node:net';
import { Duplex } from 'node:stream';
import * as wire from '@steadywire/openwire';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { eventually, owned, scratchDirectory } from '../support/vitest.ts';
import { queueNamed, textOf, WirePeer } from '../support/wire-peer.ts';
import { start } from './helpers.ts';

const sized = (size, ...rest) => {
  const bytes = Buffer.from([0, 0, 0, 0, ...rest]);
  bytes.writeInt32BE(size);
  return bytes;
};

async function expectHealthy(peer) {
  await peer.send('health', 'ok');
  expect(await peer.browse('health')).toContain('ok');
}

describe('bad bytes', () => {
  it.each([
    ['an unknown type', sized(2, 0xee, 0), /unexpected type 238/],
    ['an absurd length', sized(2 ** 31 - 1), /a frame of 2147483647 bytes/],
    ['a negative length', sized(-1), /a frame of -1 bytes/],
    ['a field that overruns its frame', sized(3, 28, 0, 0), /a field of 4 bytes/],
  ])('close only the link that sent %s', async (_, bytes, reason) => {
    const { logIn, warnings } = await start();
    const [bad, good] = [await logIn(), await logIn()];
    bad.socket.write(bytes);
    await bad.closed;
    expect(warnings).toEqual([expect.stringMatching(reason)]);
    await expectHealthy(good);
  });

  it('close a link that speaks another protocol', async () => {
    const { broker, logIn } = await start();
    const socket = connect(Number(new URL(broker.uri).port), '127.0.0.1').resume();
    socket.write('GET / HTTP/1.1\r\n\r\n');
    await once(socket, 'close');
    await expectHealthy(await logIn());
  });

  it('leave nothing of a truncated message, and free what the link held', async () => {
    const { logIn } = await start();
    const [bad, good] = [await logIn(), await logIn()];
    await good.send('q', 'whole');
    await bad.consume('q');
    bad.socket.end(wire.encodeFrame(bad.message('q', 'cut short')).subarray(0, -5));
    await good.consume('q');
    expect(textOf(await good.next())).toBe('whole');
    expect(await good.browse('q')).toEqual(['whole']);
  });

  it('harm nobody else, whichever byte of a command is damaged', async () => {
    const { broker, logIn } = await start();
    const good = await logIn();
    await good.consume('fuzzed', { selector: 'n = 2' });
    const damage = fc.array(fc.tuple(fc.nat(), fc.nat(255)), { minLength: 1, maxLength: 3 });
    const property = fc.asyncProperty(damage, async (changes) => {
      await using bad = await WirePeer.logIn(broker.uri);
      const consumerId = wire.ConsumerId.create({ connectionId: bad.id, sessionId: 1, value: 1 });
      const marshalledProperties = wire.encodeMap(Object.entries({ n: 1, AMQ_SCHEDULED_DELAY: 0 }));
      const message = bad.message('fuzzed', 'x', { marshalledProperties });
      const commands = [
        wire.ConsumerInfo.create({ consumerId, destination: queueNamed('fuzzed'), prefetchSize: 1, selector: 'n = 1' }),
        message,
        wire.MessageAck.create({ consumerId, ackType: 1, lastMessageId: message.messageId, messageCount: 1 }),
      ];
      const bytes = Buffer.concat(commands.map(wire.encodeFrame));
      for (const [at, value] of changes) bytes[at % bytes.length] = value;
      bad.socket.end(bytes);
      await bad.closed;
    });
    await fc.assert(property, { seed: 7, numRuns: 300 });
    await good.send('health', 'ok');
    expect(broker.stats().destinations['queue://health'].depth).toBe(1);
  });
});

it('stores and recovers messages whose headers are at their extremes', async () => {
  const dataDir = scratchDirectory();
  const { broker, logIn } = await start({ dataDir });
  const [peer, queue] = [await logIn(), `\0\ud800\n${'é'.repeat(30_000)}`];
  const delayed = (delay) => ({ marshalledProperties: wire.encodeMap([['AMQ_SCHEDULED_DELAY', delay]]) });
  const extremes = [
    { expiration: 2 ** 63, priority: 127, sequence: -5 },
    { expiration: -(2 ** 63), priority: -128, sequence: 2n ** 63n - 1n },
    { marshalledProperties: Buffer.from('AMQ_SCHEDULED_ is no map'), sequence: Number.MAX_SAFE_INTEGER },
  ];
  for (const [index, fields] of extremes.entries()) await peer.send(queue, `${index}`, fields);
  await peer.send(queue, 'never', delayed(Number.MAX_SAFE_INTEGER));
  await expect(peer.send(queue, 'x', delayed('soon'))).rejects.toThrow(/whole number/);
  await broker.stop();
  expect(await (await (await start({ dataDir })).logIn()).browse(queue)).toEqual(['0', '1', '2']);
});

it('makes no more destinations once long names have taken their share of memory', async () => {
  const peer = await (await start()).logIn();
  const sendTo = (number) => peer.send(`${number}`.padEnd(50_000, 'q'), 'x');
  for (let number = 0; number < 400; number++) await sendTo(number);
  await expect(sendTo(400)).rejects.toThrow(/ResourceAllocationException.*characters in names/);
  await sendTo(0);
});

describe('a peer that has not logged in', () => {
  it('can do nothing, and send nothing large', async () => {
    const { broker } = await start();
    const peer = await owned(WirePeer.open(broker.uri));
    await expect(peer.send('q', 'x')).rejects.toThrow(/SecurityException/);
    await expect(peer.consume('q')).rejects.toThrow(/SecurityException/);
    await expect(peer.send('q', 'x'.repeat(100_000))).rejects.toMatchObject({ code: 'CONNECTION_LOST' });
    expect(broker.stats().destinations).toEqual({});
  });

  it('gets one try at a password', async () => {
    const { broker } = await start({ authentication: { users: [{ username: 'u', password: 'right' }] } });
    const peer = await owned(WirePeer.open(broker.uri));
    for (const password of ['wrong', 'right']) await expect(peer.logIn({ userName: 'u', password })).rejects.toThrow();
    await peer.closed;
  });

  it('gives up its seat to a client that does', async () => {
    const { broker, logIn } = await start({ listen: ['tcp://127.0.0.1:0?maximumConnections=2'] });
    const [seated, idler] = [await logIn(), await owned(WirePeer.open(broker.uri))];
    await eventually(logIn).toBeInstanceOf(WirePeer);
    await idler.closed;
    await expectHealthy(seated);
  });

  it('is no longer read once it leaves its answers unread', async () => {
    const { broker } = await start({ listen: [] });
    const stream = new Duplex({ read() {}, write() {} });
    broker.accept(stream);
    const paused = once(stream, 'pause');
    stream.push(
      wire.encodeFrame(
        wire.offerWireFormat({ maxFrameSize: 0, maxInactivityDuration: 0, maxInactivityInitialDelay: 0 }),
      ),
    );
    const request = wire.encodeFrame(wire.ConnectionControl.create({ responseRequired: true }));
    for (let count = 0; count < 100; count++) stream.push(Buffer.concat(Array(1000).fill(request)));
    await paused;
    expect(stream.writableLength).toBeLessThan(500_000);
    await broker.kill();
  });
});

it('refuses a connection more than 100,000 producers, until it removes one', async () => {
  const peer = await (await start()).logIn();
  for (let count = 1; count < 100_000; count++) {
    peer.link.write(wire.ProducerInfo.create({ producerId: peer.newProducerId() }));
  }
  await expect(peer.addProducer()).rejects.toThrow(/ResourceAllocationException/);
  await peer.request(wire.RemoveInfo.create({ objectId: peer.producerId }));
  await peer.send('q', 'x', { producerId: await peer.addProducer() });
});

describe('ownership', () => {
  const users = ['a', 'b'].map((username) => ({ username, password: username, groups: username }));
  const as = (name, info) => ({ userName: name, password: name, ...info });

  it("refuses commands that name another connection's things", async () => {
    const { logIn, statsOf } = await start();
    const [victim, thief] = [await logIn(), await logIn()];
    const temporary = { kind: 'temp-queue', name: `${victim.id}:1` };
    const change = (operationType) => wire.DestinationInfo.create({ destination: temporary, operationType });
    await victim.request(change(0));
    await victim.send('q', 'mine');
    const consumerId = await victim.consume('q');
    const topic = { kind: 'topic', name: 't' };
    const attempts = [
      () => thief.request(wire.RemoveInfo.create({ objectId: consumerId })),
      () => thief.request(wire.RemoveInfo.create({ objectId: wire.ConnectionId.create({ value: victim.id }) })),
      () => thief.send('q', 'forged', { producerId: victim.producerId, sequence: 2 }),
      () => thief.consume(temporary),
      () => thief.consume({ kind: 'temp-queue', name: '>' }),
      () => thief.consume(queueNamed(`q,temp-queue://${temporary.name}`)),
      () => thief.request(change(1)),
      () => thief.consume(topic, { clientId: victim.id, subscriptionName: 'theirs' }),
      () => thief.request(wire.RemoveSubscriptionInfo.create({ clientId: victim.id, subscriptionName: 'theirs' })),
    ];
    for (const attempt of attempts) await expect(attempt()).rejects.toThrow(/another connection/);
    await thief.ack('standard', await victim.take(1));
    const { transactionId } = await victim.begin();
    await expect(thief.send('q', 'x', { transactionId })).rejects.toThrow(/has not been started/);
    expect(statsOf('q')).toMatchObject({ depth: 1, consumers: 1 });
  });

  it("refuses a message id of another user's connection, and takes one of the same user's", async () => {
    const { logIn } = await start({ authentication: { users } });
    const [owner, sameUser, otherUser] = [await logIn(as('a')), await logIn(as('a')), await logIn(as('b'))];
    const { messageId } = owner.message('q', '');
    await expect(otherUser.send('q', 'forged', { messageId })).rejects.toThrow(/belongs to another user/);
    await sameUser.send('q', 'resent', { messageId });
    expect(await owner.browse('q')).toEqual(['resent']);
  });

  it("keeps a peer that calls itself a bridge from another connection's temporary queue", async () => {
    const { broker, logIn } = await start();
    const [victim, bridge] = [await logIn(), await owned(WirePeer.open(broker.uri))];
    const destination = { kind: 'temp-queue', name: `${victim.id}:1` };
    await victim.request(wire.DestinationInfo.create({ destination }));
    await bridge.request(wire.BrokerInfo.create({ networkConnection: true }));
    await bridge.logIn();
    await expect(bridge.consume(destination, { networkSubscription: true })).rejects.toThrow(/another connection/);
    await bridge.request(wire.DestinationInfo.create({ destination, operationType: 1 }));
    await bridge.send(destination, 'still there');
  });

  it('lets only the same user take over a connection id', async () => {
    const { logIn } = await start({ authentication: { users } });
    const first = await logIn(as('a'));
    await expect(logIn({ id: first.id, userName: 'a', password: 'guess' })).rejects.toThrow(/password is invalid/);
    await expect(logIn(as('b', { id: first.id }))).rejects.toThrow(/another user/);
    await expectHealthy(first);
    await logIn(as('a', { id: first.id }));
    await first.closed;
  });

  it('lets only the same user end a connection by a second login, which can only send', async () => {
    const { logIn } = await start({ authentication: { users } });
    const target = await logIn(as('a'));
    const connectionId = wire.ConnectionId.create({ value: target.id });
    const second = (info) => wire.ConnectionInfo.create({ connectionId, clientId: 'second', ...info });
    await expect((await logIn(as('b'))).request(second(as('b')))).rejects.toThrow(/another user/);
    const mistaken = await logIn(as('b'));
    await expect(mistaken.request(second(as('a', { password: 'wrong' })))).rejects.toThrow(/password is invalid/);
    await expect(mistaken.request(second(as('a')))).rejects.toThrow(/already been refused/);
    await expectHealthy(target);
    const sameUser = await logIn(as('a'));
    await sameUser.request(second(as('a')));
    await target.closed;
    const consumerId = wire.ConsumerId.create({ connectionId: target.id, sessionId: 1, value: 1 });
    await expect(sameUser.consume('q', { consumerId })).rejects.toThrow(/another connection/);
  });

  it('refuses a link its 65th further login', async () => {
    const peer = await (await start()).logIn();
    const logInAgain = (value) =>
      peer.request(wire.ConnectionInfo.create({ connectionId: wire.ConnectionId.create({ value }), clientId: value }));
    for (let count = 1; count <= 64; count++) await logInAgain(`further-${count}`);
    await expect(logInAgain('one-more')).rejects.toThrow(/64 further logins/);
  });

  it('lets a client id be taken over where allowLinkStealing is set', async () => {
    const { logIn } = await start({ listen: ['tcp://127.0.0.1:0?allowLinkStealing=true'] });
    const first = await logIn({ clientId: 'shared' });
    await expectHealthy(await logIn({ clientId: 'shared' }));
    await first.closed;
  });

  it('keeps no login of a link that steals its own client id', async () => {
    const { broker, logIn } = await start({ listen: ['tcp://127.0.0.1:0?allowLinkStealing=true'] });
    const peer = await logIn({ clientId: 'shared' });
    const connectionId = wire.ConnectionId.create({ value: 'further' });
    peer.request(wire.ConnectionInfo.create({ connectionId, clientId: 'shared' })).catch(() => {});
    await peer.closed;
    expect(broker.stats().connections).toBe(0);
  });

  it('grants a wildcard only within a right, and temporary destinations only to their groups', async () => {
    const entries = [{ destinations: 'open.*', read: '*', write: '*', admin: '*' }];
    const authorization = { entries, temporary: { read: 'a', write: 'a', admin: 'a' } };
    const { logIn } = await start({ authentication: { users }, authorization });
    const [a, b] = [await logIn(as('a')), await logIn(as('b'))];
    await b.consume('open.*');
    for (const wider of ['open.>', '*.x', '>'])
      await expect(b.consume(wider)).rejects.toThrow(/not authorized to read/);
    const temporaryOf = ({ id }) => ({ kind: 'temp-queue', name: `${id}:1` });
    const create = (peer) => peer.request(wire.DestinationInfo.create({ destination: temporaryOf(peer) }));
    await create(a);
    await expect(create(b)).rejects.toThrow(/not authorized to create/);
    await expect(b.send(temporaryOf(a), 'x')).rejects.toThrow(/not authorized to write/);
  });
});
