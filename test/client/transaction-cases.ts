import { TransactionOperation } from '@steadywire/openwire';
import { SteadywireError, selector } from 'steadywire';
import { describe, expect, it } from 'vitest';
import { collect, numbers, texts, uniqueName, until } from '../support/vitest.ts';
import { deadLetter, deadLettersOf, drain, expectErrors, open, openThroughProxy, take } from './helpers.ts';

const ROLLED_BACK = { code: 'TRANSACTION_ROLLED_BACK' };

/** `refused` is a destination that the broker takes no send to. */
export function transactionCases(broker, refused) {
  it('show their sends only after the commit', async () => {
    const [mq, other, queue] = [await open(broker), await open(broker), uniqueName()];
    const result = await mq.transaction(async (tx) => {
      await tx.send(queue, 'a');
      await tx.send(queue, 'b');
      expect(await drain(other, queue)).toEqual([]);
      return 7;
    });
    expect([result, await drain(other, queue)]).toEqual([7, ['a', 'b']]);
  });

  it('undo their sends and acknowledgements when the work throws', async () => {
    const [mq, jobs, results, cause] = [await open(broker), uniqueName(), uniqueName(), new Error('no')];
    const options = { redelivery: { initialRedeliveryDelay: 0 } };
    await mq.send(jobs, 'job');
    const work = async (tx) => {
      await tx.ack(await mq.receive(jobs, options));
      await tx.send(results, 'result');
      throw cause;
    };
    await expect(mq.transaction(work)).rejects.toBe(cause);
    expect([(await mq.receive(jobs, options)).deliveryCount, await drain(mq, results)]).toEqual([2, []]);
  });

  it.each([
    ['a bad body', (tx, queue) => tx.send(queue, undefined)],
    ['a send that the broker refuses', (tx) => tx.send(refused, 'x')],
  ])('roll back over %s, even if nobody awaits it', async (_, fail) => {
    const [mq, queue] = [await open(broker), uniqueName()];
    expectErrors(mq);
    const work = (tx) => {
      void tx.send(queue, 'sound');
      void fail(tx, queue);
    };
    await expect(mq.transaction(work)).rejects.toMatchObject(ROLLED_BACK);
    expect(await drain(mq, queue)).toEqual([]);
  });

  it('roll back when their time is up, and do not begin once aborted', async () => {
    const [mq, queue] = [await open(broker), uniqueName()];
    const work = (tx) => tx.send(queue, 'late').then(() => new Promise(() => {}));
    await expect(mq.transaction(work, { timeout: 50 })).rejects.toMatchObject({ code: 'TIMEOUT' });
    const begun = [];
    await expect(mq.transaction((tx) => begun.push(tx), { signal: AbortSignal.abort() })).rejects.toMatchObject({
      code: 'ABORTED',
    });
    expect([begun, await drain(mq, queue)]).toEqual([[], []]);
  });

  it.each([
    ['commit', ['6', '7']],
    ['roll back', numbers(8).map(String)],
  ])('%s a batch beyond the prefetch, from a loop that has ended', async (outcome, left) => {
    const [mq, queue] = [await open(broker), uniqueName()];
    await mq.sendAll(queue, numbers(8));
    const work = async (tx) => {
      for await (const message of mq.messages(queue, { prefetch: 2 })) {
        await tx.ack(message);
        if (message.json() === 5) break;
      }
      if (outcome !== 'commit') throw new Error(outcome);
      return outcome;
    };
    expect(await mq.transaction(work).catch(({ message }) => message)).toBe(outcome);
    expect((await drain(mq, queue)).sort()).toEqual(left);
  });

  it('of a handler publish once per message, and dead-letter what always fails', async () => {
    const [mq, jobs, results] = [await open(broker), uniqueName(), uniqueName()];
    const errors = expectErrors(mq);
    const { id } = await mq.send(jobs, 'broken');
    await mq.sendAll(jobs, numbers(10));
    const handler = async (message, tx) => {
      await tx.send(results, message.text());
      // The code of a lost link, but about another client.
      if (message.text() === 'broken') throw new SteadywireError('CONNECTION_LOST', 'elsewhere');
    };
    const redelivery = { maximumRedeliveries: 1, initialRedeliveryDelay: 0 };
    await mq.consume(jobs, handler, { ack: 'transacted', concurrency: 3, redelivery });
    await deadLetter(mq, id);
    await until(() => mq.status.counters.acknowledged === 10);
    expect([(await drain(mq, results)).sort(), errors.length]).toEqual([numbers(10).map(String), 2]);
  });

  it('finish with what they have received while the client closes', async () => {
    const [mq, other, jobs, results] = [await open(broker), await open(broker), uniqueName(), uniqueName()];
    await mq.send(jobs, 'job');
    const message = await mq.receive(jobs);
    const committed = mq.transaction(async (tx) => {
      await tx.send(results, message);
      await tx.ack(message);
    });
    await Promise.all([mq.close(), committed]);
    expect([await drain(other, jobs), await drain(other, results)]).toEqual([[], ['job']]);
  });

  describe('over a lost link', () => {
    it('publish nothing, and the next one works', async () => {
      const { mq, cut } = await openThroughProxy(broker);
      const queue = uniqueName();
      const sendTen = (midway) => async (tx) => {
        for (const number of numbers(10)) {
          if (number === 5) await midway();
          await tx.send(queue, number).catch(() => {});
        }
      };
      await expect(mq.transaction(sendTen(cut))).rejects.toMatchObject(ROLLED_BACK);
      expect(await drain(mq, queue)).toEqual([]);
      await mq.transaction(sendTen(() => {}));
      expect(await drain(mq, queue, (message) => message.json())).toEqual(numbers(10));
    });

    it.each([
      ['before the broker sees the commit', []],
      ['after the broker has applied the commit', ['once']],
    ])('have an unknown outcome when it is cut %s, and are not repeated', async (_, published) => {
      const { mq, proxy } = await openThroughProxy(broker);
      const queue = uniqueName();
      let [runs, commitId] = [0, undefined];
      proxy.onFrame(({ link, decode }) => {
        const frame = decode();
        if (frame.kind === 'TransactionInfo' && frame.type === TransactionOperation.commit) commitId = frame.commandId;
        const isMoment = commitId !== undefined && (published.length === 0 || frame.correlationId === commitId);
        return link.number === 1 && isMoment ? 'cut' : undefined;
      });
      const work = (tx) => ++runs && tx.send(queue, 'once');
      await expect(mq.transaction(work)).rejects.toMatchObject({ code: 'TRANSACTION_UNKNOWN' });
      expect([await drain(mq, queue), runs]).toEqual([published, 1]);
    });

    it('roll back once a rival has one of their messages, and all the others come again', async () => {
      const { mq, block, unblock } = await openThroughProxy(broker);
      const [rival, jobs, results] = [await open(broker), uniqueName(), uniqueName()];
      await rival.sendAll(jobs, numbers(6));
      const stream = mq.messages(jobs);
      const work = async (tx) => {
        const consumed = await take(stream, 3);
        for (const message of consumed) {
          await tx.ack(message);
          await tx.send(results, message);
        }
        await block();
        const stolen = await rival.receive(jobs, { selector: selector`JMSMessageID = ${consumed[0].id}` });
        expect([stolen.text(), await stolen.ack()]).toEqual(['0', true]);
        await unblock();
      };
      await expect(mq.transaction(work)).rejects.toMatchObject(ROLLED_BACK);
      expect(texts(await take(stream, 5)).sort()).toEqual(['1', '2', '3', '4', '5']);
      expect([await drain(rival, results), await deadLettersOf(rival, jobs)]).toEqual([[], []]);
    });

    it("use up none of a message's redeliveries", async () => {
      const { mq, cut } = await openThroughProxy(broker);
      const [jobs, results] = [uniqueName(), uniqueName()];
      expectErrors(mq);
      const published = await collect(await open(broker), results);
      await mq.send(jobs, 'job');
      const handler = async ({ deliveryCount }, tx) => {
        if (deliveryCount === 1) await cut();
        if (deliveryCount === 2) throw new Error('its first failure');
        await tx.send(results, deliveryCount);
      };
      await mq.consume(jobs, handler, {
        ack: 'transacted',
        redelivery: { maximumRedeliveries: 1, initialRedeliveryDelay: 0 },
      });
      await until(() => published.length > 0);
      expect(published).toEqual(['3']);
    });
  });
}
