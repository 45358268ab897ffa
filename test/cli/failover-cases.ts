import { startFaultProxy } from '@steadywire/testing';
import { expect, it } from 'vitest';
import { type JvmBroker, numbered, owned } from '../support/vitest.ts';
import { commandsFor, countsIn, printed } from './commands.ts';

/** An address for the broker, which is killed as the 2,000th message is on its way to it. */
async function doomed(broker: JvmBroker): Promise<string> {
  const proxy = await owned(startFaultProxy(broker.uri));
  let sends = 0;
  proxy.onFrame(({ decode }) => (decode().kind === 'Message' && ++sends === 2000 ? broker.kill() : undefined));
  return proxy.uri;
}

export function failoverCases(startPair, startBroker) {
  it('exits 0 with a standby, and mq-recv then prints every line once, in order', async () => {
    const pair = await owned(startPair());
    const { shell, recv, contents } = commandsFor(() => pair.uri);
    const url = `failover:(${await doomed(pair.brokers[0])},${pair.brokers[1].uri})`;
    const sender = shell(`seq 4000 | mq send numbers --url '${url}'`);
    await printed(sender);
    expect(sender.stderr).toMatch(new RegExp(`Connection lost[^]*Connected to ${pair.brokers[1].uri}`));
    expect(await printed(recv(['numbers', '--count', '4000']))).toEqual(numbered(4000));
    expect(await contents('numbers')).toEqual([]);
  });

  it('fails with true counts when no broker is left, having read no faster than it could send', async () => {
    const broker = await owned(startBroker());
    const { send, recv } = commandsFor(() => broker.uri);
    const sender = send(['numbers', '--url', `failover:(${await doomed(broker)})?maxReconnectAttempts=3`]);
    const lines = numbered(30_000).map((text) => text.padEnd(200));
    let written = 0;
    const feed = (error?: Error | null): void => {
      if (error || written === lines.length) return;
      written += 100;
      sender.process.stdin.write(`${lines.slice(written - 100, written).join('\n')}\n`, feed);
    };
    feed();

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
}
