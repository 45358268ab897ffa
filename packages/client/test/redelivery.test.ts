import { clientOptions, parseUri } from '@steadywire/uri';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { redeliveryDelay, redeliveryPolicy } from '../src/consuming/redelivery.ts';

function policyOf(settings, given) {
  const query = settings.map((setting) => `jms.redeliveryPolicy.${setting}`).join('&');
  return redeliveryPolicy(clientOptions(parseUri(`tcp://127.0.0.1:1?${query}`)), given);
}

const delays = (policy, count) => Array.from({ length: count }, (_, index) => redeliveryDelay(policy, index + 1));

describe('a redelivery policy', () => {
  it("has ActiveMQ's six tries, a second apart", () => {
    expect(delays(policyOf([]), 7)).toEqual([1000, 1000, 1000, 1000, 1000, 1000, undefined]);
  });

  it('grows up to its limit, and takes options in code over those of the string', () => {
    const policy = policyOf(['useExponentialBackOff=true', 'backOffMultiplier=9', 'maximumRedeliveryDelay=5000'], {
      backOffMultiplier: 2,
    });
    expect(delays(policy, 5)).toEqual([1000, 2000, 4000, 5000, 5000]);
  });

  it('never outgrows a timer when it has no limits', () => {
    expect(redeliveryDelay(policyOf(['useExponentialBackOff=true', 'maximumRedeliveries=-1']), 5000)).toBe(2 ** 31 - 1);
  });

  it('varies either way by collisionAvoidancePercent', () => {
    const random = vi.spyOn(Math, 'random').mockReturnValueOnce(0).mockReturnValueOnce(1);
    onTestFinished(() => random.mockRestore());
    expect(delays(policyOf(['useCollisionAvoidance=true', 'collisionAvoidancePercent=50']), 2)).toEqual([500, 1500]);
  });
});
