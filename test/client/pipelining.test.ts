// What need not wait for one round trip after another.
import { expect, it } from 'vitest';
import { collectJson, describeWithActiveMq, numbers, sharedActiveMq, uniqueName, until } from '../support/vitest.ts';
import { drain, openThroughProxy, record, take } from './helpers.ts';

describeWithActiveMq('pipelining', () => {
  const broker = sharedActiveMq({ scheduler: true });
  const withBody = (frames) => frames.filter(({ content }) => content !== null);

  it('writes delayed sends without waiting for responses, or for a plain send in flight', async () => {
    const [{ mq, proxy }, queue] = [await openThroughProxy(broker), uniqueName()];
    const seen = await collectJson(mq, queue);
    await mq.send(queue, 0, { delay: 1 });
    const written = record(proxy, 'Message');
    proxy.hold('toClient');
    const sends = [mq.send(queue, 1), ...numbers(20, 2).map((number) => mq.send(queue, number, { delay: 1 }))];
    await until(() => written.length === 21);
    proxy.release();
    await Promise.all(sends);
    await until(() => seen.length === 22);
    expect(seen.toSorted((a, b) => a - b)).toEqual(numbers(22));
  });

  it.each([
    ['its only consumer feeds it', false, false],
    ['another consumer may have to make room', true, true],
  ])("asks for responses to a transaction's sends as needed, when %s", async (_, hasOtherConsumer, asks) => {
    const [{ mq, proxy }, input, output] = [await openThroughProxy(broker), uniqueName(), uniqueName()];
    await mq.sendAll(input, numbers(10));
    if (hasOtherConsumer) await collectJson(mq, uniqueName());
    const messages = await take(mq.messages(input), 10);
    const written = record(proxy, 'Message');
    await mq.transaction((tx) =>
      Promise.all(messages.flatMap((message) => [tx.ack(message), tx.send(output, message)])),
    );

    expect(withBody(written).map(({ responseRequired }) => responseRequired)).toEqual(Array(10).fill(asks));
    expect(await drain(mq, output, (message) => message.json())).toEqual(numbers(10));
  });
});
