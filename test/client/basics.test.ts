import { connect } from 'steadywire';
import { expect, it } from 'vitest';
import { describeWithActiveMq, numbers, owned, sharedActiveMq, uniqueName, until } from '../support/vitest.ts';

describeWithActiveMq('sending and receiving', () => {
  const broker = sharedActiveMq();
  const open = () => owned(connect(`failover:(${broker.uri})`));

  it('carries text, bytes and JSON, with their properties', async () => {
    const [mq, queue] = [await open(), uniqueName('bodies')];
    const { id } = await mq.send(queue, 'héllo 😀', { properties: { region: 'eu', size: 3 } });
    await mq.send(`queue://${queue}`, Uint8Array.of(0, 255));
    await mq.send(`/queue/${queue}`, { sku: 7 });

    const text = await mq.receive(queue);
    expect([text.id, text.text(), text.properties]).toEqual([id, 'héllo 😀', { region: 'eu', size: 3 }]);
    expect([...(await mq.receive(queue)).bytes()]).toEqual([0, 255]);
    expect((await mq.receive(queue)).json()).toEqual({ sku: 7 });
    expect(await mq.receive(queue, { timeout: 0 })).toBeUndefined();
  });

  it('delivers a large run once and in order, and leaves the queue empty', async () => {
    const [mq, queue] = [await open(), uniqueName('run')];
    expect(await mq.sendAll(queue, numbers(5000))).toEqual({ count: 5000 });

    const seen = [];
    const consumer = await mq.consume(queue, (message) => void seen.push(message.json()));
    await until(() => seen.length >= 5000);
    await consumer.close();
    expect(seen).toEqual(numbers(5000));
    for await (const left of mq.browse(queue)) expect.unreachable(`${left.text()} was not acknowledged`);
  });

  it('gives a topic message to every subscriber', async () => {
    const [mq, topic] = [await open(), `topic://${uniqueName('news')}`];
    const streams = [mq.messages(topic), mq.messages(topic)];
    await Promise.all(streams.map(({ ready }) => ready));
    await mq.send(topic, 'extra');
    for (const stream of streams) {
      for await (const message of stream) {
        expect(message.text()).toBe('extra');
        break;
      }
    }
  });

  it('gives an unacknowledged message to the next client, marked as redelivered', async () => {
    const [first, queue] = [await open(), uniqueName('unacked')];
    await first.sendAll(queue, ['kept', 'done']);
    await first.receive(queue);
    expect(await (await first.receive(queue)).ack()).toBe(true);
    await first.close();

    const second = await open();
    const again = await second.receive(queue);
    expect([again.text(), again.redelivered]).toEqual(['kept', true]);
    expect(await second.receive(queue, { timeout: 0 })).toBeUndefined();
  });

  it('answers a request from within a transaction', async () => {
    const [mq, queue] = [await open(), uniqueName('double')];
    await mq.consume(queue, (request, tx) => tx.reply(request, request.json() * 2), { ack: 'transacted' });
    const replies = await Promise.all(numbers(20).map((number) => mq.request(queue, number)));
    expect(replies.map((reply) => reply.json())).toEqual(numbers(20).map((number) => number * 2));
  });

  it('refuses calls once it is closed', async () => {
    const mq = await open();
    await Promise.all([mq.close(), mq.close()]);
    expect(mq.status.state).toBe('closed');
    await expect(mq.send('late', 'x')).rejects.toMatchObject({ code: 'CLOSED', outcome: 'not-sent' });
    await expect(mq.receive('late')).rejects.toMatchObject({ code: 'CLOSED' });
  });
});
