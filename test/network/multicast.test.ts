import { expect, it } from 'vitest';
import { describeWithActiveMq, describeWithPrivateNetwork, owned, runNode } from '../support/vitest.ts';

async function play(scenario) {
  const { exited } = owned(runNode('test/network/multicast-scenarios.ts', [scenario], { privateNetwork: true }));
  const { code, lines, stderr } = await exited;
  expect([code, lines], stderr).toEqual([0, ['passed']]);
}

describeWithPrivateNetwork('peer://', () => {
  it('joins three processes of one group, and keeps a fourth of another apart', () => play('peers'), 120_000);
  it('hands over what a peer has sent before it leaves', () => play('handover'));
  it('reaches only this machine unless network=true', () => play('reach'));
});

describeWithPrivateNetwork('a multicast:// connector', () => {
  describeWithActiveMq('with ActiveMQ', () => {
    it('finds it and is found by it', () => play('ActiveMQ'));
  });
});
