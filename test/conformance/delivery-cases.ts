import { expect, it } from 'vitest';
import { uniqueName } from '../support/index.ts';
import { eventually } from '../support/vitest.ts';
import { sendEach } from './routing-cases.ts';
import { CLASSIC } from './traits.ts';

const KIB_OF_TEXT = 'x'.repeat(1024);
/** A broker skips the turn of a full consumer, and this client's own prefetch starts at 1. */
const ROOMY = { prefetch: 10 };

export function deliveryCases(open, traits = CLASSIC) {
  it('shares a queue among consumers in turn', async () => {
    const [client, queue] = [await open(), uniqueName('turns')];
    const consumers = [await client.subscribe(queue, ROOMY), await client.subscribe(queue, ROOMY)];
    await sendEach(client, queue, '1234');
    const shares = [(await consumers[0].texts(2)).join(''), (await consumers[1].texts(2)).join('')];
    expect(shares.sort()).toEqual(['13', '24']);
  });

  it('sends a consumer no more than its prefetch', async () => {
    const [client, queue] = [await open(), uniqueName('prefetch')];
    await sendEach(client, queue, '12345678');
    await client.subscribe(queue, { prefetch: 2 });
    // ActiveMQ dispatches after it has answered, so the second consumer may be in time to share the first four.
    const rest = await (await client.subscribe(queue)).texts(6);
    expect(rest.join('')).toMatch(/^[1-4]{2}5678$/);
  });

  it('sends a consumer without prefetch only what it asks for', async () => {
    const [client, queue] = [await open(), uniqueName('pull')];
    const puller = await client.subscribe(queue, { prefetch: 0 });
    await sendEach(client, queue, '12');
    expect(await puller.texts(1)).toEqual(['1']);
    expect(await (await client.subscribe(queue)).texts(1)).toEqual(['2']);
  });

  it('redelivers what was not acknowledged, counting only what was seen', async () => {
    const [first, queue] = [await open(), uniqueName('again')];
    await sendEach(first, queue, '123');
    const consumer = await first.subscribe(queue);
    await (await consumer.next()).ack();
    await consumer.next();
    await consumer.close();
    const again = await (await open()).subscribe(queue);
    expect([await again.next(), await again.next()]).toMatchObject([
      { text: '2', redelivered: true, deliveryCount: 2 },
      { text: '3', redelivered: false, deliveryCount: 1 },
    ]);
  });

  it('prefers the consumer of higher priority', async () => {
    const [client, queue] = [await open(), uniqueName('rank')];
    await client.subscribe(queue, { priority: 1 });
    const high = await client.subscribe(queue, { priority: 5 });
    await sendEach(client, queue, '123');
    expect(await high.texts(3)).toEqual(['1', '2', '3']);
  });

  it('serves one exclusive consumer at a time', async () => {
    const [client, queue] = [await open(), uniqueName('exclusive')];
    const subscribe = () => client.subscribe(queue, traits.exclusive);
    const [first, second] = [await subscribe(), await subscribe()];
    await sendEach(client, queue, '123');
    expect(await first.texts(2)).toEqual(['1', '2']);
    await first.close();
    expect(await second.texts(1)).toEqual(['3']);
  });

  it('keeps a message group with one consumer, until that one leaves', async () => {
    const [client, queue] = [await open(), uniqueName('groups')];
    const consumers = [await client.subscribe(queue, ROOMY), await client.subscribe(queue, ROOMY)];
    for (const text of ['a1', 'b1', 'b2', 'a2']) await client.send(queue, text, { groupId: text[0] });
    const shares = await Promise.all(consumers.map(async (each) => (await each.texts(2)).join()));
    expect(shares.toSorted()).toEqual(['a1,a2', 'b1,b2']);
    await consumers[0].close();
    await client.send(queue, 'moved', { groupId: shares[0][0] });
    expect(await consumers[1].texts(1)).toEqual(['moved']);
  });

  it("delivers by priority where the policy says so, and otherwise in the broker's usual order", async () => {
    const client = await open();
    for (const [prefix, expected] of Object.entries({ prioritized: '9441', plain: traits.plainOrder })) {
      const queue = `${prefix}.${uniqueName('q')}`;
      for (const priority of [1, 4, 9, 4]) await client.send(queue, `${priority}`, { priority });
      expect((await (await client.subscribe(queue)).texts(4)).join('')).toBe(expected);
    }
  });

  it('dead-letters a persistent message that expires, and one that is not only where the broker does', async () => {
    const [client, mark] = [await open(), uniqueName('mark')];
    const letters = await client.subscribe(traits.deadLetters, { selector: `mark = '${mark}'` });
    await client.send(`swept.${mark}`, 'fleeting', { ttl: 300, persistent: false, properties: { mark } });
    await client.send(`swept.${mark}`, 'kept', { ttl: 300, properties: { mark } });
    for (const letter of traits.expired) expect(await letters.next()).toMatchObject(letter);
  });

  it('dead-letters a message that its consumer gives up on', async () => {
    const [client, mark] = [await open(), uniqueName('mark')];
    for (const [queue, letters] of [
      [mark, traits.deadLetters],
      [`own-dlq.${mark}`, traits.ownDeadLetters(`own-dlq.${mark}`)],
    ]) {
      const id = await client.send(queue, 'bad', { properties: { mark } });
      await client.reject(queue);
      expect(await (await client.subscribe(letters, { selector: `mark = '${mark}'` })).next()).toMatchObject({
        id,
        ...traits.rejected(letters),
      });
    }
  });

  it("applies a transaction's sends and acknowledgements at its commit, and none after a rollback", async () => {
    const [client, input, output] = [await open(), uniqueName('in'), uniqueName('out')];
    const contents = async () => [await client.browse(input), await client.browse(output)];
    const work = { from: input, sends: [...'ab'].map((text) => [output, text]) };
    await client.send(input, 'job');
    await client.transact('rollback', work);
    expect(await contents()).toEqual([['job'], []]);
    await client.transact('commit', work, async () => expect(await client.browse(output)).toEqual([]));
    expect(await contents()).toEqual([[], ['a', 'b']]);
  });

  it('makes a producer wait for a full queue, and loses nothing', async () => {
    const [producer, client, queue] = [await open(), await open(), `tight.${uniqueName('q')}`];
    const texts = Array.from({ length: 30 }, (_, index) => index + KIB_OF_TEXT);
    let isDone = false;
    const sending = sendEach(producer, queue, texts, { persistent: false }).then(() => {
      isDone = true;
    });
    await eventually(async () => (await client.browse(queue)).length).toBeGreaterThanOrEqual(traits.tightRoom[0]);
    expect((await client.browse(queue)).length).toBeLessThanOrEqual(traits.tightRoom[1]);
    expect(isDone).toBe(false);
    expect(await (await client.subscribe(queue)).texts(30)).toEqual(texts);
    await sending;
  });
}
