// Run by Jest and by Vitest, each of which passes its own names.
module.exports = ({ connect, test, expect, fake }) => {
  test('vm:// works under fake timers, which advance a redelivery', async () => {
    fake.useFakeTimers();
    const mq = await connect('failover:(vm://fake)');
    mq.on('error', () => {});
    const handler = async (message) => {
      if (message.deliveryCount === 1) throw new Error('Not yet');
      await mq.send('done', message.text());
    };
    await mq.consume('jobs', handler, { redelivery: { initialRedeliveryDelay: 3_600_000 } });
    await mq.consume('echo', (request) => request.reply(request.text()));
    const failed = new Promise((resolve) => mq.once('error', resolve));
    await mq.transaction((tx) => tx.send('jobs', 'tea'));
    await failed;
    expect((await mq.request('echo', 'hello')).text()).toBe('hello');
    await fake.advanceTimersByTimeAsync(3_600_000);
    const done = await mq.receive('done');
    expect([done.text(), await done.ack()]).toEqual(['tea', true]);
    await mq.close();
  }, 60_000);
};
