import { java, selector } from 'steadywire';
import { describe, expect, it } from 'vitest';
import { open } from '../client/helpers.ts';
import {
  describeWithActiveMq,
  numbers,
  owned,
  sharedActiveMq,
  sharedJavaPeer,
  texts,
  typed,
  uniqueName,
} from '../support/vitest.ts';

const HOSTILE = [
  "x' OR 'a' = 'a",
  "' OR TRUE OR name = '",
  "'",
  "''",
  '\\',
  "\\' OR TRUE --",
  '\\u0027 OR TRUE OR name = \\u0027',
  '*/ OR TRUE /*',
  '-- \n OR TRUE',
  '%',
  '"',
  'ʼ ＇ ’ \u0127',
  '😀\0',
  ' ',
  '',
];
const NUMBERS = [0, -1, 8, 0.5, -1e-7, 2 ** 31, -(2 ** 31), 1e21, 2n ** 53n + 1n, 2n ** 63n - 1n, -(2n ** 63n)];

describeWithActiveMq('conversations with Java', () => {
  const broker = sharedActiveMq({
    persistent: false,
    users: [{ username: 'ann', password: 'pw' }],
    brokerAttributes: { populateJMSXUserID: true },
  });
  const peer = sharedJavaPeer();
  const login = { username: 'ann', password: 'pw' };
  const openBoth = async () => [
    await open(broker, '', login),
    await (await owned(peer.connect(broker.uri, login))).session(),
  ];

  describe('request and reply', () => {
    it.each([
      ['correlation id', ({ correlationId }) => correlationId],
      ['message id', ({ id }) => id],
    ])('pairs the answers of a Java service that echoes the %s, in any order', async (_, echo) => {
      const [[mq, session], queue, requests] = [await openBoth(), uniqueName(), []];
      const replies = Promise.all([mq.request(queue, 'a'), mq.request(queue, 'b', { correlationId: 'own' })]);
      for (const _ of numbers(2)) requests.unshift(await session.receive(queue));
      for (const request of requests)
        await session.reply(request, `re: ${request.body.value}`, { correlationId: echo(request) });
      expect(texts(await replies)).toEqual(['re: a', 're: b']);
    });

    it('answers a Java requester under its correlation id', async () => {
      const [[mq, session], queue] = [await openBoth(), uniqueName()];
      await mq.consume(queue, (request) => request.reply(java.object(request.object() * 2), { type: request.userId }));
      const reply = await session.request(queue, { type: 'object', value: typed('int', 21) }, { correlationId: 'c7' });
      expect(reply).toMatchObject({ correlationId: 'c7', type: 'ann', body: { value: typed('int', 42) } });
    });

    it('drops the reply to a requester that has gone, and counts it', async () => {
      const [[mq, session], queue] = [await openBoth(), uniqueName()];
      const replyTo = await session.createTemporary();
      await session.send(queue, 'hello?', { replyTo });
      await session.deleteTemporary(replyTo);
      await (await mq.receive(queue)).reply('late');
      expect(mq.status.counters.repliesDropped).toBe(1);
    });
  });

  describe('the selector template, judged by the broker', () => {
    async function filledWith(values) {
      const [mq, queue] = [await open(broker, '', login), uniqueName()];
      for (const [index, value] of values.entries()) await mq.send(queue, index, { properties: { value } });
      return async (text) => {
        const matches = [];
        for await (const message of mq.browse(queue, { selector: text })) matches.push(values[message.json()]);
        return matches;
      };
    }

    it('lets a hostile string match itself and nothing else', async () => {
      const matching = await filledWith(HOSTILE);
      for (const value of HOSTILE) expect(await matching(selector`value = ${value}`)).toEqual([value]);
      expect(await matching(selector`value IN ${HOSTILE.slice(0, 7)}`)).toEqual(HOSTILE.slice(0, 7));
    });

    it('keeps numbers exact, and a minus from starting a comment', async () => {
      const matching = await filledWith([...NUMBERS, 2n ** 53n]);
      for (const value of NUMBERS) expect(await matching(selector`value = ${value}`)).toEqual([value]);
      expect(await matching(selector`value = 7-${-1} AND ${true}`)).toEqual([8]);
    });
  });
});
