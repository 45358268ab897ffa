import { setImmediate as turn } from 'node:timers/promises';
import { describe, expect, it } from 'vitest';
import * as z from 'zod';
import { collect, describeWithActiveMq, numbers, sharedActiveMq, texts, uniqueName, until } from '../support/vitest.ts';
import { drain, expectErrors, open, openThroughProxy, record, take } from './helpers.ts';

const xml = `<destinationPolicy><policyMap><policyEntries>
  <policyEntry topic="recalled.>">
    <subscriptionRecoveryPolicy><lastImageSubscriptionRecoveryPolicy/></subscriptionRecoveryPolicy>
  </policyEntry>
  <policyEntry topic="lossy.>">
    <pendingMessageLimitStrategy><constantPendingMessageLimitStrategy limit="1000"/></pendingMessageLimitStrategy>
  </policyEntry>
  <policyEntry queue="pulled.>" queuePrefetch="0"/>
</policyEntries></policyMap></destinationPolicy>`;

describeWithActiveMq('consuming', () => {
  const broker = sharedActiveMq({ persistent: false, xml });

  /** A client that has been sent all of these messages, and has handed over none. */
  async function prefetched(query, sends) {
    const { mq, proxy } = await openThroughProxy(broker, query);
    const [queue, dispatches] = [uniqueName(), record(proxy, 'MessageDispatch')];
    const stream = mq.messages(queue, { prefetch: 10 });
    for (const [body, options] of sends) await mq.send(queue, body, options);
    await until(() => dispatches.length === sends.length);
    await mq.send(uniqueName(), 'answered after the dispatches');
    return stream;
  }

  describe('handlers', () => {
    it.each([{}, { concurrency: 4 }, { concurrency: 4, prefetch: 0 }])('run so many at once: %o', async (options) => {
      const [mq, queue, limit] = [await open(broker), uniqueName(), options.concurrency ?? 1];
      await mq.sendAll(queue, numbers(20));
      const [started, running] = [[], new Set()];
      const handler = async (message) => {
        running.add(message);
        started.push([message.json(), running.size]);
        await until(() => started.length >= limit);
        running.delete(message);
      };
      await mq.consume(queue, handler, options);
      await until(() => mq.status.counters.acknowledged === 20);
      expect(started.map(([number]) => number)).toEqual(numbers(20));
      expect(Math.max(...started.map(([, atOnce]) => atOnce))).toBe(limit);
    });

    it('keep the order of a group, even over a redelivery, while other groups go on', async () => {
      const [mq, queue, done] = [await open(broker), uniqueName(), []];
      expectErrors(mq);
      for (const name of ['a1', 'a2', 'b1', 'a3', 'b2']) await mq.send(queue, name, { groupId: name[0] });
      const handler = async (message) => {
        if (message.text() === 'a1' && message.deliveryCount === 1) {
          await until(() => done.includes('b2'));
          throw new Error('once');
        }
        done.push(message.text());
      };
      await mq.consume(queue, handler, { concurrency: 5, redelivery: { initialRedeliveryDelay: 10 } });
      await until(() => done.length === 5);
      expect(done).toEqual(['b1', 'b2', 'a1', 'a2', 'a3']);
    });

    it('pause and resume', async () => {
      const [mq, queue, seen] = [await open(broker), uniqueName(), []];
      await mq.sendAll(queue, ['a', 'b']);
      const consumer = await mq.consume(queue, (message) => {
        seen.push(message.text());
        consumer.pause();
      });
      await until(() => consumer.paused);
      await mq.send(uniqueName(), 'a round trip');
      expect(seen).toEqual(['a']);
      consumer.resume();
      await until(() => seen.length === 2);
    });

    it('get typed JSON, and a bad body fails only its own message', async () => {
      const [mq, queue] = [await open(broker), uniqueName()];
      const errors = expectErrors(mq);
      await mq.sendAll(queue, ['{', { sku: 'seven' }, '\ufeff{"sku":7}']);
      const read = (message) => message.json(z.object({ sku: z.number() }));
      const seen = await collect(mq, queue, { redelivery: { maximumRedeliveries: 0 } }, read);
      await until(() => seen.length === 1);
      expect(seen).toEqual([{ sku: 7 }]);
      expect(errors.map(({ cause }) => cause.code)).toEqual(['INVALID_BODY', 'INVALID_BODY']);
      expect(errors[1].message).toMatch(/sku: /);
    });
  });

  describe('iteration and receive', () => {
    it('ends a loop when the timeout passes, and rejects when aborted', async () => {
      const [mq, queue] = [await open(broker), uniqueName()];
      expect(await mq.messages(queue, { timeout: 20 }).next()).toMatchObject({ done: true });
      expect(await mq.receive(queue, { timeout: 20 })).toBeUndefined();
      await expect(mq.receive(queue, { signal: AbortSignal.timeout(20) })).rejects.toMatchObject({ code: 'ABORTED' });
    });

    it('gives back what a loop did not reach, not marked as redelivered', async () => {
      const [mq, queue] = [await open(broker), uniqueName()];
      await mq.sendAll(queue, ['seen', 'unseen']);
      for await (const _ of mq.messages(queue)) break;
      expect(await drain(mq, queue, ({ redelivered }) => redelivered)).toEqual([true, false]);
    });

    it('hands over nothing while a stream is paused', async () => {
      const stream = await prefetched('', [['held']]);
      stream.pause();
      const waiting = stream.next();
      expect(await Promise.race([waiting, turn()])).toBeUndefined();
      stream.resume();
      expect((await waiting).value.text()).toBe('held');
    });

    it('takes one message with receive, and leaves the rest to others', async () => {
      const [mq, queue] = [await open(broker), uniqueName()];
      await mq.sendAll(queue, ['mine', 'yours']);
      await mq.receive(queue);
      expect(await drain(await open(broker), queue)).toEqual(['yours']);
    });

    it("pulls where the broker's policy sets the prefetch to zero", async () => {
      const [mq, queue] = [await open(broker), `pulled.${uniqueName()}`];
      await mq.sendAll(queue, ['a', 'b']);
      expect(await drain(mq, queue)).toEqual(['a', 'b']);
    });

    it('browses to a match that lies beyond a page of others', async () => {
      const [mq, queue, browsed] = [await open(broker), uniqueName(), []];
      await mq.sendAll(queue, numbers(1500));
      await mq.send(queue, 'last', { properties: { n: 7 } });
      for await (const message of mq.browse(queue, { selector: 'n = 7' })) browsed.push(message.text());
      expect(browsed).toEqual(['last']);
    });

    it('browses by a selector, and removes nothing', async () => {
      const [mq, queue, browsed] = [await open(broker), uniqueName(), []];
      for (const n of numbers(4)) await mq.send(queue, n, { properties: { n } });
      for await (const message of mq.browse(queue, { selector: 'n > 1' })) browsed.push(message.json());
      expect(browsed).toEqual([2, 3]);
      expect(await drain(mq, queue)).toHaveLength(4);
    });
  });

  describe('who gets a message', () => {
    it.each([
      ['exclusive', '', '', { exclusive: true }],
      ['consumer.exclusive', '', '?consumer.exclusive=true', {}],
      ['jms.exclusiveConsumer', 'jms.exclusiveConsumer=true', '', {}],
      ['priority', '', '', { priority: 9 }],
      ['consumer.priority', '', '?consumer.priority=9', {}],
    ])('one consumer gets all by %s', async (_, query, suffix, options) => {
      const [mq, rival, queue] = [await open(broker, query), await open(broker), uniqueName()];
      const [others, chosen] = [await collect(rival, queue), await collect(mq, queue + suffix, options)];
      await mq.sendAll(queue, numbers(10));
      await until(() => chosen.length + others.length === 10);
      expect(others).toEqual([]);
    });

    it('a group stays with one consumer', async () => {
      const [mq, queue, read] = [await open(broker), uniqueName(), ({ groupId }) => groupId];
      const seen = [await collect(mq, queue, {}, read), await collect(mq, queue, {}, read)];
      for (const groupId of 'abbaab') await mq.send(queue, '', { groupId });
      await until(() => seen.flat().length === 6);
      expect(seen.map((groups) => groups.join('')).sort()).toEqual(['aaa', 'bbb']);
    });

    it.each([
      ['', { noLocal: true }],
      ['?consumer.noLocal=true', {}],
      ["?consumer.selector=JMSType%3D'theirs'", {}],
    ])('a subscriber is spared some by %s %o', async (suffix, options) => {
      const [mq, other, topic] = [await open(broker), await open(broker), `topic://${uniqueName()}`];
      const stream = mq.messages(topic + suffix, options);
      await mq.send(topic, 'own');
      await other.send(topic, 'theirs', { type: 'theirs' });
      expect(texts(await take(stream, 1))).toEqual(['theirs']);
    });

    it.each([
      ['', { retroactive: true }],
      ['jms.useRetroactiveConsumer=true', {}],
    ])('a late subscriber gets the past by %s %o', async (query, options) => {
      const [mq, topic] = [await open(broker, query), `topic://recalled.${uniqueName()}`];
      await mq.send(topic, 'past');
      expect((await mq.receive(topic, options)).text()).toBe('past');
    });

    it('wildcards and composites gather several queues', async () => {
      const [mq, name] = [await open(broker), uniqueName()];
      const seen = [await collect(mq, `${name}.*.x`), await collect(mq, `${name}.a,${name}.b`)];
      seen.push(await collect(mq, `${name}.deep.er.>`));
      for (const end of ['one.x', 'one.y', 'a', 'b', 'deep.er.still']) await mq.send(`${name}.${end}`, end);
      await until(() => seen.flat().length === 4);
      expect(seen.map((each) => each.sort())).toEqual([['one.x'], ['a', 'b'], ['deep.er.still']]);
    });

    it('a virtual topic fills a queue for each service', async () => {
      const [mq, topic] = [await open(broker), `VirtualTopic.${uniqueName()}`];
      const seen = [await collect(mq, `Consumer.A.${topic}`), await collect(mq, `Consumer.B.${topic}`)];
      await mq.send(`topic://${topic}`, 'event');
      await until(() => seen.flat().length === 2);
      expect(seen).toEqual([['event'], ['event']]);
    });

    it('a bad selector or a durable without a client id is refused', async () => {
      const mq = await open(broker);
      await expect(collect(mq, uniqueName(), { selector: 'a = = 1' })).rejects.toMatchObject({
        code: 'INVALID_SELECTOR',
      });
      await expect(collect(mq, 'topic://t', { durable: 'd' })).rejects.toThrow(/clientId/);
    });
  });

  describe('options of the connection string', () => {
    it.each([
      ['jms.prefetchPolicy.all=3', 'queue', {}, ''],
      ['jms.prefetchPolicy.queuePrefetch=3', 'queue', {}, ''],
      ['jms.prefetchPolicy.topicPrefetch=3', 'topic', {}, ''],
      ['jms.prefetchPolicy.durableTopicPrefetch=3', 'topic', { durable: 'd' }, ''],
      ['jms.prefetchPolicy.all=9', 'queue', {}, '?consumer.prefetchSize=3'],
      ['jms.prefetchPolicy.all=9', 'queue', { prefetch: 3 }, '?consumer.prefetchSize=8'],
    ])('%s, on a %s with %o %s, has three sent ahead', async (query, kind, options, suffix) => {
      const mq = await open(broker, `${query}&jms.dispatchAsync=false`, { clientId: uniqueName() });
      const [destination, held] = [`${kind}://${uniqueName()}`, []];
      await mq.consume(destination + suffix, (message) => held.push(message), { ...options, ack: 'manual' });
      for (const number of numbers(6)) await mq.send(destination, number);
      await until(() => held.length >= 3);
      await mq.send(uniqueName(), 'a round trip');
      expect(held).toHaveLength(3);
      await held[1].ack();
      await until(() => held.length === 4);
    });

    it('asks the broker for jms.dispatchAsync and the prefetch of a browser', async () => {
      const query = 'jms.dispatchAsync=false&jms.prefetchPolicy.queueBrowserPrefetch=2';
      const { mq, proxy } = await openThroughProxy(broker, query);
      const consumers = record(proxy, 'ConsumerInfo');
      await mq.browse(uniqueName()).next();
      expect(consumers.filter(({ browser }) => browser)).toMatchObject([{ dispatchAsync: false, prefetchSize: 2 }]);
    });

    it('has the broker keep no more than maximumPendingMessageLimit for a slow subscriber', async () => {
      const mq = await open(broker, 'jms.prefetchPolicy.maximumPendingMessageLimit=2&jms.groupCommit=false');
      const [topic, seen] = [`topic://lossy.${uniqueName()}`, []];
      const stream = mq.messages(topic, { prefetch: 1 });
      await mq.sendAll(topic, numbers(20));
      for await (const message of stream) {
        await message.ack();
        if (seen.push(message.json()) && seen.at(-1) === 19) break;
      }
      expect(seen).toEqual([0, 18, 19]);
    });

    it.each([
      [true, ['high', 'low']],
      [false, ['low', 'high']],
    ])('orders what is prefetched by jms.messagePrioritySupported=%s', async (value, order) => {
      const sends = [
        ['low', { priority: 1 }],
        ['high', { priority: 9 }],
      ];
      expect(texts(await take(await prefetched(`jms.messagePrioritySupported=${value}`, sends), 2))).toEqual(order);
    });

    it('skips what expires in the client, unless jms.consumerExpiryCheckEnabled=false', async () => {
      const sends = [['brief', { ttl: 2000 }], ['lasting']];
      const queries = ['', 'jms.consumerExpiryCheckEnabled=false'];
      const streams = await Promise.all(queries.map((query) => prefetched(query, sends)));
      const sentBy = Date.now();
      await until(() => Date.now() > sentBy + 2000);
      expect(texts([...(await take(streams[0], 1)), ...(await take(streams[1], 1))])).toEqual(['lasting', 'brief']);
    });
  });

  describe('closing', () => {
    it('waits for a running handler and its send, and acknowledges its message', async () => {
      const [mq, queue, results] = [await open(broker), uniqueName(), uniqueName()];
      await mq.sendAll(queue, ['running', 'waiting']);
      await mq.consume(queue, async (message) => {
        await until(() => mq.status.state === 'closing');
        await mq.send(results, message);
      });
      await until(() => mq.status.counters.received === 1);
      await mq.close();
      const other = await open(broker);
      expect([await drain(other, results), await drain(other, queue)]).toEqual([['running'], ['waiting']]);
    });

    it('waits no longer than jms.closeTimeout, and the message stays on the broker', async () => {
      const [mq, queue] = [await open(broker, 'jms.closeTimeout=50'), uniqueName()];
      await mq.send(queue, 'stuck');
      await mq.consume(queue, () => new Promise(() => {}));
      await until(() => mq.status.counters.received === 1);
      const start = Date.now();
      await mq.close();
      expect(Date.now() - start).toBeLessThan(10_000);
      expect(await drain(await open(broker), queue)).toEqual(['stuck']);
    });

    it('leaves no send of a busy producer in doubt', async () => {
      const [mq, queue] = [await open(broker), uniqueName()];
      const producing = (async () => {
        for (;;) await mq.send(queue, 'more');
      })().catch((error) => error);
      await mq.close();
      expect(await producing).toMatchObject({ code: 'CLOSED', outcome: 'not-sent' });
    });

    it('is no error during an outage', async () => {
      const { mq, block } = await openThroughProxy(broker);
      const causes = [];
      await block();
      await mq.on('closed', (cause) => causes.push(cause)).close();
      expect(causes).toEqual([undefined]);
    });
  });

  describe('temporary destinations', () => {
    it.each(['queue', 'topic'])('a %s can be deleted after receive, but not under a consumer', async (kind) => {
      const mq = await open(broker);
      const temporary = await mq.createTemporary(kind);
      const consumer = await mq.consume(temporary.name, () => {});
      await expect(temporary.delete()).rejects.toThrow(/still has a consumer/);
      await consumer.close();
      const receiving = mq.receive(temporary.name);
      await mq.send(temporary.name, 'here');
      expect((await receiving).text()).toBe('here');
      await Promise.all([temporary.delete(), temporary.delete()]);
      await expect(mq.send(temporary.name, 'gone')).rejects.toMatchObject({ outcome: 'refused' });
    });
  });
});
