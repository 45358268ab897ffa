import { expect, it } from 'vitest';
import * as z from 'zod/mini';
import { drain, expectErrors, open, openThroughProxy } from '../client/helpers.ts';
import { browse, eventually, failureOf, numbered, texts, uniqueName, until } from '../support/vitest.ts';
import { backlog, gate, QUICK, sorted, statusOf } from './helpers.ts';

const Order = z.object({ sku: z.number() });

/** What a handler can do, on any broker. `deadLetters` is the queue of its dead letters. */
export function apiCases(
  broker,
  {
    deadLetters = 'ActiveMQ.DLQ',
    keepsCause = true,
    keepsOrder = true,
    refusesOrphans = true,
    namesEachQueue = true,
  } = {},
) {
  /** Messages are marked with their queue's name, which any broker keeps on a dead letter. */
  async function fill(mq, bodies, queue = uniqueName()) {
    await mq.sendAll(queue, bodies, { type: queue });
    const dead = (read) =>
      browse(mq, deadLetters, (each) => each).then((all) => all.filter(({ type }) => type === queue).map(read));
    const causes = () => dead(({ properties }) => properties.dlqDeliveryFailureCause);
    return { queue, dead: () => dead((message) => message.text()), causes };
  }

  it.each(['auto', 'transacted'])('dead-letters a message at once, with ack: %s', async (ack) => {
    const mq = await open(broker);
    const [{ queue, dead, causes }, out, seen] = [await fill(mq, ['bad', 'good']), uniqueName(), []];
    const handle = async (message, tx) => {
      seen.push(message.text());
      await tx?.send(out, message.text());
      if (message.text() === 'bad') await message.deadLetter('no such customer');
    };
    await mq.consume(queue, handle, { ack });
    await eventually(() => mq.status.counters).toMatchObject({ deadLettered: 1, acknowledged: 1 });
    await eventually(dead).toEqual(['bad']);
    if (keepsCause) expect(await causes()).toEqual([expect.stringContaining('no such customer')]);
    expect([seen, await drain(mq, out)]).toEqual([['bad', 'good'], ack === 'auto' ? [] : ['good']]);
  });

  it.each(['auto', 'transacted'])('retries later while others go ahead, up to the limit, with ack: %s', async (ack) => {
    const mq = await open(broker);
    const [{ queue, dead }, seen] = [await fill(mq, ['a', 'b']), []];
    const handle = async (message) => {
      seen.push(`${message.text()}${message.deliveryCount}`);
      if (message.text() === 'a') await message.retry({ delay: message.deliveryCount === 1 ? 700 : 1 });
    };
    // With both prefetched, since Artemis puts a message that is due ahead of those that still wait.
    await mq.consume(queue, handle, { ack, prefetch: 2, redelivery: { maximumRedeliveries: 2 } });
    await eventually(dead).toEqual(['a']);
    expect(seen).toEqual(['a1', 'b1', 'a2', 'a3']);
    expect(mq.status.counters).toMatchObject({ retried: 2, sent: 2, failed: 0 });
  });

  it('keeps the count of a retry for the next process, even if it was not awaited, but not on another queue', async () => {
    const [first, second] = [await open(broker), await open(broker)];
    const [{ queue }, other] = [await fill(first, ['job']), uniqueName()];
    const consumer = await first.consume(queue, (message) => {
      void message.retry({ delay: 200 });
      void consumer.close();
    });
    await consumer.closed;
    await first.close();
    const again = await second.receive(queue);
    await second.send(other, again);
    await again.ack();
    const forwarded = await second.receive(other);
    expect([again.deliveryCount, forwarded.deliveryCount, await drain(second, queue)]).toEqual([2, 1, []]);
  });

  it.each(['Message', 'Response', 'MessageAck'])(
    'neither loses nor doubles a retry that is cut at its %s',
    async (kind) => {
      const { mq, proxy } = await openThroughProxy(broker);
      const [{ queue }, counts] = [await fill(mq, ['job']), []];
      let state = 'waiting';
      proxy.onFrame(({ decode }) => {
        const frame = decode();
        if (state === 'waiting' && frame.kind === 'Message' && !frame.transactionId) state = 'sent';
        if (state !== 'sent' || frame.kind !== kind) return undefined;
        state = 'cut';
        return 'cut';
      });
      const handle = (message) => (counts.push(message.text()) === 1 ? message.retry({ delay: 300 }) : undefined);
      const consumer = await mq.consume(queue, handle);
      await until(() => counts.length === 2);
      // Due after any second copy.
      await mq.send(queue, 'last', { delay: 600 });
      await until(() => counts.includes('last'));
      await consumer.close();
      expect([state, counts]).toEqual(['cut', ['job', 'job', 'last']]);
    },
  );

  it.each([
    ['a virtual topic', (name) => [`topic://VirtualTopic.${name}`, `Consumer.a.VirtualTopic.${name}`]],
    ['a wildcard', (name) => [`${name}.eu`, `${name}.*`]],
    ['a composite', (name) => [`${name}.eu`, `${name}.us,${name}.eu`]],
  ])('retries a message that it read through %s', async (kind, names) => {
    const mq = await open(broker);
    const [[to, from], seen] = [names(uniqueName()), []];
    await mq.consume(from, (message) => (seen.push(message) === 1 ? message.retry({ delay: 1 }) : undefined));
    await mq.send(to, 'job');
    await eventually(() => seen.map(({ deliveryCount }) => deliveryCount)).toEqual([1, 2]);
    // A copy that the broker has scheduled has a new id.
    expect(seen[0].id !== seen[1].id).toBe(namesEachQueue || kind === 'a composite');
  });

  it('retries a topic message for this subscriber alone', async () => {
    const mq = await open(broker);
    const [topic, seen] = [`topic://${uniqueName()}`, []];
    await mq.consume(topic, () => void seen.push('other'));
    await mq.consume(topic, (message) =>
      message.deliveryCount === 1 ? message.retry({ delay: 20 }) : void seen.push('retried'),
    );
    await mq.send(topic, 'news');
    await eventually(() => seen.toSorted()).toEqual(['other', 'retried']);
  });

  it.each(['auto', 'transacted'])('aborts and fails a handler at its timeout, with ack: %s', async (ack) => {
    const mq = await open(broker);
    const [{ queue, dead }, errors, signals] = [await fill(mq, ['hangs', 'fine']), expectErrors(mq), []];
    const handle = (message) => {
      signals.push(message.signal);
      return message.text() === 'hangs' ? new Promise(() => {}) : undefined;
    };
    await mq.consume(queue, handle, { ack, handlerTimeout: 30, redelivery: { ...QUICK, maximumRedeliveries: 1 } });
    await eventually(dead).toEqual(['hangs']);
    await eventually(() => signals.map(({ reason }) => reason?.code)).toEqual(['TIMEOUT', 'TIMEOUT', undefined]);
    expect([errors.length, mq.status.counters.handlerTimeouts]).toEqual([2, 2]);
  });

  it('shows a hung handler in the status, and aborts it when a close runs out of time', async () => {
    const mq = await open(broker);
    const [queue, signals] = [await backlog(mq, 1), []];
    const consumer = await mq.consume(queue, ({ signal }) => new Promise(() => signals.push(signal)));
    await until(() => statusOf(mq).oldestHandlerAge > 20);
    expect(statusOf(mq)).toMatchObject({ destination: `queue://${queue}`, state: 'active', running: 1, buffered: 0 });
    await consumer.close({ timeout: 1 });
    expect([signals[0].reason.code, mq.status.consumers]).toEqual(['CLOSED', []]);
  });

  it('starts no more than its rate limit in any period', async () => {
    const mq = await open(broker);
    const [queue, starts] = [await backlog(mq, 9), []];
    const before = performance.now();
    await mq.consume(queue, () => void starts.push(performance.now()), {
      rateLimit: { count: 3, per: 150 },
      concurrency: 9,
    });
    await until(() => starts.length === 9);
    expect(starts.filter((at, index) => at - before < 150 * Math.floor(index / 3))).toEqual([]);
  });

  it.each([
    [50, 400],
    [1, 20],
  ])(
    'with a circuit breaker and a concurrency of %i, dead-letters only the bad one of %i',
    async (concurrency, count) => {
      const { mq, cut } = await openThroughProxy(broker);
      const queue = uniqueName();
      const handled = [];
      let [isDown, probes] = [true, 0];
      expectErrors(mq);
      await mq.transaction((tx) => Promise.all(numbered(count).map((text) => tx.send(queue, text, { type: queue }))));
      const { dead } = await fill(mq, [], queue);
      const handle = async (message) => {
        if (statusOf(mq).state === 'circuit-open') probes++;
        await null;
        if (isDown || message.text() === '7') throw new Error('the database says no');
        handled.push(message.text());
      };
      await mq.consume(queue, handle, {
        concurrency,
        circuitBreaker: true,
        redelivery: { ...QUICK, maximumRedeliveries: 1 },
      });
      await until(() => probes >= 1);
      await cut();
      await until(() => probes >= 2);
      expect(mq.status.counters).toMatchObject({ deadLettered: 0, circuitOpened: 1 });
      isDown = false;
      await eventually(dead).toEqual(['7']);
      await eventually(() => sorted(handled)).toEqual(numbered(count).filter((text) => text !== '7'));
    },
  );

  it('probes with a held message when all the others wait for its group', async () => {
    const mq = await open(broker);
    const [queue, handled] = [uniqueName(), []];
    expectErrors(mq);
    for (const text of ['a1', 'b1', 'c1', 'a2']) await mq.send(queue, text, { groupId: text[0] });
    const handle = async (message) => {
      if (mq.status.counters.circuitOpened > 0) return void handled.push(message.text());
      await until(() => statusOf(mq).running + statusOf(mq).buffered === 4);
      throw new Error('the database says no');
    };
    const redelivery = { initialRedeliveryDelay: 600_000 };
    await mq.consume(queue, handle, { concurrency: 3, prefetch: 10, circuitBreaker: true, redelivery });
    await eventually(() => handled.toSorted()).toEqual(['a1', 'a2', 'b1', 'c1']);
  });

  it.each(['auto', 'transacted'])('opens its circuit for nack as for a throw, with ack: %s', async (ack) => {
    const mq = await open(broker);
    const queue = await backlog(mq, 5);
    const handle = (message) => (mq.status.counters.circuitOpened > 0 ? undefined : message.nack('the database'));
    const redelivery = { maximumRedeliveries: 1, initialRedeliveryDelay: 600_000 };
    await mq.consume(queue, handle, { ack, concurrency: 5, circuitBreaker: true, redelivery });
    await eventually(() => mq.status.counters).toMatchObject({ circuitOpened: 1, acknowledged: 5, deadLettered: 0 });
  });

  it('takes a nack for a failure though its handler outlasts the delay', async () => {
    const mq = await open(broker);
    const counters = () => mq.status.counters;
    const handle = async (message) => {
      if (counters().circuitOpened > 0) return;
      await message.nack('the database');
      // Timers of one length fire in order, so the message is due again by now.
      await new Promise((resolve) => setTimeout(resolve, 1));
    };
    const redelivery = { maximumRedeliveries: 1, initialRedeliveryDelay: 1, redeliveryDelay: 1 };
    await mq.consume(await backlog(mq, 5), handle, { circuitBreaker: true, redelivery });
    await until(() => counters().acknowledged + counters().deadLettered === 5);
    expect(counters()).toMatchObject({ circuitOpened: 1, deadLettered: 0 });
  });

  it('rolls a transacted handler back at nack, and uses up a try', async () => {
    const mq = await open(broker);
    const [{ queue, dead }, out, seen] = [await fill(mq, ['bad', 'good']), uniqueName(), []];
    const handle = async (message, tx) => {
      seen.push(message.text());
      await tx.send(out, message.text());
      if (message.text() === 'bad') await message.nack();
    };
    await mq.consume(queue, handle, { ack: 'transacted', redelivery: { ...QUICK, maximumRedeliveries: 1 } });
    await eventually(() => mq.status.counters).toMatchObject({ deadLettered: 1, acknowledged: 1 });
    await eventually(dead).toEqual(['bad']);
    expect([seen, await drain(mq, out)]).toEqual([['bad', 'bad', 'good'], ['good']]);
  });

  it('fills batches beyond a page of the broker, and delivers the rest after the wait', async () => {
    const mq = await open(broker);
    const [queue, batches] = [await backlog(mq, 2403), []];
    const full = await mq.consumeBatch(queue, (messages) => void batches.push(texts(messages)), {
      size: 1200,
      wait: 60_000,
    });
    await until(() => batches.length === 2);
    await full.close();
    await mq.consumeBatch(queue, (messages) => void batches.push(texts(messages)), { size: 1200, wait: 20 });
    await eventually(() => batches.flat()).toEqual(numbered(2403));
    expect(batches.slice(0, 2).map(({ length }) => length)).toEqual([1200, 1200]);
  });

  it('commits a batch with its sends, across a lost link, and dead-letters its bad message alone', async () => {
    const { mq, cut } = await openThroughProxy(broker);
    const [{ queue, dead }, out] = [await fill(mq, numbered(20)), uniqueName()];
    let calls = 0;
    expectErrors(mq);
    const handle = async (messages, tx) => {
      for (const message of messages) await tx.send(out, message.text());
      if (++calls === 1) await cut();
      if (texts(messages).includes('13')) throw new Error('bad row');
    };
    const redelivery = { ...QUICK, maximumRedeliveries: 1 };
    await mq.consumeBatch(queue, handle, { size: 10, wait: 50, ack: 'transacted', redelivery });
    await eventually(() => mq.status.counters).toMatchObject({ acknowledged: 19, deadLettered: 1 });
    await eventually(dead).toEqual(['13']);
    const results = await drain(mq, out);
    expect(keepsOrder ? results : sorted(results)).toEqual(numbered(20).filter((text) => text !== '13'));
  });

  it('holds both sides of a typed queue to its schema', async () => {
    const mq = await open(broker);
    const [{ queue, dead }, seen] = [await fill(mq, ['not json', '{"sku":"7"}']), []];
    const orders = mq.queue(queue, Order);
    expect(await failureOf(orders.send({ sku: '7' }))).toMatchObject({ code: 'INVALID_BODY', outcome: 'not-sent' });
    await orders.send({ sku: 7 });
    await orders.consume((order, message) => void seen.push([order, message.deliveryCount]));
    await eventually(() => seen).toEqual([[{ sku: 7 }, 1]]);
    await eventually(dead).toEqual(['not json', '{"sku":"7"}']);
  });

  it('leaves a wrong body out of a typed, transacted batch', async () => {
    const mq = await open(broker);
    const [{ queue, dead }, seen] = [await fill(mq, ['{"sku":1}', '{}', '{"sku":3}']), []];
    await mq.queue(queue, Order).consumeBatch((orders) => void seen.push(...orders), { size: 3, ack: 'transacted' });
    await eventually(dead).toEqual(['{}']);
    await eventually(() => seen).toEqual([{ sku: 1 }, { sku: 3 }]);
  });

  it('keeps the order of a typed topic whose schema is asynchronous', async () => {
    const mq = await open(broker);
    const [slow, seen] = [gate(), []];
    const validate = async (value) => {
      if (value === 'first') await slow.opened;
      return { value };
    };
    const words = mq.topic(uniqueName(), { '~standard': { version: 1, vendor: 'test', validate } });
    await words.consume((word) => void seen.push(word));
    const sends = [words.send('first'), words.send('second')];
    setImmediate(slow.open);
    await Promise.all(sends);
    await eventually(() => seen).toEqual(['first', 'second']);
  });

  it('lets a request expire with its timeout', async () => {
    const mq = await open(broker);
    const queue = uniqueName();
    await mq.consume(queue, (request) => request.reply(String(request.expiration - request.timestamp)));
    const ttl = Number((await mq.request(queue, 'x', { timeout: 50_000 })).text());
    expect(ttl).toBeGreaterThan(10_000);
    expect(ttl).toBeLessThanOrEqual(50_001);
  });

  it.each(['auto', 'transacted'])('does not retry a reply whose caller has gone, with ack: %s', async (ack) => {
    const [caller, service, queue, seen] = [await open(broker), await open(broker), uniqueName(), []];
    const { name, delete: remove } = await caller.createTemporary();
    await caller.send(queue, 'orphan', { replyTo: name });
    await remove();
    expectErrors(service);
    const answer = (request, tx) => {
      seen.push(request.text());
      return tx ? tx.reply(request, 'pong') : request.reply('pong');
    };
    await service.consume(queue, answer, { ack });
    await caller.request(queue, 'live');
    expect([seen, service.status.counters.repliesDropped]).toEqual([['orphan', 'live'], Number(refusesOrphans)]);
  });

  it.each(['consumer', 'client'])('closes the %s from inside a handler, and acknowledges its message', async (what) => {
    const [mq, other] = [await open(broker), await open(broker)];
    const queue = await backlog(other, 2);
    const consumer = await mq.consume(queue, async () => {
      await other.ready();
      await (what === 'client' ? mq : consumer).close({ timeout: 600_000 });
    });
    await consumer.closed;
    await mq.close();
    expect(await drain(other, queue)).toEqual(['2']);
  });
}
