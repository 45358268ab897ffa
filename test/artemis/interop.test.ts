import { once } from 'node:events';
import { connect as connectSocket } from 'node:net';
import rhea from 'rhea';
import { connect, java } from 'steadywire';
import { startFaultProxy } from 'steadywire/testing';
import { expect, it, onTestFinished } from 'vitest';
import { AWKWARD, BODIES, bodyOf, PROPERTIES } from '../interop/cases.ts';
import {
  browse,
  describeWithArtemis,
  failureOf,
  shared,
  sharedArtemis,
  startArtemisPeer,
  uniqueName,
} from '../support/vitest.ts';

const NESTED = 'a nested map and list';
const FOREIGN_BODIES = [
  ['text', 'é €'],
  ['bytes', Buffer.of(0, 1, 255)],
];

describeWithArtemis("messages between this client and Artemis's other clients", () => {
  const broker = sharedArtemis({ persistent: false });
  const peer = shared(startArtemisPeer);
  const proxy = shared(() => startFaultProxy(broker.uri));
  const mq = shared(() => {
    // Frames reach the client in odd pieces.
    proxy.split(97);
    return connect(proxy.uri);
  });
  const session = shared(async () => (await peer.connect(broker.uri)).session());

  async function take(queue) {
    const message = await mq.receive(queue);
    await message.ack();
    return message;
  }

  async function toJava(body, options) {
    const queue = uniqueName();
    await mq.send(queue, body, options);
    return session.receive(queue);
  }

  async function fromJava(body, options) {
    const queue = uniqueName();
    await session.send(queue, body, options);
    return take(queue);
  }

  it.each(Object.keys(BODIES).filter((name) => name !== NESTED))('carry %s to and from JMS', async (name) => {
    const { sent, read, theirs } = BODIES[name];
    expect((await toJava(sent)).body).toEqual(theirs);
    const received = await fromJava(theirs);
    expect([received.bodyType, bodyOf(received)]).toEqual([theirs.type, read]);
  });

  it.each(Object.keys(BODIES).filter((name) => name !== NESTED))('carry %s to JMS after compression', async (name) => {
    await using compressing = await connect(`${proxy.uri}?jms.useCompression=true`);
    const [{ sent, read, theirs }, queue] = [BODIES[name], uniqueName()];
    await compressing.sendAll(queue, [sent, sent]);
    expect([(await session.receive(queue)).body, bodyOf(await take(queue))]).toEqual([theirs, read]);
  });

  it('keep a body that cannot be decoded from harming any other', async () => {
    const [queue, truncated] = [uniqueName(), java.serialized(java.object('cut short').content.subarray(0, -2))];
    await mq.sendAll(queue, [truncated, 'sound']);
    const [broken, sound] = [await take(queue), await take(queue)];
    expect(() => broken.object()).toThrow(expect.objectContaining({ code: 'INVALID_BODY' }));
    expect([sound.text(), await browse(mq, queue)]).toEqual(['sound', []]);
  });

  it('cannot hold a nested map, which Artemis refuses', async () => {
    expect(await failureOf(toJava(BODIES[NESTED].sent))).toMatchObject({ outcome: 'refused' });
  });

  it('carry properties of every type, and headers, to and from JMS', async () => {
    const headers = { priority: 9, correlationId: AWKWARD, type: 'order', groupId: 'group é' };
    expect(await toJava('', { ...headers, properties: PROPERTIES.ours })).toMatchObject({
      ...headers,
      properties: PROPERTIES.theirs,
    });
    const received = await fromJava('', { ...headers, properties: PROPERTIES.theirs });
    expect(received.typedProperties).toMatchObject(PROPERTIES.ours);
    for (const [name, value] of Object.entries(headers)) expect(received[name], name).toBe(value);
  });

  it.each(FOREIGN_BODIES)('carry %s from STOMP', async (type, body) => {
    const [socket, queue] = [connectSocket(broker.port, '127.0.0.1'), uniqueName()];
    onTestFinished(() => void socket.destroy());
    socket.write('CONNECT\naccept-version:1.2\nhost:broker\n\n\0');
    await once(socket, 'data');
    const length = type === 'bytes' ? `content-length:${body.length}\n` : '';
    const head = `SEND\ndestination:${queue}\ndestination-type:ANYCAST\nreceipt:1\n${length}\n`;
    socket.write(Buffer.concat([head, body, '\0'].map((part) => Buffer.from(part))));
    await once(socket, 'data');
    const received = await take(queue);
    expect([received.bodyType, bodyOf(received)]).toEqual([type, body]);
  });

  it.each(FOREIGN_BODIES)('carry %s from AMQP', async (type, body) => {
    const queue = uniqueName();
    const connection = rhea.create_container().connect({ host: '127.0.0.1', port: broker.port, reconnect: false });
    const sender = connection.open_sender({ target: { address: queue, capabilities: ['queue'] } });
    await once(sender, 'sendable');
    sender.send({ body: type === 'bytes' ? rhea.message.data_section(body) : body });
    await once(sender, 'accepted');
    connection.close();
    await once(connection, 'connection_close');
    const received = await take(queue);
    expect([received.bodyType, bodyOf(received)]).toEqual([type, body]);
  });
});
