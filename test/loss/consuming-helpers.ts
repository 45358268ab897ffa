import { vi } from 'vitest';

/** Makes one synchronous call as if so much time had passed, by both of this process's clocks. */
export function later(milliseconds, call) {
  const { now } = Date;
  const [date, uptime] = [now(), performance.now()];
  const clock = vi.spyOn(performance, 'now').mockReturnValue(uptime + milliseconds);
  Date.now = () => date + milliseconds;
  try {
    return call();
  } finally {
    Date.now = now;
    clock.mockRestore();
  }
}
