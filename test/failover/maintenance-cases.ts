import { expect, it } from 'vitest';
import { start } from '../support/broker-kinds.ts';
import { browseJson, collectJson, deadLetterQueueOf, numbers, owned, until } from '../support/vitest.ts';
import { connected, traffic } from './clients.ts';

/** The options are those of a broker that gives `stats`, and of one whose queue `full` holds 64 KiB. */
export function maintenanceCases(kind, { countingConsumers, smallQueue }) {
  const inOrder = (received) => (kind.keepsOrderAtStop ? received : received.toSorted((a, b) => a - b));

  it('recovers the tenth time as it does the first, from kills and orderly stops', { timeout: 180_000 }, async () => {
    const first = await owned(start(kind, countingConsumers));
    const second = await owned(kind.create({ ...countingConsumers, name: first.name, dataDir: first.dataDir }));
    const mq = await connected(`failover:(${first.uri},${second.uri})?maxReconnectDelay=100`);
    const evens = await collectJson(mq, 'work', { selector: 'odd = false', prefetch: 5 });
    const odds = await collectJson(mq, 'work', { selector: 'odd = true', exclusive: false });
    const load = traffic(mq, 'work', (number) => ({ properties: { odd: number % 2 === 1 } }));

    for (const round of numbers(10)) {
      const [active, next] = round % 2 === 0 ? [first, second] : [second, first];
      await load.flowing();
      await (round % 4 < 2 ? active.kill() : active.stop());
      await next.start();
      await until(() => mq.status.uri === next.uri && mq.status.state === 'connected');
      expect(await mq.stats('work')).toMatchObject([{ consumers: 2 }]);
      expect([mq.seen.interrupted.length, mq.seen.resumed.length]).toEqual([round + 1, round + 1]);
    }

    const sent = await load.stop();
    await until(() => evens.length + odds.length >= sent.length);
    expect(inOrder(evens)).toEqual(sent.filter((number) => number % 2 === 0));
    expect(inOrder(odds)).toEqual(sent.filter((number) => number % 2 === 1));
    expect(mq.seen.error).toEqual([]);
  });

  it('takes nothing that a stopping broker says for a refusal, under every kind of traffic', async () => {
    const broker = await owned(start(kind, smallQueue));
    const uri = `failover:(${broker.uri})?maxReconnectDelay=100`;
    const [batching, plain] = [await connected(`${uri}&jms.groupCommit=true`), await connected(uri)];
    const parked = plain.sendAll('full', numbers(200));
    const loads = [traffic(batching, 'batched'), traffic(plain, 'plain'), traffic(plain, 'topic://news')];
    let isChurning = true;
    const churn = (async () => {
      while (isChurning) await (await batching.consume('churn', () => {})).close();
    })();

    for (const _ of numbers(3)) {
      await Promise.all(loads.map((load) => load.flowing()));
      await broker.stop();
      await broker.start();
    }
    isChurning = false;
    const [batched, single] = await Promise.all([...loads.map((load) => load.stop()), churn]);
    const drained = await collectJson(batching, 'full');
    await Promise.all([parked, until(() => drained.length >= 200)]);
    expect(drained).toEqual(numbers(200));
    expect([...batching.seen.error, ...plain.seen.error]).toEqual([]);
    for (const [queue, sent] of Object.entries({ batched, plain: single })) {
      const received = await collectJson(plain, queue);
      await until(() => received.length >= sent.length);
      expect(inOrder(received)).toEqual(sent);
    }
    expect(await browseJson(plain, deadLetterQueueOf(plain))).toEqual([]);
  });
}
