import { once } from 'node:events';
import { connect } from 'node:net';
import { connect as connectTls } from 'node:tls';
import { expect, it } from 'vitest';
import {
  describeWithArtemis,
  owned,
  shared,
  startArtemis,
  startArtemisCluster,
  startArtemisPair,
  startArtemisPeer,
  startJavaPeer,
  testCertificates,
  typed,
  uniqueName,
} from './vitest.ts';

async function reply(socket, request) {
  socket.write(request);
  const [chunk] = await once(socket, 'data').finally(() => socket.destroy());
  return chunk.toString('latin1');
}

describeWithArtemis('real Artemis', () => {
  const peer = shared(startArtemisPeer);

  async function inSession(broker, work, login) {
    const connection = await peer.connect(broker.uri, login);
    const result = await work(await connection.session('auto'));
    await connection.close();
    return result;
  }
  const send = (broker, queue, login) => inSession(broker, (session) => session.send(queue, 'kept'), login);
  const receive = (broker, queue, login) =>
    inSession(broker, async (session) => (await session.consumer(queue)).receive(30_000), login);

  it('speaks each protocol, checks logins and rights, and keeps a message over a restart', async () => {
    const ann = { username: 'ann', password: 'secret' };
    const rights = { 'shut.#': { consume: 'users' } };
    const broker = await owned(startArtemis({ users: [ann], rights, ssl: true }));
    const stomp = 'CONNECT\nlogin:ann\npasscode:secret\n\n\0';
    const tls = { host: '127.0.0.1', port: broker.sslPort, ca: testCertificates().ca.cert };
    expect(await reply(connectTls(tls), stomp)).toMatch(/^CONNECTED/);
    expect(await reply(connect(broker.port, '127.0.0.1'), 'AMQP\x03\x01\0\0')).toMatch(/^AMQP/);
    const classic = await owned(startJavaPeer());
    await (await (await classic.connect(broker.uri, ann)).session('auto')).send('orders', 'over OpenWire');

    await expect(send(broker, 'orders', { ...ann, password: 'wrong' })).rejects.toThrow(/SecurityException/);
    await expect(send(broker, 'shut.orders', ann)).rejects.toThrow(/permission/);
    await broker.restart();
    expect(await receive(broker, 'orders', ann)).toMatchObject({
      destination: 'queue://orders',
      body: { type: 'text', value: 'over OpenWire' },
    });
  });

  it("lets the peer on Artemis's own client use typed values, temporary queues and single acknowledgements", async () => {
    const broker = await owned(startArtemis({ persistent: false }));
    const connection = await peer.connect(broker.uri);
    const session = await connection.session('individual');
    const replyTo = await session.createTemporary('queue');
    const body = { type: 'map', value: { count: typed('short', 7) } };
    const properties = { price: typed('double', 1.5) };
    await session.send('orders', 'first');
    await session.send('orders', body, { replyTo, properties });
    const consumer = await session.consumer('orders');
    await consumer.receive();
    const second = await consumer.receive();
    expect(second).toMatchObject({ body, properties, replyTo: expect.stringMatching(/^temp-queue:/) });
    await session.acknowledge(second);
    await connection.abort();
    expect(await receive(broker, 'orders')).toMatchObject({ body: { value: 'first' } });
  });

  it('blocks the sender to a full address', async () => {
    const addressSettings = { 'small.#': { 'max-size-bytes': '10K', 'address-full-policy': 'BLOCK' } };
    const broker = await owned(startArtemis({ persistent: false, addressSettings }));
    const session = await (await peer.connect(`${broker.uri}?producerWindowSize=4096`)).session('auto');
    const sent = session.sendNumbered('small.orders', 50, { size: 1024 });
    await broker.waitForLog(/AMQ222183.*small\.orders/);
    expect(await inSession(broker, async (other) => (await other.consumer('small.orders')).drain(50))).toHaveLength(50);
    await sent;
  });

  it.each(['shared-store', 'replication'])('hands a message back and forth in a %s pair', async (policy) => {
    const pair = await owned(startArtemisPair(policy));
    const [first, second] = pair.brokers;
    const queue = uniqueName();
    await send(await pair.active(), queue);
    expect(await pair.failOver()).toBe(second);
    expect(await pair.failOver('stop')).toBe(first);
    expect(await receive(first, queue)).toMatchObject({ body: { value: 'kept' } });
  });

  it('moves a message to the broker of a cluster that has the consumer', async () => {
    const { brokers } = await owned(startArtemisCluster());
    await send(brokers[0], 'orders');
    expect(await receive(brokers[1], 'orders')).toMatchObject({ body: { value: 'kept' } });
  });
});
