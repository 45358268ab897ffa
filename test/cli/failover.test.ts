import { connect } from 'steadywire';
import { expect, it } from 'vitest';
import { type ActiveMq, describeWithActiveMq, owned, startActiveMq, startActiveMqPair } from '../support/vitest.ts';
import { commandsFor, countsIn, numbered, printed } from './commands.ts';

/** Kills the broker once it has stored a message with the given text, with more on their way to it. */
async function killOnceStored(broker: ActiveMq, text: string): Promise<void> {
  await using watcher = await connect(`failover:(${broker.uri})`);
  for await (const message of watcher.messages('copy')) {
    if (message.text() === text) return await broker.kill();
    void message.ack();
  }
}

describeWithActiveMq('mq-send when its broker is killed midway', () => {
  // The copy shows how far the broker has got, without a consumer on the queue itself.
  const xml = `<destinationInterceptors><virtualDestinationInterceptor><virtualDestinations>
    <compositeQueue name="numbers" forwardOnly="false"><forwardTo><queue physicalName="copy"/></forwardTo></compositeQueue>
  </virtualDestinations></virtualDestinationInterceptor></destinationInterceptors>`;

  it('exits 0 with a standby, and mq-recv then prints every line once, in order', async () => {
    const pair = await owned(startActiveMqPair({ xml }));
    const { shell, recv, contents } = commandsFor(() => pair.uri);
    const sender = shell('seq 20000 | mq send numbers');
    await killOnceStored(pair.brokers[0], '5000');
    await printed(sender);
    expect(sender.stderr).toMatch(new RegExp(`Link lost[^]*Connected to ${pair.brokers[1].uri}`));
    expect(await printed(recv(['numbers', '--count', '20000']))).toEqual(numbered(20_000));
    expect(await contents('numbers')).toEqual([]);
  });

  it('fails with true counts when no broker is left, having read no faster than it could send', async () => {
    const broker = await owned(startActiveMq({ xml }));
    const { send, recv } = commandsFor(() => `failover:(${broker.uri})?maxReconnectAttempts=7`);
    const sender = send(['numbers']);
    const lines = numbered(30_000).map((text) => text.padEnd(200));
    let written = 0;
    const feed = (error?: Error | null): void => {
      if (error || written === lines.length) return;
      written += 100;
      sender.process.stdin.write(`${lines.slice(written - 100, written).join('\n')}\n`, feed);
    };
    feed();
    await killOnceStored(broker, lines[4999]);

    const { code, stderr } = await sender.exited;
    const { confirmed, notSent, unknown } = countsIn(stderr);
    expect([code, stderr]).toEqual([3, expect.stringContaining('any further input was not sent')]);
    expect(Math.min(confirmed, notSent + unknown)).toBeGreaterThan(0);
    expect(written - confirmed).toBeLessThan(8000);

    await broker.start();
    const stored = await printed(recv(['numbers', '--count', String(confirmed)]));
    stored.push(...(await printed(recv(['numbers', '--timeout', '500']))));
    expect(stored).toEqual(lines.slice(0, stored.length));
    expect(stored.length).toBeLessThanOrEqual(confirmed + unknown);
  });
});
