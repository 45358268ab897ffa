import { setImmediate as turn } from 'node:timers/promises';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { describeWithActiveMq, numbers, sharedActiveMq, texts, uniqueName } from '../support/vitest.ts';
import { acknowledgingCases } from './acknowledging-cases.ts';
import { drain, open, take } from './helpers.ts';

describeWithActiveMq('settling messages', () => {
  const broker = sharedActiveMq();

  acknowledgingCases(broker);

  describe('acknowledgements through a wildcard', () => {
    it('leave exactly the unfinished, in any order of finishing and with each id twice', async () => {
      const mq = await open(broker);
      const steps = fc.array(fc.tuple(fc.nat(11), fc.constantFrom('ack', 'ack', 'nack'), fc.boolean()), {
        size: 'medium',
        maxLength: 30,
      });
      const property = fc.asyncProperty(steps, async (plan) => {
        const name = uniqueName();
        const stream = mq.messages(`${name}.*`, { redelivery: { maximumRedeliveries: 0 } });
        for (const number of numbers(6)) await mq.send(`${name}.a,${name}.b`, number, { persistent: false });
        const [messages, settled] = [await take(stream, 12), new Set()];
        for (const [index, verdict, waits] of plan) {
          await messages[index][verdict]();
          settled.add(messages[index]);
          if (waits) await turn();
        }
        await stream.return();
        // The second of two with one id cannot be named to the broker while the first is there.
        const firstTwinOf = ({ id }) => messages.find((other) => other.id === id);
        const kept = messages.filter((message) => !settled.has(message) || !settled.has(firstTwinOf(message)));
        for (const queue of [`queue://${name}.a`, `queue://${name}.b`]) {
          const expected = texts(kept.filter(({ destination }) => destination === queue));
          expect((await drain(mq, queue)).sort()).toEqual(expected.sort());
        }
      });
      await fc.assert(property, { seed: 1, numRuns: 12, endOnFailure: true });
    });

    it('in a transaction spare an unfinished message with the same id', async () => {
      const [mq, name] = [await open(broker), uniqueName()];
      const stream = mq.messages(`${name}.*`);
      await mq.send(`${name}.a,${name}.b`, 'twin');
      const [first, second] = await take(stream, 2);
      await mq.transaction((tx) => tx.ack(second));
      await stream.return();
      expect(await drain(mq, first.destination)).toEqual(['twin']);
    });
  });
});
