// A durable subscriber begins a backlog one message at a time, which must not keep it from the messages that it needs.
import { expect, it } from 'vitest';
import { open, take } from '../client/helpers.ts';
import { describeWithActiveMq, numbered, sharedActiveMq, uniqueName, until } from '../support/vitest.ts';

const durable = 'kept';
const redelivery = { nonBlocking: true, initialRedeliveryDelay: 3_600_000 };
const COUNT = 5;

describeWithActiveMq('a durable subscriber at the start of a backlog', () => {
  const broker = sharedActiveMq({ policies: '<policyEntry topic="strict.>" usePrefetchExtension="false"/>' });

  async function withBacklog(prefix, optionsOf = () => ({})) {
    const [mq, topic] = [await open(broker, '', { clientId: uniqueName() }), `topic://${uniqueName(prefix)}`];
    await (await mq.consume(topic, () => {}, { durable })).close();
    for (const text of numbered(COUNT)) await mq.send(topic, text, optionsOf(text));
    return { mq, topic };
  }

  it.each([
    ['the group of a failed message', 'usual', (text) => ({ groupId: text === `${COUNT}` ? 'other' : 'stuck' }), 1],
    ['a failed message, on a broker that gives no credit', 'strict', undefined, COUNT - 1],
  ])('gets past %s', async (_, prefix, optionsOf, handled) => {
    const { mq, topic } = await withBacklog(prefix, optionsOf);
    const seen = [];
    const handler = (message) => (message.text() === '1' ? message.nack() : seen.push(message.text()));
    await mq.consume(topic, handler, { durable, redelivery });
    await until(() => seen.length === handled);
    expect(seen).toEqual(numbered(COUNT).slice(-handled));
  });

  it('widens its prefetch although all its messages could have passed others', async () => {
    const [mq, topic] = [await open(broker, '', { clientId: uniqueName() }), `topic://${uniqueName()}`];
    await mq.consume(topic, () => {}, { durable });
    await mq.sendAll(topic, numbered(110), { persistent: false });
    await until(() => mq.status.counters.acknowledged === 110);
    expect(mq.status.consumers[0].prefetch).toBe(100);
  });

  it('is sent a later message while it holds its first for a manual acknowledgement', async () => {
    const [mq, topic, seen] = [await open(broker, '', { clientId: uniqueName() }), `topic://${uniqueName()}`, []];
    await mq.consume(topic, (message) => void seen.push(message.text()), { durable, ack: 'manual' });
    for (const text of numbered(2)) {
      await mq.send(topic, text);
      await until(() => seen.includes(text));
      await mq.send(uniqueName(), 'confirmed after the resizing');
    }
    expect(seen).toEqual(numbered(2));
  });

  it('gets past an unfinished message, on a broker that gives no credit', async () => {
    const { mq, topic } = await withBacklog('strict');
    const stream = mq.messages(topic, { durable });
    await take(stream, 1);
    for (const text of numbered(COUNT).slice(1)) {
      const [message] = await take(stream, 1);
      expect([message.text(), await message.ack()]).toEqual([text, true]);
    }
  });
});
