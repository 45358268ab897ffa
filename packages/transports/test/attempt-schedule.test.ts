import { describe, expect, it, vi } from 'vitest';
import { AttemptSchedule } from '../src/failover/attempt-schedule.ts';
import { useFakeClock } from './fixtures.ts';

const DEFAULTS = {
  initialReconnectDelay: 10,
  maxReconnectDelay: 30_000,
  useExponentialBackOff: true,
  backOffMultiplier: 2,
};

useFakeClock();

describe('the schedule of attempts', () => {
  it.each([
    ['by default', {}, false, 2000],
    ['with a written maxReconnectDelay', {}, true, 30_000],
    ['with a longer initialReconnectDelay', { initialReconnectDelay: 5000 }, false, 5000],
  ])('bounds the wait between passes %s', (_, changes, isWritten, longest) => {
    expect(new AttemptSchedule({ ...DEFAULTS, ...changes }, isWritten).passes.maxReconnectDelay).toBe(longest);
  });

  it.each([
    [0, 5, 160, 0],
    [0, 20, 30_000, 15_000],
    [1, 20, 30_000, 28_000],
  ])('counts attempts by the documented back-off (random: %i, failures: %i)', (random, failures, longest, wait) => {
    vi.spyOn(Math, 'random').mockReturnValue(random);
    const schedule = new AttemptSchedule(DEFAULTS, false);
    expect([schedule.plan(failures, 10), schedule.timeLeft]).toEqual([longest, wait]);
  });
});
