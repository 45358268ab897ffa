import { expect, it } from 'vitest';
import { owned, runNode, runScript } from './support/vitest.ts';

it('the demo kills the broker in use, switches, and loses nothing', async () => {
  const { code, lines, stderr } = await owned(runNode('examples/demo.ts')).exited;
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  expect(lines.slice(1, 3)).toEqual([
    expect.stringMatching(/^Streaming 20000 numbered messages through broker-1/),
    expect.stringMatching(/^Killing broker-1 \(SIGKILL\) with [1-9]\d* sends unconfirmed$/),
  ]);
  expect(lines.slice(3).toSorted()).toEqual([
    expect.stringMatching(/^The consumer switched to broker-2 .* \d+ ms after the kill$/),
    expect.stringMatching(/^The producer switched to broker-2 /),
    'sent 20000, received 20000, lost 0, doubled 0',
  ]);
});

it('the demo counts what a faulty client loses and doubles, and fails', async () => {
  const script = `
    import { Client } from './packages/client/src/index.ts';
    const { consume } = Client.prototype;
    Client.prototype.consume = function (destination, handler) {
      return consume.call(this, destination, (message) => {
        const times = { 7: 0, 8: 0, 15000: 2 }[message.text()] ?? 1;
        for (let time = 0; time < times; time++) handler(message);
      });
    };
    await import('./examples/demo.ts');`;
  const { code, lines } = await owned(runScript(script)).exited;
  expect([code, lines.at(-1)]).toEqual([1, 'sent 20000, received 19999, lost 2, doubled 1']);
});
