import { startFaultProxy } from '@steadywire/testing';
import { connect } from 'steadywire';
import { startBroker } from 'steadywire/broker';
import { expect, it } from 'vitest';
import { deadLettersOf } from '../client/helpers.ts';
import { describeWithActiveMq, next, owned, sharedActiveMq, uniqueName, until } from '../support/vitest.ts';
import { blockingWorker } from './blocking-worker.ts';

// They wait side by side, since the defaults are what is under test.
describeWithActiveMq('with default settings', () => {
  const broker = sharedActiveMq({
    xml: '<systemUsage><systemUsage><storeUsage><storeUsage limit="1 mb"/></storeUsage></systemUsage></systemUsage>',
    storeAttributes: { journalMaxFileLength: '256kb' },
  });
  const roomy = sharedActiveMq({ persistent: false });

  it.concurrent.for(['ActiveMQ', 'the bundled broker'])(
    'synchronous work of 25 s costs no link to %s',
    async (name) => {
      await using bundled = await startBroker();
      // Blocks that begin at different points between two keep-alives.
      const uri = name === 'ActiveMQ' ? roomy.uri : bundled.uri;
      const source = (wait) =>
        `setTimeout(async () => { block(25_000); await mq.send('q', 'x'); await mq.close(); }, ${wait});`;
      const exits = await Promise.all(
        [0, 2000].map((wait) => blockingWorker(`failover:(${uri})`, source(wait)).exited),
      );
      expect(exits.map(({ code, lines }) => [code, lines])).toEqual([
        [0, []],
        [0, []],
      ]);
    },
  );

  it.concurrent('a silent address is left, by a limit of under 12 s', async () => {
    await using proxy = await startFaultProxy(roomy.uri);
    await using mq = await connect(`failover:(${proxy.uri})`);
    proxy.mute();
    expect((await next(mq, 'interrupted')).cause.message).toContain('silent for 10800 ms');
  });

  it.concurrent('a broker that is blocked on a full store is not taken for dead', async () => {
    const mq = await connect(`failover:(${broker.uri})`);
    const send = () =>
      mq.send('full', Buffer.alloc(200_000), { timeout: 22_000 }).then(
        () => undefined,
        (error) => error,
      );
    let failure = await send();
    while (!failure) failure = await send();
    const { interruptions } = mq.status.counters;
    await mq.close({ timeout: 0 });
    expect([failure.code, interruptions]).toEqual(['TIMEOUT', 0]);
  });

  it.concurrent('a transacted handler that blocks its link to death keeps to its limit, and the cause says so', async () => {
    const queue = uniqueName();
    await using mq = await connect(roomy.uri);
    await mq.sendAll(queue, ['heavy', 'light']);
    await using child = blockingWorker(
      `failover:(${roomy.uri}?wireFormat.maxInactivityDuration=1000)`,
      `await mq.consume('${queue}', (message) => {
        console.log(message.text());
        if (message.text() === 'heavy') block(4500);
      }, { ack: 'transacted', redelivery: { maximumRedeliveries: 1, initialRedeliveryDelay: 0 } });`,
    );
    await until(() => child.lines.includes('light') || child.lines.length > 5);
    const cause = expect.stringMatching(/event loop was blocked for \d+ ms/);
    expect(child.lines).toEqual(['heavy', cause, 'heavy', cause, 'light']);
    expect(await until(async () => (await deadLettersOf(mq, queue))[0])).toBe('heavy');
  });

  it('a client looks for its broker between attempts, and keeps the patience of its back-off', async () => {
    const proxy = await owned(startFaultProxy(roomy.uri));
    // The third attempt is not due for 15 s, and would be the last.
    const mq = await owned(connect(`failover:(${proxy.uri})?backOffMultiplier=3000&maxReconnectAttempts=3`));
    const delays = [];
    let dials = 0;
    mq.on('retrying', ({ delay }) => delays.push(delay));
    proxy.onFrame(({ direction, type }) =>
      type === 1 && direction === 'toBroker' && ++dials <= 3 ? 'cut' : undefined,
    );
    await mq.send('q', 'useful work');
    proxy.cut();
    await next(mq, 'resumed');
    expect([dials, delays]).toEqual([4, [10, 30_000]]);
  });
});
