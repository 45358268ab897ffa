import { afterEach, beforeEach, describe, expect, it, vi } from 'vitest';
import { closeGracefully } from '../src/closing.ts';

const after = (delay) => new Promise((resolve) => delay < Number.POSITIVE_INFINITY && setTimeout(resolve, delay));
const NEVER = Number.POSITIVE_INFINITY;

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

describe('a graceful close of 2,000 ms', () => {
  it.each([
    [100, 50, [100, 150]],
    [100, NEVER, [100, 2000]],
    [NEVER, NEVER, [2000, 2500]],
  ])('with work of %d ms and a disconnect of %d ms, disconnects and ends at %j', async (work, disconnect, expected) => {
    const [start, times] = [performance.now(), []];
    const note = () => times.push(performance.now() - start);
    void closeGracefully(2000, after(work), () => note() && after(disconnect)).then(note);
    await vi.runAllTimersAsync();
    expect(times).toEqual(expected);
  });
});
