import { SteadywireError } from '@steadywire/errors';
import { duration, type Rules } from './checks.ts';

/** The two ways to bound a wait. */
export interface WaitOptions {
  /** Milliseconds to wait at most. */
  readonly timeout?: number | undefined;
  /** Ends the wait when aborted. */
  readonly signal?: AbortSignal | undefined;
}

export const WAIT_RULES: Rules<WaitOptions> = {
  timeout: { ...duration, test: (value) => value === Number.POSITIVE_INFINITY || duration.test(value) },
  signal: { expected: 'an AbortSignal', test: (value) => value instanceof AbortSignal },
};

export function aborted(signal: AbortSignal): SteadywireError {
  return new SteadywireError('ABORTED', 'The wait was aborted', { cause: signal.reason });
}

// One listener per signal, however many waits share it: Node warns beyond ten, and adding one takes linear time.
const waitsBySignal = new WeakMap<AbortSignal, Set<() => void>>();

/** Calls back when the signal aborts. Returns the way to stop listening. */
export function onAbort(signal: AbortSignal, listener: () => void): () => void {
  const waits = waitsBySignal.get(signal) ?? new Set();
  if (!waitsBySignal.has(signal)) {
    waitsBySignal.set(signal, waits);
    signal.addEventListener('abort', () => {
      for (const wait of waits) wait();
    });
  }
  waits.add(listener);
  return () => waits.delete(listener);
}

/**
 * Calls `onLimit` once, when the time is up or the signal aborts. Returns the way to cancel that, if there is a limit.
 * Throws if the signal has already aborted.
 */
export function limitWait(
  { timeout, signal }: WaitOptions,
  onLimit: (error: SteadywireError) => void,
): (() => void) | undefined {
  const isTimed = timeout !== undefined && timeout !== Number.POSITIVE_INFINITY;
  if (!isTimed && !signal) return undefined;
  if (signal?.aborted) throw aborted(signal);
  const end = (error: SteadywireError): void => {
    cancel();
    onLimit(error);
  };
  const timer = isTimed
    ? setTimeout(() => end(new SteadywireError('TIMEOUT', `Timed out after ${timeout} ms`)), timeout)
    : undefined;
  const stopListening = signal && onAbort(signal, () => end(aborted(signal)));
  const cancel = (): void => {
    clearTimeout(timer);
    stopListening?.();
  };
  return cancel;
}

// One reaction per promise, however many waits share it: a reaction cannot be removed, so timed-out waits would pile up.
const waitsByPromise = new WeakMap<Promise<unknown>, Set<() => void>>();

/** The promise's result, or a rejection once the wait's limit is reached. */
export function within<T>(options: WaitOptions, promise: Promise<T>): Promise<T> {
  if (!options.signal && (options.timeout ?? Number.POSITIVE_INFINITY) === Number.POSITIVE_INFINITY) return promise;
  const waits = waitsByPromise.get(promise) ?? watchPromise(promise);
  return new Promise((resolve, reject) => {
    const cancel = limitWait(options, (error) => {
      waits.delete(settle);
      reject(error);
    });
    const settle = (): void => {
      cancel?.();
      resolve(promise);
    };
    waits.add(settle);
  });
}

function watchPromise(promise: Promise<unknown>): Set<() => void> {
  const waits = new Set<() => void>();
  const settleAll = (): void => {
    waitsByPromise.delete(promise);
    for (const settle of waits) settle();
  };
  waitsByPromise.set(promise, waits);
  promise.then(settleAll, settleAll);
  return waits;
}

/** For a call that waits several times: gives what is left of its limit. */
export function countDown({ timeout = Number.POSITIVE_INFINITY, signal }: WaitOptions): () => WaitOptions {
  const deadline = performance.now() + timeout;
  return () => ({ timeout: Math.max(0, Math.ceil(deadline - performance.now())), signal });
}
