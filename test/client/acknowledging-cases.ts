import { AckType } from '@steadywire/openwire';
import { describe, expect, it } from 'vitest';
import { collect, next, numbers, texts, uniqueName, until } from '../support/vitest.ts';
import { deadLetter, deadLettersOf, drain, expectErrors, open, openThroughProxy, record, take } from './helpers.ts';

/** A handler that always throws, and notes the time of each try. */
const failing = (times) => () => {
  times.push(performance.now());
  throw new Error('out of stock');
};

const gaps = (times) => times.slice(1).map((time, index) => time - times[index]);

export function acknowledgingCases(broker) {
  describe('acknowledgements', () => {
    it('cover runs of finished messages, and never an unfinished one', async () => {
      const { mq, proxy } = await openThroughProxy(broker);
      const [queue, acks] = [uniqueName(), record(proxy, 'MessageAck')];
      await mq.sendAll(queue, numbers(10));
      const stream = mq.messages(queue);
      for (const message of (await take(stream, 10)).reverse()) if (message.json() !== 4) void message.ack();
      await stream.return();
      expect(acks.map(({ messageCount }) => messageCount)).toEqual([4, 5]);
      expect(await drain(mq, queue)).toEqual(['4']);
    });

    it.each([
      [true, ['handled', 'new']],
      [false, ['handled', 'handled', 'new']],
    ])('that are lost with the link bring a repeat, as jms.checkForDuplicates=%s says', async (value, expected) => {
      const { mq, proxy, cut } = await openThroughProxy(broker, `jms.checkForDuplicates=${value}`);
      const [queue, other] = [uniqueName(), await open(broker)];
      const seen = await collect(mq, queue);
      proxy.onFrame(({ link, decode }) => (link.number === 1 && decode().kind === 'MessageAck' ? 'drop' : undefined));
      await other.send(queue, 'handled');
      await until(() => seen.length === 1);
      await cut();
      await other.send(queue, 'new');
      await until(() => seen.includes('new'));
      expect(mq.status.counters.suppressed).toBe(Number(value));
      await mq.close();
      expect([seen, await drain(other, queue), await deadLettersOf(other, queue)]).toEqual([expected, [], []]);
    });

    it('of a message from a lost link resolve false, and still count when it comes again', async () => {
      const { mq, block, unblock } = await openThroughProxy(broker);
      const queue = uniqueName();
      await mq.send(queue, 'slow');
      const message = await mq.receive(queue);
      await block();
      expect([message.stale, await message.ack()]).toEqual([true, false]);
      await unblock();
      await mq.send(queue, 'next');
      expect((await mq.receive(queue)).text()).toBe('next');
    });
  });

  describe('redelivery', () => {
    it('keeps its count and its growing delays over a lost link, and then dead-letters with the cause', async () => {
      const { mq, cut } = await openThroughProxy(broker);
      const [queue, errors, tries, times] = [uniqueName(), expectErrors(mq), [], []];
      await mq.send(queue, 'flaky');
      const { id } = await mq.send(queue, 'broken');
      await mq.send(queue, 'sound');
      let cutting = Promise.resolve();
      const handler = (message) => {
        const attempt = `${message.text()} ${message.deliveryCount}`;
        tries.push(attempt);
        if (attempt === 'broken 3') cutting = cut();
        if (message.text() === 'broken') failing(times)();
        if (message.text() === 'flaky' && message.deliveryCount < 3) throw new Error('not yet');
      };
      const redelivery = {
        maximumRedeliveries: 3,
        initialRedeliveryDelay: 50,
        useExponentialBackOff: true,
        backOffMultiplier: 3,
      };
      await mq.consume(queue, handler, { redelivery });
      await until(() => tries.includes('sound 1'));
      await cutting;

      expect(tries.join()).toBe('flaky 1,flaky 2,flaky 3,broken 1,broken 2,broken 3,broken 4,sound 1');
      for (const [index, gap] of gaps(times).entries()) expect(gap).toBeGreaterThan(50 * 3 ** index - 2);
      expect(errors.map(({ code }) => code)).toEqual(Array(6).fill('HANDLER_FAILED'));
      expect((await deadLetter(mq, id)).properties.dlqDeliveryFailureCause).toContain('out of stock');
      await mq.close();
      const other = await open(broker);
      expect([await drain(other, queue), await deadLettersOf(other, queue)]).toEqual([[], ['broken']]);
    });

    it.each([
      ['initialRedeliveryDelay=0&jms.redeliveryPolicy.redeliveryDelay=40', [0, 40, 40, 40, 40, 40]],
      [
        ['maximumRedeliveries=3', 'initialRedeliveryDelay=20', 'useExponentialBackOff=true', 'backOffMultiplier=10000']
          .concat('maximumRedeliveryDelay=60')
          .join('&jms.redeliveryPolicy.'),
        [20, 60, 60],
      ],
    ])('follows jms.redeliveryPolicy.%s', async (query, delays) => {
      const [mq, queue, times] = [await open(broker, `jms.redeliveryPolicy.${query}`), uniqueName(), []];
      expectErrors(mq);
      const { id } = await mq.send(queue, 'broken');
      await mq.consume(queue, failing(times));
      await deadLetter(mq, id);
      expect(times).toHaveLength(delays.length + 1);
      for (const [index, gap] of gaps(times).entries()) expect(gap).toBeGreaterThan(delays[index] - 2);
    });

    it.each([
      [false, 'first'],
      [true, 'second'],
    ])('after nack, with jms.nonBlockingRedelivery=%s, goes on with the %s', async (value, expected) => {
      const [mq, queue] = [await open(broker, `jms.nonBlockingRedelivery=${value}`), uniqueName()];
      await mq.sendAll(queue, ['first', 'second']);
      const stream = mq.messages(queue, { redelivery: { initialRedeliveryDelay: value ? 600_000 : 50 } });
      const [first] = await take(stream, 1);
      await first.nack();
      expect(await first.ack()).toBe(false);
      expect(texts(await take(stream, 1))).toEqual([expected]);
    });

    it('does not start again when the word to dead-letter is lost with the link', async () => {
      const { mq, proxy } = await openThroughProxy(broker);
      const [queue, times, resumed] = [uniqueName(), [], next(mq, 'resumed')];
      expectErrors(mq);
      const { id } = await mq.send(queue, 'broken');
      proxy.onFrame(({ link, decode }) =>
        link.number === 1 && decode().ackType === AckType.poison ? 'cut' : undefined,
      );
      await mq.consume(queue, failing(times), { redelivery: { maximumRedeliveries: 0 } });
      await resumed;
      await deadLetter(mq, id);
      expect(times).toHaveLength(1);
    });

    it('copes with a handler that throws what cannot be printed', async () => {
      const [mq, queue] = [await open(broker), uniqueName()];
      const errors = expectErrors(mq);
      const { id } = await mq.send(queue, 'odd');
      await mq.consume(queue, () => Promise.reject(Object.create(null)), { redelivery: { maximumRedeliveries: 0 } });
      await deadLetter(mq, id);
      expect(errors).toMatchObject([{ code: 'HANDLER_FAILED' }]);
    });
  });
}
