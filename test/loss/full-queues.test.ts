import { describe, expect, it } from 'vitest';
import { deadLettersOf, open, openThroughProxy } from '../client/helpers.ts';
import {
  collect,
  collectJson,
  describeWithActiveMq,
  eventually,
  failureOf,
  numbers,
  sharedActiveMq,
  uniqueName,
  until,
} from '../support/vitest.ts';
import {
  drainJson,
  exchangeOf,
  FILLER,
  FULL_QUEUES,
  isAddressedTo,
  isResponse,
  MODES,
  NO_ADVISORIES,
  openObserver,
  openSender,
  padded,
  sendIsWaitingAt,
  TRANSACTION,
  trimmed,
  WAYS,
} from './helpers.ts';

const POLICIES = `${FULL_QUEUES}<policyEntry queue="tight.>" memoryLimit="100kb" producerFlowControl="true"/>`;

describeWithActiveMq('full queues', () => {
  const broker = sharedActiveMq({ policies: POLICIES, brokerAttributes: NO_ADVISORIES });

  async function fullQueue(observer, queue = uniqueName('full')) {
    await observer.send(queue, FILLER);
    return queue;
  }

  // Each full queue responds to the one send on its own. A transacted send that has waited is stored only if the
  // broker happens to be busy with another transacted send of that connection, and is discarded otherwise.
  describe.each([
    [
      'a virtual topic',
      (name) => [`topic://VirtualTopic.${name}`, ['A', 'B'].map((group) => `Consumer.${group}.VirtualTopic.${name}`)],
    ],
    ['a composite', (name) => [`${name}.a,${name}.b`, [`${name}.a`, `${name}.b`]]],
  ])('behind %s', (_, layOut) => {
    it.each(WAYS)('both get a send that waited while its client was busy elsewhere, with $name', async (way) => {
      const [{ mq, onFrame }, observer] = [await openSender(broker, way), await openObserver(broker)];
      const [destination, queues] = layOut(uniqueName('full'));
      for (const queue of queues) await fullQueue(observer, queue);
      const elsewhere = await fullQueue(observer);
      let [order, hasResponse] = [undefined, false];
      onFrame((frame) => {
        if (isAddressedTo(frame, destination.replace('topic://', ''))) order ??= frame;
        hasResponse ||= order !== undefined && isResponse(frame) && exchangeOf(frame) === exchangeOf(order);
      });

      // Large, because a transaction may ask for a response only now and then.
      const sent = way.send(mq, destination, [way === TRANSACTION ? 'order'.padEnd(2 ** 20) : 'order']);
      // A send that asks for no response blocks its whole connection, and the broker gets no further than one queue.
      const isSetAside = (await until(() => order)).responseRequired;
      if (isSetAside) for (const queue of queues) await sendIsWaitingAt(broker, queue);
      const busy = mq.transaction((tx) => tx.send(elsewhere, 'other'));
      if (isSetAside) await sendIsWaitingAt(broker, elsewhere);
      const first = await collect(observer, queues[0], {}, trimmed);
      if (isSetAside) await until(() => hasResponse);
      const other = await collect(observer, elsewhere, {}, trimmed);
      const second = await collect(observer, queues[1], {}, trimmed);
      await Promise.all([sent, busy]);

      await eventually(() => ({ first, second, other })).toEqual({
        first: ['filler', 'order'],
        second: ['filler', 'order'],
        other: ['filler', 'other'],
      });
    });
  });

  it.each(['before', 'after'])(
    'let a consumer return to make room for a transaction of its client, if it resumes %s that',
    async (when) => {
      const [{ mq, proxy }, observer] = [await openThroughProxy(broker), await openObserver(broker)];
      const [queue, received] = [uniqueName('full'), []];
      const consumer = await mq.consume(queue, (message) => void received.push(trimmed(message)));
      let hasLeft = false;
      proxy.onFrame(({ decode }) => {
        if (hasLeft || decode().kind !== 'RemoveInfo') return;
        hasLeft = true;
        proxy.hold('toClient');
      });
      consumer.pause();
      await until(() => hasLeft);
      await fullQueue(observer, queue);
      if (when === 'before') consumer.resume();
      const committed = mq.transaction((tx) => tx.send(queue, 'order'));
      await sendIsWaitingAt(broker, queue);
      proxy.release();
      consumer.resume();

      await eventually(() => received).toEqual(['filler', 'order']);
      await committed;
    },
  );

  // ActiveMQ discards a transacted send that was set aside to wait for memory.
  describe.each(MODES)('in the way of a transaction, on a client with $name', ({ groupCommit }) => {
    const COUNT = 8;

    it.each([
      { concurrency: 1, drainer: 'another client' },
      { concurrency: 4, drainer: 'another client' },
      { concurrency: 1, drainer: 'the same client' },
    ])('slow down $concurrency transacted handlers until $drainer makes room', async ({ concurrency, drainer }) => {
      const [mq, observer] = [await open(broker, '', { groupCommit }), await openObserver(broker)];
      const [input, output] = [uniqueName('input'), await fullQueue(observer)];
      await observer.sendAll(
        input,
        numbers(COUNT).map((number) => padded(number, FILLER.length)),
      );
      const options = { ack: 'transacted', concurrency, redelivery: { maximumRedeliveries: 0 } };
      await mq.consume(input, (message, tx) => tx.send(output, message), options);
      await sendIsWaitingAt(broker, output);
      const received = await collect(drainer === 'the same client' ? mq : observer, output, {}, trimmed);

      await until(async () => received.length > COUNT || (await deadLettersOf(observer, input)).length > 0);
      expect(await deadLettersOf(observer, input)).toHaveLength(0);
      expect(received.slice(1).map(Number).sort()).toEqual(numbers(COUNT));
      await mq.close();
      expect(await drainJson(observer, input)).toEqual([]);
    });

    it('delay its commit, and do not fail it, when the client has a consumer', async () => {
      const [mq, observer] = [await open(broker, '', { groupCommit }), await openObserver(broker)];
      const [roomy, full] = [uniqueName('roomy'), await fullQueue(observer)];
      await collect(mq, uniqueName('unrelated'));
      const committed = mq.transaction(async (tx) => {
        await tx.send(roomy, 1);
        await tx.send(full, 2);
        await tx.send(roomy, 3);
      });
      await sendIsWaitingAt(broker, full);
      const [received] = await Promise.all([collect(observer, full, {}, trimmed), committed]);

      await eventually(() => received).toEqual(['filler', '2']);
      expect(await drainJson(observer, roomy)).toEqual([1, 3]);
    });

    // Its own uncommitted messages fill the queue, and a blocked connection never reads the rollback.
    it.each([
      { limit: 'timeout', code: 'TIMEOUT', hasConsumer: false },
      { limit: 'signal', code: 'ABORTED', hasConsumer: false },
      { limit: 'signal', code: 'ABORTED', hasConsumer: true },
    ])(
      'work again, as does the client, once its $limit ends it (a consumer: $hasConsumer)',
      async ({ limit, code, hasConsumer }) => {
        const [mq, observer] = [await open(broker, '', { groupCommit }), await openObserver(broker)];
        const [queue, otherQueue, controller] = [uniqueName('tight'), uniqueName('other'), new AbortController()];
        const received = await collectJson(observer, queue);
        if (hasConsumer) await collect(mq, uniqueName('unrelated'));
        const tooLarge = async (tx) => {
          for (const number of numbers(40)) await tx.send(queue, padded(number, 5000));
        };
        const failure = failureOf(
          mq.transaction(tooLarge, limit === 'timeout' ? { timeout: 500 } : { signal: controller.signal }),
        );
        if (limit === 'signal') await sendIsWaitingAt(broker, queue).then(() => controller.abort());
        // Which of the two depends on whether the client has written the commit by then.
        expect([code, 'TRANSACTION_UNKNOWN']).toContain((await failure).code);

        await Promise.all([mq.send(otherQueue, 1, { timeout: 20_000 }), observer.send(queue, -1, { timeout: 20_000 })]);
        await eventually(() => received).toEqual([-1]);
        expect(await drainJson(observer, otherQueue)).toEqual([1]);
      },
    );
  });
});
