// ActiveMQ puts what it takes back from a consumer behind what it took back before.
import { expect, it } from 'vitest';
import { openThroughProxy, record, take } from '../client/helpers.ts';
import {
  describeWithActiveMq,
  failureOf,
  next,
  numbered,
  sharedActiveMq,
  texts,
  uniqueName,
  until,
} from '../support/vitest.ts';

const [PREFETCH, BEYOND, COUNT] = [5, 3, 20];
const HOUR = 3_600_000;

describeWithActiveMq('a consumer that holds more than its prefetch when two links are lost in a row', () => {
  const broker = sharedActiveMq({ policies: '<policyEntry queue="pulled.>" queuePrefetch="0"/>' });

  async function openStream() {
    const rig = await openThroughProxy(broker);
    const queue = uniqueName();
    await rig.mq.sendAll(queue, numbered(COUNT));
    const redelivery = { nonBlocking: true, initialRedeliveryDelay: HOUR };
    const dispatches = record(rig.proxy, 'MessageDispatch');
    return { ...rig, dispatches, stream: rig.mq.messages(queue, { prefetch: PREFETCH, redelivery }) };
  }

  /** The second link is cut once the broker has dispatched all that it will, none of which the client sees. */
  async function loseTwoLinks({ mq, proxy, cut, dispatches }) {
    await until(() => dispatches.length === PREFETCH + BEYOND);
    let unseen = 0;
    proxy.onFrame(({ decode }) => (decode().kind === 'MessageDispatch' && ++unseen ? 'drop' : undefined));
    await cut();
    await until(() => unseen >= PREFETCH);
    const resumed = next(mq, 'resumed');
    proxy.cut();
    const controls = record(proxy, 'ConsumerControl');
    await resumed;
    return controls;
  }

  async function rest(stream, count) {
    const seen = [];
    for await (const message of stream) {
      await message.ack();
      if (seen.push(message.text()) === count) break;
    }
    return seen;
  }

  it('keeps the order of those behind failed messages, and returns to its prefetch', async () => {
    const rig = await openStream();
    for (const message of await take(rig.stream, BEYOND)) await message.nack();
    const controls = await loseTwoLinks(rig);
    expect(await rest(rig.stream, COUNT - BEYOND)).toEqual(numbered(COUNT).slice(BEYOND));
    expect(controls.map(({ prefetch }) => prefetch)).toEqual([PREFETCH]);
  });

  it('is restored with the prefetch that a policy replaces by zero', async () => {
    const { mq, proxy, cut } = await openThroughProxy(broker);
    const queue = uniqueName('pulled');
    await mq.sendAll(queue, numbered(COUNT));
    const [message] = await take(mq.messages(queue, { prefetch: 1000 }), 1);
    await mq.transaction((tx) => tx.ack(message));
    const restored = record(proxy, 'ConsumerInfo');
    await cut();
    await mq.send(uniqueName(), 'confirmed after the consumer');
    expect(restored.find(({ destination }) => destination.name === queue).prefetchSize).toBe(1000);
  });

  it('keeps the order of those in a transaction', async () => {
    const rig = await openStream();
    const messages = await take(rig.stream, BEYOND);
    const work = async (tx) => {
      for (const message of messages) await tx.ack(message);
      await loseTwoLinks(rig);
    };
    expect((await failureOf(rig.mq.transaction(work))).code).toBe('TRANSACTION_ROLLED_BACK');
    expect([texts(messages), await rest(rig.stream, COUNT)]).toEqual([numbered(BEYOND), numbered(COUNT)]);
  });
});

describeWithActiveMq("a client's next consumer of a queue", () => {
  const broker = sharedActiveMq();

  it.each([{}, { exclusive: true }])('keeps the order of what was on its way to the last one: %j', async (options) => {
    const { mq, proxy } = await openThroughProxy(broker);
    const [queue, seen] = [uniqueName(), []];
    const consume = () => mq.consume(queue, (message) => void seen.push(message.text()), options);
    const first = await consume();
    await until(async () => {
      await mq.sendAll(queue, numbered(COUNT), { persistent: false });
      await until(() => seen.length === mq.status.counters.sent);
      return mq.status.consumers[0].prefetch >= COUNT;
    });
    seen.length = 0;
    let unseen = 0;
    proxy.onFrame(({ decode }) => (decode().kind === 'MessageDispatch' && ++unseen ? 'drop' : undefined));
    await mq.sendAll(queue, numbered(COUNT));
    await until(() => unseen === COUNT);
    await first.close();
    const second = await consume();
    await until(() => unseen > COUNT);
    await second.close();
    // The broker can write a closed consumer's dispatches late, and the client ignores those.
    proxy.onFrame(undefined);
    await consume();
    await until(() => seen.length === COUNT);
    expect(seen).toEqual(numbered(COUNT));
  });
});
