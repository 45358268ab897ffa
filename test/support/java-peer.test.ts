import { randomBytes } from 'node:crypto';
import { expect, it } from 'vitest';
import {
  describeWithActiveMq,
  jmsPackage,
  owned,
  sharedActiveMq,
  sharedJavaPeer,
  typed,
  uniqueName,
} from './vitest.ts';

const SCALARS = {
  boolean: typed('boolean', true),
  byte: typed('byte', -128),
  short: typed('short', -32768),
  int: typed('int', 2 ** 31 - 1),
  long: typed('long', '9223372036854775807'),
  float: typed('float', Math.fround(0.1)),
  double: typed('double', -0),
  nan: typed('double', Number.NaN),
  string: typed('string', 'é'),
};
const VALUES = {
  ...SCALARS,
  char: typed('char', 'ß'),
  bytes: typed('bytes', Buffer.of(0, 255)),
  null: typed('null', null),
};

describeWithActiveMq('the Java peer', () => {
  const broker = sharedActiveMq({ persistent: false, ssl: { needClientAuth: true } });
  const peer = sharedJavaPeer({ tls: true });
  const open = async (mode, login, url = broker.uri) => (await owned(peer.connect(url, login))).session(mode);

  it.each([
    { type: 'none' },
    { type: 'text', value: 'a\0😀\u2028' },
    { type: 'text', value: '' },
    { type: 'text', value: null },
    { type: 'bytes', value: Buffer.of() },
    { type: 'map', value: { ...VALUES, list: typed('list', [SCALARS.string]), map: typed('map', SCALARS) } },
    { type: 'stream', value: Object.values(VALUES) },
    { type: 'object', value: SCALARS.long },
    { type: 'object', value: VALUES.null },
    { type: 'object', value: typed('list', [SCALARS.int]) },
  ])('carries a $type body (%#)', async (body) => {
    const session = await open();
    const queue = uniqueName();
    await session.send(queue, body);
    expect((await session.receive(queue)).body).toEqual(body);
  });

  it('carries 20 MB', async () => {
    const session = await open();
    const [queue, value] = [uniqueName(), randomBytes(20_000_000)];
    await session.send(queue, { type: 'bytes', value });
    expect(value.equals((await session.receive(queue)).body.value)).toBe(true);
  });

  it('carries every header, compressed and over TLS', async () => {
    const session = await open('auto', {}, `failover:(${broker.sslUri})?jms.useCompression=true`);
    const queue = `queue://${uniqueName()}`;
    const headers = {
      persistent: false,
      priority: 7,
      correlationId: 'c',
      replyTo: 'topic://r',
      type: 'bytes',
      groupId: 'g',
    };
    const id = await session.send(queue, 'x', { ...headers, groupSequence: 2, ttl: 600_000, properties: SCALARS });
    const message = await session.receive(queue);
    expect(message).toMatchObject({ ...headers, id, destination: queue, groupSequence: 2, compressed: true });
    expect(message.properties).toMatchObject(SCALARS);
    expect(message.expiration - message.timestamp).toBe(600_000);
  });

  it('commits, rolls back, browses and drains', async () => {
    const session = await open('transacted');
    const queue = uniqueName();
    await session.sendNumbered(queue, 2);
    await session.rollback();
    await session.sendNumbered(queue, 3, { first: 3, size: 10 });
    await session.commit();
    expect(await session.browse(queue)).toHaveLength(3);
    expect(await (await session.consumer(queue)).drain(3)).toEqual(['3', '4', '5']);
  });

  it('acknowledges singly and recovers the rest', async () => {
    const session = await open('individual');
    const queue = uniqueName();
    await session.sendNumbered(queue, 2);
    const consumer = await session.consumer(queue);
    await session.acknowledge(await consumer.receive());
    await consumer.receive();
    await session.recover();
    expect(await consumer.receive()).toMatchObject({ body: { value: '2' }, redelivered: true, deliveryCount: 2 });
    expect(await consumer.receive(0)).toBeUndefined();
  });

  it('keeps a durable subscription with a selector until it is unsubscribed', async () => {
    const session = await open('auto', { clientId: uniqueName() });
    const [topic, options] = [`topic://${uniqueName()}`, { durable: 'd', selector: "JMSType = 'b'" }];
    await (await session.consumer(topic, options)).close();
    for (const type of ['a', 'b']) await session.send(topic, type, { type });
    const consumer = await session.consumer(topic, options);
    expect(await consumer.drain(1)).toEqual(['b']);
    await consumer.close();
    await session.unsubscribe('d');
    await expect(session.unsubscribe('d')).rejects.toMatchObject({
      javaClass: `${jmsPackage()}.InvalidDestinationException`,
    });
  });

  it('requests and replies', async () => {
    const [asking, answering, queue] = [await open(), await open(), uniqueName()];
    const answer = asking.request(queue, 'ping', { correlationId: 'c' });
    await answering.reply(await answering.receive(queue), 'pong');
    expect(await answer).toMatchObject({ correlationId: 'c', body: { value: 'pong' } });
  });

  it('reports a refused connection by class and message', async () => {
    const login = { clientId: uniqueName() };
    await open('auto', login);
    await expect(open('auto', login)).rejects.toThrow(
      new RegExp(`^${jmsPackage()}.InvalidClientIDException: .*already connected`),
    );
  });
});
