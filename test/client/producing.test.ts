import { Readable } from 'node:stream';
import { envelope, java, SendAllError } from 'steadywire';
import { describe, expect, it } from 'vitest';
import {
  collect,
  describeWithActiveMq,
  failureOf,
  numbers,
  sharedActiveMq,
  uniqueName,
  until,
} from '../support/vitest.ts';
import { deadLetter, drain, open, openThroughProxy, record } from './helpers.ts';

const xml = `<destinationPolicy><policyMap><policyEntries>
  <policyEntry queue="small.>" memoryLimit="64kb" producerFlowControl="true">
    <pendingQueuePolicy><vmQueueCursor/></pendingQueuePolicy>
  </policyEntry>
  <policyEntry queue="ranked.>" prioritizedMessages="true"/>
</policyEntries></policyMap></destinationPolicy>`;
const KILOBYTES = 'x'.repeat(8192);

describeWithActiveMq('producing', () => {
  const broker = sharedActiveMq({ scheduler: true, xml });
  const strictBroker = sharedActiveMq({
    persistent: false,
    xml: `${xml}<systemUsage><systemUsage sendFailIfNoSpace="true"/></systemUsage>`,
  });

  describe('headers', () => {
    it('keeps persistent messages over a restart, and no others', async () => {
      const [mq, queue] = [await open(broker), uniqueName()];
      await mq.send(queue, 'fleeting', { persistent: false });
      await mq.send(queue, 'stored');
      await broker.restart();
      expect(await drain(mq, queue)).toEqual(['stored']);
    });

    it('lets a message of higher priority go first', async () => {
      const [mq, queue] = [await open(broker), `ranked.${uniqueName()}`];
      for (const priority of [5, 9, 7]) await mq.send(queue, priority, { priority });
      expect(await drain(mq, queue)).toEqual(['9', '7', '5']);
    });

    it('dead-letters a message that outlives its ttl', async () => {
      const [mq, queue] = [await open(broker), uniqueName()];
      const { id } = await mq.send(queue, 'brief', { ttl: 1000 });
      const sentBy = Date.now();
      await until(() => Date.now() > sentBy + 1000);
      expect(await drain(mq, queue)).toEqual([]);
      expect((await deadLetter(mq, id)).text()).toBe('brief');
    });

    it('delays a message, and repeats a scheduled one', async () => {
      const [mq, queue] = [await open(broker), uniqueName()];
      const arrivals = await collect(mq, queue, {}, () => Date.now());
      const start = Date.now();
      await mq.send(queue, 'tick', { delay: 1000, schedule: { period: 100, repeat: 2 } });
      await until(() => arrivals.length === 3);
      expect(arrivals[0] - start).toBeGreaterThanOrEqual(1000);

      await mq.send(queue, 'next hour', { delay: 3_600_000 });
      await mq.send(queue, 'next leap day', { schedule: { cron: '0 0 29 2 *' } });
      await mq.send(queue, 'now');
      await until(() => arrivals.length >= 4);
      expect(mq.status.counters.received).toBe(4);
    });

    it('sends a received message on with its headers and its types', async () => {
      const [mq, from, to] = [await open(broker), uniqueName(), uniqueName()];
      await mq.send(from, java.object(java.short(3)), { type: 't', priority: 8, properties: { a: java.byte(1) } });
      await mq.send(to, await mq.receive(from), { properties: { b: 'added' } });
      const copy = await mq.receive(to);
      expect([copy.object({ typed: true }), copy.type, copy.priority]).toEqual([java.short(3), 't', 8]);
      expect(copy.typedProperties).toEqual({ a: java.byte(1), b: 'added' });
    });

    it('takes a group from properties, as Java does, and refuses any other header there', async () => {
      const [mq, queue] = [await open(broker), uniqueName()];
      await expect(mq.send(queue, '', { properties: { JMSType: 't' } })).rejects.toThrow(/use the option type/);
      await mq.send(queue, '', { properties: { JMSXGroupID: 'g', JMSXGroupSeq: 2 } });
      expect(await drain(mq, queue, ({ groupId, groupSequence }) => [groupId, groupSequence])).toEqual([['g', 2]]);
    });

    it('sends to every member of a composite', async () => {
      const [mq, a, b, topic] = [await open(broker), uniqueName(), uniqueName(), `topic://${uniqueName()}`];
      const heard = await collect(mq, topic);
      await mq.send(`${a}, ${b}, ${topic}`, 'all');
      expect([await drain(mq, a), await drain(mq, b)]).toEqual([['all'], ['all']]);
      await until(() => heard.length === 1);
    });
  });

  describe('options of the connection string', () => {
    it('leaves out the timestamp with jms.disableTimeStampsByDefault', async () => {
      const [mq, queue] = [await open(broker, 'jms.disableTimeStampsByDefault=true'), uniqueName()];
      await mq.send(queue, 'timeless');
      expect(await drain(mq, queue, ({ timestamp }) => timestamp)).toEqual([0]);
    });

    it('compresses with jms.useCompression, and inflates no further than jms.maxInflatedSize', async () => {
      const { mq, proxy } = await openThroughProxy(broker, 'jms.useCompression=true&jms.maxInflatedSize=10000');
      const [queue, sent] = [uniqueName(), record(proxy, 'Message')];
      await mq.send(queue, KILOBYTES.repeat(2));
      await mq.send(queue, KILOBYTES);
      expect(sent[0].content.length).toBeLessThan(100);
      const [tooLarge, fitting] = [await mq.receive(queue), await mq.receive(queue)];
      expect(() => tooLarge.text()).toThrow(/jms.maxInflatedSize/);
      expect(fitting.text()).toBe(KILOBYTES);
    });

    it('gives up after jms.sendTimeout, and says what is known', async () => {
      const { mq, proxy, block, unblock } = await openThroughProxy(broker, 'jms.sendTimeout=300');
      const queue = uniqueName();
      proxy.drop('toBroker');
      await expect(mq.send(queue, 'written')).rejects.toMatchObject({ code: 'TIMEOUT', outcome: 'unknown' });
      await block();
      await expect(mq.send(queue, 'held')).rejects.toMatchObject({ code: 'TIMEOUT', outcome: 'not-sent' });
      await unblock();
      expect(await drain(await open(broker), queue)).toEqual([]);
    });

    it.each([
      ['jms.groupCommit=true', true],
      ['jms.groupCommit=false', false],
      ['', false],
    ])('follows %s', async (query, isBatched) => {
      const { mq, proxy } = await openThroughProxy(strictBroker, query);
      const transactions = record(proxy, 'TransactionInfo');
      await mq.sendAll(uniqueName(), numbers(3000));
      expect(transactions.length > 0).toBe(isBatched);
    });

    it.each([
      ['jms.userName=ann&jms.password=s3cret', { userName: 'ann', password: 's3cret' }],
      ['jms.clientID=till-7', { clientId: 'till-7' }],
      ['jms.clientIDPrefix=till', { clientId: expect.stringMatching(/^till.+/) }],
    ])('logs in by %s', async (query, login) => {
      const { proxy, cut } = await openThroughProxy(broker, query);
      const logins = record(proxy, 'ConnectionInfo');
      await cut();
      expect(logins[0]).toMatchObject(login);
    });
  });

  describe('flow control', () => {
    it('holds a producer back at a full queue, and lets its other sends and its consumer go on', async () => {
      const [mq, queue] = [await open(broker, 'jms.groupCommit=false&maxCacheSize=32768'), `small.${uniqueName()}`];
      const sending = mq.sendAll(queue, Array(40).fill(KILOBYTES));
      await broker.waitForLog(new RegExp(`Memory Limit.*${queue}`));
      await mq.send(uniqueName(), 'elsewhere');
      expect(mq.status.unconfirmed).toBeGreaterThan(20);
      const seen = await collect(mq, queue);
      expect(await sending).toEqual({ count: 40 });
      await until(() => seen.length === 40);
    });

    it('refuses a send beyond maxPendingMessages, or one that must not wait', async () => {
      const { mq, block, unblock } = await openThroughProxy(broker, '', { maxPendingMessages: 1 });
      const queue = uniqueName();
      await block();
      await expect(mq.send(queue, 'a', { wait: false })).rejects.toMatchObject({ outcome: 'not-sent' });
      const waiting = mq.send(queue, 'b');
      await expect(mq.send(queue, 'c')).rejects.toMatchObject({ code: 'BACKLOG_FULL', outcome: 'not-sent' });
      await Promise.all([unblock(), waiting]);
      expect(await drain(mq, queue)).toEqual(['b']);
    });
  });

  it('correlates a reply whose correlationId option is undefined', async () => {
    const [mq, queue] = [await open(broker), uniqueName()];
    await mq.consume(queue, (request) => request.reply('pong', { correlationId: undefined, persistent: undefined }));
    const reply = await mq.request(queue, 'ping', { correlationId: 'order-7', timeout: 10_000 });
    expect([reply.correlationId, reply.text()]).toEqual(['order-7', 'pong']);
  });

  describe('sendAll', () => {
    it('takes a stream, and gives envelopes headers of their own', async () => {
      const [mq, queue] = [await open(broker), uniqueName()];
      await mq.sendAll(queue, Readable.from(['a', envelope('b', { type: 'own' })]), { type: 'usual' });
      expect(await drain(mq, queue, ({ type }) => type)).toEqual(['usual', 'own']);
    });

    it("keeps its own option where an envelope's is undefined", async () => {
      const [mq, queue] = [await open(broker), uniqueName()];
      await mq.sendAll(queue, [envelope('a', { type: undefined })], { type: 'usual' });
      expect(await drain(mq, queue, ({ type }) => type)).toEqual(['usual']);
    });

    it('counts what a broker took and what it refused for want of room', async () => {
      const [mq, queue] = [await open(strictBroker, 'jms.groupCommit=false'), `small.${uniqueName()}`];
      const { code, counts } = await failureOf(mq.sendAll(queue, Array(40).fill(KILOBYTES)));
      expect(code).toBe('BROKER_FULL');
      expect(counts).toMatchObject({ refused: 40 - counts.confirmed, 'not-sent': 0, unknown: 0 });
      const stored = [];
      for await (const message of mq.browse(queue)) stored.push(message);
      expect(stored).toHaveLength(counts.confirmed);
    });

    it('stops at an item that cannot be sent', async () => {
      const [mq, queue] = [await open(broker), uniqueName()];
      const error = await failureOf(mq.sendAll(queue, ['a', 'b', undefined, 'never']));
      expect(error).toBeInstanceOf(SendAllError);
      expect(error).toMatchObject({ code: 'INVALID_ARGUMENT', counts: { confirmed: 2, 'not-sent': 1 } });
      expect(await drain(mq, queue)).toEqual(['a', 'b']);
    });

    it('passes on what its source throws', async () => {
      const cause = new Error('disk');
      async function* source() {
        yield 'a';
        throw cause;
      }
      const sending = (await open(broker)).sendAll(uniqueName(), source());
      await expect(sending).rejects.toMatchObject({ cause, counts: { confirmed: 1 } });
    });

    it.each(['ABORTED', 'CLOSED'])('sends what a stalled source gave, and ends when %s', async (code) => {
      const [mq, controller] = [await open(broker), new AbortController()];
      async function* source() {
        yield* ['a', 'b'];
        await new Promise(() => {});
      }
      const failure = failureOf(mq.sendAll(uniqueName(), source(), { signal: controller.signal }));
      await until(() => mq.status.counters.sent === 2);
      if (code === 'ABORTED') controller.abort();
      else await mq.close();
      expect(await failure).toMatchObject({ code, counts: { confirmed: 2, unknown: 0 } });
    });

    it('reads an endless source only so far ahead, and accounts for each item when aborted', async () => {
      const { mq, proxy } = await openThroughProxy(broker, 'jms.groupCommit=false');
      const controller = new AbortController();
      let [read, isClosed] = [0, false];
      function* source() {
        try {
          for (;;) yield read++;
        } finally {
          isClosed = true;
        }
      }
      proxy.drop('toBroker');
      const failure = failureOf(mq.sendAll(uniqueName(), source(), { signal: controller.signal }));
      await expect(mq.send(uniqueName(), 'probe', { timeout: 50 })).rejects.toThrow();
      controller.abort();
      const { counts } = await failure;
      expect(read).toBeLessThan(5000);
      expect([counts.confirmed, counts.unknown + counts['not-sent'], isClosed]).toEqual([0, read, true]);
      expect(mq.status.unconfirmed).toBe(0);
    });
  });
});
