import { Message, ProducerId, ProducerInfo, SessionId, SessionInfo } from '@steadywire/openwire';
import { BrokerConnection, deferred, Identity, socketEndpoint } from '@steadywire/transports';
import { parseUri } from 'steadywire/uri';
import { expect, it } from 'vitest';
import {
  browseJson,
  collectJson,
  describeWithActiveMq,
  numbers,
  sharedActiveMq,
  uniqueName,
  until,
} from '../support/vitest.ts';
import { connected, cutAndResume, cutOff, proxyTo } from './clients.ts';

/** What the console's retry does: the same message, id and all, goes back to where it came from. */
async function retry(uri, deadLetter) {
  const identity = new Identity();
  const operator = new BrokerConnection(socketEndpoint(parseUri(uri)), identity);
  await operator.connect();
  const { bodyType, destination, originalDestination } = deadLetter;
  const connectionId = identity.connectionId.value;
  const producerId = ProducerId.create({ connectionId, sessionId: 1, value: 1 });
  operator.write(SessionInfo.create({ sessionId: SessionId.create({ connectionId, value: 1 }) }));
  operator.write(ProducerInfo.create({ producerId }));
  const back = { producerId, destination: originalDestination, originalDestination: destination, redeliveryCounter: 0 };
  operator.write(Object.assign(Message.create(bodyType, deadLetter), back));
  await operator.close();
}

describeWithActiveMq('deliveries across a lost link', () => {
  const broker = sharedActiveMq();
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
    expect([await browseJson(mq, queue), mq.seen.interrupted.length, mq.seen.error]).toEqual([numbers(3), 1, []]);
  });

  it.each([
    ['queue', (name) => name, {}],
    ['durable subscription', (name) => `topic://${name}`, { durable: 'kept', prefetch: 100 }],
  ])('holds back what was handled on a %s but whose acknowledgement was lost', async (_, form, options) => {
    const { proxy, mq, queue, other } = await throughProxy('', { clientId: uniqueName('reader') });
    const received = await collectJson(mq, form(queue), options);
    await Promise.all([loseAcknowledgements(proxy, 20), other.sendAll(form(queue), numbers(20))]);
    await cutAndResume(proxy, mq);
    await other.send(form(queue), 20);
    await until(() => received.includes(20));
    expect([received, mq.status.counters.suppressed]).toEqual([numbers(21), 20]);

    await mq.close();
    expect([await browseJson(other, queue), await browseJson(other, 'ActiveMQ.DLQ')]).toEqual([[], []]);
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

  it('still hands over a dead letter that an operator retries under its old id', async () => {
    const { proxy, mq, queue, other } = await throughProxy();
    const [ids, firstTry] = [[], deferred()];
    const failOnce = (message) => (ids.push(message.id) === 1 ? firstTry.promise : undefined);
    await mq.consume(queue, failOnce, { redelivery: { maximumRedeliveries: 0 } });
    const { id } = await other.send(queue, 0);
    await until(() => ids.length === 1);
    await cutAndResume(proxy, mq);
    firstTry.reject(new Error('not yet'));
    await until(() => mq.status.counters.deadLettered === 1);

    const deadLetter = deferred();
    proxy.onFrame(({ decode }) => void (decode().message && deadLetter.resolve(decode().message)));
    await (await mq.receive('ActiveMQ.DLQ')).ack();
    await retry(broker.uri, await deadLetter.promise);
    await until(() => ids.length === 2);
    expect([ids, mq.status.counters.deadLettered]).toEqual([[id, id], 1]);
  });
});
