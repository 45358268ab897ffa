// Free of vitest, so that scripts which tests run in child processes can wait in the same way.
import { setTimeout as sleep } from 'node:timers/promises';

/** How long a test waits for something to happen, and how often it looks, in ms. Long enough for a loaded machine. */
export const PATIENCE = { timeout: 40_000, interval: 5 };

/** Polls a condition, which may be async, and resolves with its first truthy result. */
export async function until<T>(condition: () => T, timeout = PATIENCE.timeout): Promise<Awaited<T>> {
  // Made here, so that its stack names the caller.
  const timedOut = new Error(`Still false after ${timeout} ms: ${condition}`);
  const deadline = performance.now() + timeout;
  while (performance.now() < deadline) {
    const result = await condition();
    if (result) return result;
    await sleep(PATIENCE.interval);
  }
  throw timedOut;
}

/** What the emitter next emits under this name. Unlike `events.once`, it does not listen for `error`. */
export const next = (emitter, event: string) => new Promise((resolve) => emitter.once(event, resolve));

/** What the promise rejects with. It rejects if the promise resolves. */
export const failureOf = (promise: Promise<unknown>) =>
  promise.then(
    () => Promise.reject(new Error('The promise resolved, but it should have been rejected')),
    (error) => error,
  );
