import { expect, it } from 'vitest';
import { describeWithActiveMq, describeWithPrivateNetwork, owned, runNode } from '../support/vitest.ts';

/** The process must also end by itself, so nothing may be left open. */
async function play(scenario) {
  const child = owned(runNode('test/discovery/multicast-scenarios.ts', [scenario], { privateNetwork: true }));
  const { code, lines, stderr } = await child.exited;
  expect({ code, lines }, stderr).toEqual({ code: 0, lines: ['passed'] });
}

describeWithPrivateNetwork('multicast discovery', () => {
  describeWithActiveMq('with ActiveMQ', () => {
    it('finds brokers amid noise as they come, die and move', () => play('real brokers'), 120_000);
    it('lets the Java client find our broker', () => play('Java client'));
  });

  it('fans out to a group, and brings a broker that restarts up to date', () => play('fanout'));
  it('names the group and interface, bounds the list, and never drops TLS', () => play('limits'));
});
