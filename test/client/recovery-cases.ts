import { expect, it } from 'vitest';
import { collect, failureOf, next, numbers, texts, uniqueName, until } from '../support/vitest.ts';
import { drain, open, openThroughProxy, record, take } from './helpers.ts';

export function recoveryCases(broker) {
  it('renew a waiting receive on the new link', async () => {
    const { mq, proxy, cut } = await openThroughProxy(broker);
    const [queue, pulls] = [uniqueName(), record(proxy, 'MessagePull')];
    const receiving = mq.receive(queue, { prefetch: 0 });
    await until(() => pulls.length > 0);
    await cut();
    await (await open(broker)).send(queue, 'after');
    expect((await receiving).text()).toBe('after');
  });

  it('keep the deadline of a waiting receive, however often the link is cut', async () => {
    const { mq, proxy } = await openThroughProxy(broker);
    proxy.onFrame(({ decode }) => (decode().kind === 'MessagePull' ? 'forward-then-cut' : undefined));
    const start = performance.now();
    expect(await mq.receive(uniqueName(), { prefetch: 0, timeout: 500 })).toBeUndefined();
    expect(performance.now() - start).toBeGreaterThan(495);
  });

  it('do not hand over again what a handler is still working on', async () => {
    const { mq, cut } = await openThroughProxy(broker);
    const [queue, seen] = [uniqueName(), []];
    await mq.send(queue, 'slow');
    const handler = async (message) => {
      if (seen.push(message.text()) > 1) return;
      await cut();
      await mq.send(queue, 'next');
      await until(() => seen.length > 1);
    };
    await mq.consume(queue, handler, { concurrency: 2 });
    await until(() => mq.status.counters.acknowledged === 2);
    await mq.close();
    expect([seen, await drain(await open(broker), queue)]).toEqual([['slow', 'next'], []]);
  });

  it('show each message of a browse once, the prefetched ones included', async () => {
    const { mq, proxy, cut } = await openThroughProxy(broker);
    const [queue, dispatches, seen] = [uniqueName(), record(proxy, 'MessageDispatch'), []];
    await mq.sendAll(queue, numbers(10));
    for await (const message of mq.browse(queue)) {
      if (seen.push(message.json()) !== 3) continue;
      await until(() => dispatches.some(({ message }) => !message));
      await mq.send(uniqueName(), 'answered after the dispatches');
      await cut();
    }
    expect(seen).toEqual(numbers(10));
  });

  it('give a durable subscriber everything, and let a plain one see the gap', async () => {
    const [clientId, topic, publisher] = [uniqueName(), `topic://${uniqueName()}`, await open(broker)];
    const { mq, block, unblock } = await openThroughProxy(broker, '', { clientId });
    const [durable, plain] = [await collect(mq, topic, { durable: 'news' }), await collect(mq, topic)];
    mq.on('interrupted', () => plain.push('gap begins')).on('resumed', () => plain.push('gap ends'));
    await publisher.send(topic, 'before');
    await until(() => durable.length + plain.length === 2);
    await block();
    await publisher.sendAll(topic, ['cut off 1', 'cut off 2']);
    await unblock();
    await publisher.send(topic, 'after');
    await until(() => durable.includes('after') && plain.includes('after'));
    expect(durable).toEqual(['before', 'cut off 1', 'cut off 2', 'after']);
    expect(plain).toEqual(['before', 'gap begins', 'gap ends', 'after']);

    await mq.close();
    await publisher.sendAll(topic, ['stopped 1', 'stopped 2']);
    const again = await open(broker, `jms.clientID=${clientId}`);
    const stream = again.messages(topic, { durable: 'news' });
    expect(texts(await take(stream, 2))).toEqual(['stopped 1', 'stopped 2']);
    await expect(again.unsubscribe('news')).rejects.toThrow(/in use|it has consumers/);
    await stream.return();

    await again.unsubscribe('news');
    const receiving = again.receive(topic, { durable: 'news' });
    await again.send(topic, 'afresh');
    expect((await receiving).text()).toBe('afresh');
    await again.unsubscribe('news');
    await expect(again.unsubscribe('news')).rejects.toMatchObject({ code: 'INVALID_DESTINATION' });
  });

  it('bring the reply queue back after a restart, for pending requests and for new ones', async () => {
    const { mq, proxy } = await openThroughProxy(broker);
    const [service, queue] = [await open(broker), uniqueName()];
    const pending = mq.request(queue, 'pending');
    await until(() => mq.status.counters.sent === 1);
    const unanswered = failureOf(mq.request(uniqueName(), 'unanswered', { timeout: 1500 }));
    const [resumed, restored] = [next(mq, 'resumed'), []];
    proxy.onFrame(({ decode }) => void restored.push(decode().kind));
    await broker.restart();
    await resumed;
    expect(restored.filter((kind) => /^(Destination|Consumer)Info/.test(kind)).slice(-2)).toEqual([
      'DestinationInfo',
      'ConsumerInfo',
    ]);

    await service.consume(queue, (request) => request.reply(`re: ${request.text()}`));
    expect(texts([await pending, await mq.request(queue, 'new')])).toEqual(['re: pending', 're: new']);
    expect(await unanswered).toMatchObject({ code: 'TIMEOUT' });
  });
}
