import { expect, it } from 'vitest';
import { describeWithActiveMq, owned, sharedJavaPeer, until } from '../support/vitest.ts';
import { bridged } from './support.ts';

describeWithActiveMq('Java clients on bridged brokers', () => {
  const peer = sharedJavaPeer();
  const sessionOn = async ({ uri }, login) => (await owned(peer.connect(uri, login))).session('auto');

  // Java refuses to send to a temporary queue that its own broker has not announced.
  it('request and reply', async () => {
    const { a, b } = await bridged({ duplex: true });
    const [asking, answering] = [await sessionOn(a), await sessionOn(b)];
    const answer = asking.request('ping', 'ping');
    await answering.reply(await answering.receive('ping'), 'pong');
    expect(await answer).toMatchObject({ body: { value: 'pong' } });
  });

  it('subscribe durably, and unsubscribe', async () => {
    const { a, b } = await bridged();
    const session = await sessionOn(b, { clientId: 'reader' });
    await (await session.consumer('topic://news', { durable: 'd' })).close();
    await until(() => a.consumers('topic://news') === 1);
    await a.mq.send('topic://news', 'while away');
    const consumer = await session.consumer('topic://news', { durable: 'd' });
    expect(await consumer.drain(1)).toEqual(['while away']);
    await consumer.close();
    await session.unsubscribe('d');
    await until(() => a.consumers('topic://news') === 0);
  });
});
