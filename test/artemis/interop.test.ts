import { once } from 'node:events';
import { connect as connectSocket } from 'node:net';
import rhea from 'rhea';
import { connect } from 'steadywire';
import { expect, it, onTestFinished } from 'vitest';
import { AWKWARD, BODIES, bodyOf, PROPERTIES } from '../interop/cases.ts';
import {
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
  const mq = shared(() => connect(broker.uri));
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
