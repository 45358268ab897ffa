import { isDeepStrictEqual } from 'node:util';
import { startFaultProxy } from '@steadywire/testing';
import { connect, java } from 'steadywire';
import { describe, expect, it } from 'vitest';
import { deadLetter, drain, open } from '../client/helpers.ts';
import { describeWithActiveMq, shared, sharedActiveMq, sharedJavaPeer, typed, uniqueName } from '../support/vitest.ts';
import { AWKWARD, BODIES, bodyOf, LARGE_BODIES, PROPERTIES } from './cases.ts';

const HEADERS = {
  persistent: false,
  priority: 9,
  correlationId: AWKWARD,
  replyTo: 'topic://replies',
  type: AWKWARD,
  groupId: 'group é',
  groupSequence: 3,
};
const DEFAULT_HEADERS = {
  persistent: true,
  priority: 4,
  expiration: 0,
  groupSequence: 0,
  redelivered: false,
  deliveryCount: 1,
};

describeWithActiveMq('messages between this client and the Java client', () => {
  const broker = sharedActiveMq({ persistent: false });
  const peer = sharedJavaPeer();
  const proxy = shared(async () => {
    const started = await startFaultProxy(broker.uri);
    started.split(97);
    return started;
  });

  describe.each([false, true])('with jms.useCompression=%s', (compressed) => {
    const query = `?jms.useCompression=${compressed}`;
    // Frames reach this one in odd pieces.
    const mq = shared(() => connect(proxy.uri + query));
    const direct = shared(() => connect(broker.uri + query));
    const session = shared(async () => (await peer.connect(broker.uri + query)).session());

    async function toJava(body, options, client = mq) {
      const queue = uniqueName();
      const { id } = await client.send(queue, body, options);
      const received = await session.receive(queue);
      expect(received).toMatchObject({ id, destination: `queue://${queue}` });
      return received;
    }

    async function fromJava(body, options, client = mq) {
      const queue = uniqueName();
      const id = await session.send(queue, body, options);
      const received = await client.receive(queue);
      await received.ack();
      expect([received.id, received.destination]).toEqual([id, `queue://${queue}`]);
      return received;
    }

    it.each(Object.keys(BODIES))('carry %s both ways', async (name) => {
      const { sent, read, theirs } = BODIES[name];
      expect((await toJava(sent)).body).toEqual(theirs);
      const received = await fromJava(theirs);
      expect([received.bodyType, bodyOf(received)]).toEqual([theirs.type, read]);
    });

    it.each(Object.keys(LARGE_BODIES))('carry 20 MB as %s both ways', async (name) => {
      const { sent, read, theirs } = LARGE_BODIES[name]();
      const arrived = await toJava(sent, {}, direct);
      // Not toEqual, which would take minutes over a buffer of this size.
      expect([isDeepStrictEqual(arrived.body, theirs), arrived.compressed]).toEqual([true, compressed]);
      expect(isDeepStrictEqual(bodyOf(await fromJava(theirs, {}, direct)), read)).toBe(true);
    });

    it('carry properties of every type both ways', async () => {
      expect((await toJava('', { properties: PROPERTIES.ours })).properties).toEqual(PROPERTIES.theirs);
      const received = await fromJava('', { properties: PROPERTIES.theirs });
      expect(received.typedProperties).toEqual(PROPERTIES.ours);
      expect(received.properties).toMatchObject({ smallLong: 7, pastSafe: 2n ** 53n + 1n, byte: -128 });
    });

    it('give a plain number the narrowest Java type that holds it', async () => {
      const { properties } = await toJava('', { properties: { a: 1, b: 2 ** 31, c: 0.5, d: 1n, e: null } });
      expect(
        Object.keys(properties)
          .sort()
          .map((name) => properties[name].type),
      ).toEqual(['int', 'long', 'double', 'long', 'null']);
    });

    it('keep emoji and NUL in properties and map values both ways', async () => {
      const theirs = { text: typed('string', AWKWARD) };
      const arrived = await toJava(new Map([['text', AWKWARD]]), { properties: { text: AWKWARD } });
      expect([arrived.properties, arrived.body.value]).toEqual([theirs, theirs]);
      const received = await fromJava({ type: 'map', value: theirs }, { properties: theirs });
      expect([received.properties.text, received.map().get('text')]).toEqual([AWKWARD, AWKWARD]);
    });

    // Java writes a key in modified UTF-8. ActiveMQ 5.17 can read no other, and 6.3 garbles emoji and NUL in it.
    it('write and read emoji and NUL in a map key as Java writes them', async () => {
      const theirs = { type: 'map', value: { [AWKWARD]: typed('boolean', true) } };
      const queue = uniqueName();
      await session.send(queue, theirs);
      expect((await toJava(new Map([[AWKWARD, true]]))).body).toEqual((await session.receive(queue)).body);
      expect([...(await fromJava(theirs)).map().keys()]).toEqual([AWKWARD]);
    });

    it.each([
      ['to Java', toJava],
      ['from Java', fromJava],
    ])('carry every header %s', async (_, carry) => {
      const start = Date.now();
      const message = await carry('', { ...HEADERS, ttl: 600_000 });
      for (const [name, value] of Object.entries(HEADERS)) expect(message[name], name).toBe(value);
      expect(message.timestamp).toBeGreaterThanOrEqual(start);
      expect(message.expiration - message.timestamp).toBe(600_000);

      const bare = await carry('');
      for (const [name, value] of Object.entries(DEFAULT_HEADERS)) expect(bare[name], name).toBe(value);
      for (const name of ['correlationId', 'replyTo', 'type', 'groupId']) expect(bare[name] ?? null, name).toBeNull();
    });

    it('hand any other object over as bytes, which Java can read again', async () => {
      const body = { type: 'object', value: typed('list', [typed('int', 1)]) };
      const received = await fromJava(body);
      expect(received.object().includes('java.util.ArrayList')).toBe(true);
      expect((await toJava(java.serialized(received.object()))).body).toEqual(body);
      expect((await toJava(received)).body).toEqual(body);
    });
  });

  it('keep a body that cannot be decoded from harming any other', async () => {
    const [mq, queue] = [await open(proxy), uniqueName()];
    const truncated = java.serialized(java.object('cut short').content.subarray(0, -2));
    await mq.send(queue, truncated);
    const { id } = await mq.send(queue, truncated);
    await mq.send(queue, 'sound');
    for await (const message of mq.messages(queue, { redelivery: { maximumRedeliveries: 0 } })) {
      expect(() => message.object()).toThrow(expect.objectContaining({ code: 'INVALID_BODY' }));
      await (message.id === id ? message.nack() : message.ack());
      if (message.id === id) break;
    }
    expect(await drain(mq, queue)).toEqual(['sound']);
    expect((await deadLetter(mq, id)).bytes()).toEqual(truncated.content);
  });
});
