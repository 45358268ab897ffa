import { AckType } from '@steadywire/openwire';
import { expect, it, onTestFinished, vi } from 'vitest';
import { deadLettersOf, expectErrors, open, openThroughProxy, record, take } from '../client/helpers.ts';
import {
  collect,
  describeWithActiveMq,
  next,
  numbers,
  sharedActiveMq,
  texts,
  uniqueName,
  until,
} from '../support/vitest.ts';
import { later } from './consuming-helpers.ts';

const plugins = `<redeliveryPlugin><redeliveryPolicyMap><redeliveryPolicyMap><redeliveryPolicyEntries>
  <redeliveryPolicy queue="retried.>" maximumRedeliveries="3" initialRedeliveryDelay="1000" redeliveryDelay="1000"/>
  <redeliveryPolicy topic="retried.>" maximumRedeliveries="3" initialRedeliveryDelay="1000" redeliveryDelay="1000"/>
</redeliveryPolicyEntries></redeliveryPolicyMap></redeliveryPolicyMap></redeliveryPlugin>`;

const MINUTE = 60_000;
const redelivery = { maximumRedeliveries: 0 };

describeWithActiveMq('a consumer', () => {
  const broker = sharedActiveMq({ scheduler: true, plugins });

  it.each([
    ['queue', {}],
    ['topic', { durable: 'kept' }],
  ])("of a %s is delivered the redeliveryPlugin's retry, after its rejection was lost", async (kind, options) => {
    const { mq, proxy } = await openThroughProxy(broker, '', { clientId: uniqueName() });
    const [destination, resumed, ids] = [`${kind}://retried.${uniqueName()}`, next(mq, 'resumed'), []];
    let rejections = 0;
    expectErrors(mq);
    proxy.onFrame(({ decode }) => (decode().ackType === AckType.poison && ++rejections === 1 ? 'cut' : undefined));
    const failOnce = (message) => (ids.push(message.id) === 1 ? Promise.reject(new Error('not yet')) : undefined);
    await mq.consume(destination, failOnce, { ...options, redelivery });
    const { id } = await (await open(broker)).send(destination, 'order');
    await resumed;
    await until(() => ids.length === 2 || rejections > 2);
    expect({ ids, rejections }).toEqual({ ids: [id, id], rejections: 2 });
  });

  it("keeps the redeliveryPlugin's retry that it is handling when a link is lost", async () => {
    const { mq, proxy, cut } = await openThroughProxy(broker);
    const [queue, acks] = [`retried.${uniqueName()}`, record(proxy, 'MessageAck')];
    const stream = mq.messages(queue, { redelivery });
    await mq.send(queue, 'order');
    await (await stream.next()).value.nack();
    const [retry] = await take(stream, 1);
    await cut();
    await until(() => !retry.stale || acks.length > 1);
    expect(await retry.ack()).toBe(true);
    await stream.return();
    expect(acks.map(({ ackType }) => ackType)).toEqual([AckType.poison, AckType.standard]);
  });

  it('does not take a handler that fails after its close for one that succeeded', async () => {
    const { mq, cut } = await openThroughProxy(broker);
    const [queue, errors, failures] = [uniqueName(), expectErrors(mq), []];
    await mq.send(queue, 'order');
    const consumer = await mq.consume(queue, () => new Promise((_, reject) => failures.push(reject)));
    await until(() => failures.length === 1);
    await consumer.close({ timeout: 0 });
    failures[0](new Error('too late'));
    await until(() => errors.length === 1);
    await cut();
    await mq.send(queue, 'end');
    const seen = await collect(mq, queue);
    await until(() => seen.includes('end'));
    expect(seen).toEqual(['order', 'end']);
  });

  function setClockAhead(milliseconds) {
    const { now } = Date;
    const clock = vi.spyOn(Date, 'now').mockImplementation(() => now() + milliseconds);
    onTestFinished(() => clock.mockRestore());
  }

  it('whose clock is ahead is delivered every live message', async () => {
    const [mq, queue] = [await open(broker), uniqueName()];
    await mq.sendAll(queue, numbers(20), { ttl: 5 * MINUTE });
    await mq.send(queue, 'end');
    setClockAhead(10 * MINUTE);
    const seen = await collect(mq, queue);
    await until(() => seen.includes('end'));
    expect([seen.length, mq.status.counters.expired, await deadLettersOf(mq, queue)]).toEqual([21, 0, []]);
  });

  it('whose clock is behind skips and counts what has really expired', async () => {
    const { mq, proxy } = await openThroughProxy(broker);
    const [queue, dispatches] = [uniqueName(), record(proxy, 'MessageDispatch')];
    const stream = mq.messages(queue, { prefetch: 10 });
    await mq.send(queue, 'brief', { ttl: 5 * MINUTE });
    await mq.send(queue, 'lasting', { ttl: 7 * MINUTE });
    await until(() => dispatches.length === 2);
    await mq.send(uniqueName(), 'confirmed after the dispatches');
    setClockAhead(-60 * MINUTE);
    expect(texts(await later(6 * MINUTE, () => take(stream, 1)))).toEqual(['lasting']);
    await stream.return();
    expect([mq.status.counters.expired, await deadLettersOf(mq, queue)]).toEqual([1, ['brief']]);
  });
});
