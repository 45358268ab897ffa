import { deferred } from '@steadywire/transports';
import { expect, it } from 'vitest';
import { browseJson, collectJson, deadLetterQueueOf, numbers, uniqueName, until } from '../support/vitest.ts';
import { connected, cutAndResume, cutOff, proxyTo } from './clients.ts';

export function consumingCases(broker) {
  const throughProxy = async (query = '', options = {}) => {
    const proxy = await proxyTo(broker.uri);
    const mq = await connected(`failover:(${proxy.uri})?maxReconnectDelay=50&${query}`, options);
    return { proxy, mq, queue: uniqueName('deliveries'), other: await connected(broker.uri) };
  };
  /** Swallows acknowledgements until the link is cut. Resolves once they have covered `count` messages. */
  const loseAcknowledgements = (proxy, count) =>
    new Promise((resolve) => {
      let lost = 0;
      proxy.onFrame(({ decode }) => {
        const frame = decode();
        if (frame.kind !== 'MessageAck' || lost >= count) return 'forward';
        lost += frame.messageCount;
        if (lost >= count) resolve();
        return 'drop';
      });
    });

  it('hands over each message once when the cut comes during a slow handler', async () => {
    const { proxy, mq, queue, other } = await throughProxy();
    await other.sendAll(queue, numbers(51));
    const [handled, slow] = [[], deferred()];
    let dispatched = 0;
    proxy.onFrame(({ decode }) => void (decode().kind === 'MessageDispatch' && dispatched++));
    const consumer = await mq.consume(
      queue,
      async (message) => {
        handled.push([message.json(), message.redelivered]);
        await slow.promise;
      },
      { prefetch: 100 },
    );
    await until(() => handled.length === 1 && dispatched === 51);
    await cutAndResume(proxy, mq);
    slow.resolve();
    await until(() => handled.length >= 51);
    await consumer.close();
    expect(handled).toEqual(numbers(51).map((number) => [number, number > 0]));
    expect([await browseJson(other, queue), mq.seen.interrupted.length, mq.seen.error]).toEqual([[], 1, []]);
  });

  it('says that an acknowledgement is stale, and removes nothing else with it', async () => {
    const { proxy, mq, queue, other } = await throughProxy();
    await other.sendAll(queue, numbers(3));
    const stale = await mq.receive(queue);
    await cutOff(proxy, mq);
    await until(async () => (await browseJson(other, queue)).length === 3 && proxy.links.length === 0);
    const rival = await other.receive(queue, { selector: `JMSMessageID = '${stale.id}'` });
    expect(rival.redelivered).toBe(true);

    proxy.heal();
    const fresh = await mq.receive(queue);
    expect([fresh.json(), await stale.ack()]).toEqual([1, false]);
    await mq.send(uniqueName('alive'), '');
    expect([mq.seen.interrupted.length, mq.seen.error]).toEqual([1, []]);
    // Artemis shows a browser nothing that a consumer holds.
    await Promise.all([mq.close(), other.close()]);
    expect(await browseJson(await connected(broker.uri), queue)).toEqual(numbers(3));
  });

  it.each([
    ['queue', (name) => name, { prefetch: 100 }],
    ['durable subscription', (name) => `topic://${name}.news`, { durable: 'kept', prefetch: 100 }],
  ])('holds back what was handled on a %s but whose acknowledgement was lost', async (_, form, options) => {
    const { proxy, mq, queue, other } = await throughProxy('', { clientId: uniqueName('reader') });
    const received = await collectJson(mq, form(queue), options);
    await Promise.all([loseAcknowledgements(proxy, 20), other.sendAll(form(queue), numbers(20))]);
    await cutAndResume(proxy, mq);
    await other.send(form(queue), 20);
    await until(() => received.includes(20));
    expect([received, mq.status.counters.suppressed]).toEqual([numbers(21), 20]);

    await mq.close();
    expect([await browseJson(other, queue), await browseJson(other, deadLetterQueueOf(other))]).toEqual([[], []]);
  });

  it('hands such a repeat over, marked, with jms.checkForDuplicates=false', async () => {
    const { proxy, mq, queue, other } = await throughProxy('jms.checkForDuplicates=false');
    const marks = [];
    await mq.consume(queue, (message) => void marks.push(message.redelivered));
    await Promise.all([loseAcknowledgements(proxy, 1), other.send(queue, 0)]);
    await cutAndResume(proxy, mq);
    await until(() => marks.length === 2);
    expect(marks).toEqual([false, true]);
  });

  it('still hands over the same id from another queue', async () => {
    const { proxy, mq, queue, other } = await throughProxy();
    const first = await collectJson(mq, `${queue}.a`);
    await Promise.all([loseAcknowledgements(proxy, 1), other.send(`${queue}.a,${queue}.b,${queue}.c`, 7)]);
    await cutAndResume(proxy, mq);
    await until(() => mq.status.counters.suppressed === 1);
    const [second, third] = [await collectJson(mq, `${queue}.b`), await collectJson(mq, `${queue}.c`)];
    await until(() => second.length + third.length === 2);
    expect([first, second, third]).toEqual([[7], [7], [7]]);
  });
}
