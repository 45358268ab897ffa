import { describe, expect, it, vi } from 'vitest';
import { longestDelay, restingTime, retryWithBackoff } from '../src/backoff.ts';
import { CLOSED, LOST, useFakeClock } from './fixtures.ts';

const POLICY = {
  initialReconnectDelay: 100,
  maxReconnectDelay: 1000,
  useExponentialBackOff: true,
  backOffMultiplier: 2,
};

/** Fails six times. Gives the wait before each attempt, and the longest delay that each was told would follow. */
async function outage(random, options = {}) {
  vi.spyOn(Math, 'random').mockReturnValue(random);
  const [waits, told] = [[], []];
  let last = performance.now();
  const attempt = async (nextDelay) => {
    waits.push(performance.now() - last);
    last = performance.now();
    if (told.push(nextDelay) <= 6) throw LOST;
  };
  const retrying = retryWithBackoff(attempt, { policy: POLICY, signal: new AbortController().signal, ...options });
  await vi.runAllTimersAsync();
  await retrying;
  return { waits, told };
}

useFakeClock();

describe('the back-off', () => {
  it.each([
    [{}, [100, 200, 800, 1000, 1000]],
    [{ useExponentialBackOff: false }, [100, 100, 100, 100, 100]],
    [{ initialReconnectDelay: 0 }, [1, 2, 8, 16, 1000]],
    [{ maxReconnectDelay: 0 }, [1, 1, 1, 1, 1]],
  ])('with %j has longest delays of %j', (changes, delays) => {
    expect([1, 2, 4, 5, 5000].map((failures) => longestDelay({ ...POLICY, ...changes }, failures))).toEqual(delays);
  });

  it.each([0, 0.3, 0.999])('waits between half and all of what it announces (random: %f)', async (random) => {
    const { waits, told } = await outage(random);
    expect([waits[0], told]).toEqual([0, [100, 200, 400, 800, 1000, 1000, 1000]]);
    for (const [index, wait] of waits.slice(1).entries()) {
      expect(wait).toBeGreaterThanOrEqual(told[index] / 2);
      expect(wait).toBeLessThanOrEqual(told[index]);
    }
  });

  it('keeps clients apart, at the cap too', async () => {
    const [one, another] = [await outage(0.2), await outage(0.8)];
    expect([one.waits[1], another.waits[1], one.waits[6], another.waits[6]]).toEqual([60, 90, 900, 600]);
  });

  it('waits before the first attempt after a failure', async () => {
    const { waits, told } = await outage(0, { after: LOST });
    expect([waits[0], told[0]]).toEqual([50, 200]);
  });

  it('ends a wait when its signal aborts', async () => {
    const [controller, attempt] = [new AbortController(), vi.fn().mockRejectedValue(LOST)];
    const retrying = retryWithBackoff(attempt, { policy: POLICY, signal: controller.signal });
    await vi.advanceTimersByTimeAsync(1);
    controller.abort(CLOSED);
    await expect(retrying).rejects.toBe(CLOSED);
    expect([attempt.mock.calls.length, vi.getTimerCount()]).toEqual([1, 0]);
  });

  it('rests an optional improvement for a second, doubling to a minute', () => {
    expect([1, 2, 6, 7, 5000].map(restingTime)).toEqual([1000, 2000, 32_000, 60_000, 60_000]);
  });
});
