import { AsyncResource } from 'node:async_hooks';

/** The context in which this module was loaded, which has no request's stores. */
const ROOT = new AsyncResource('SteadywireRoot');
const RESOURCE_OPTIONS = { requireManualDestroy: true };
const MAX_FRAMES = 100;

let lastNumber = 0;

export function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as PromiseLike<unknown> | undefined)?.then === 'function';
}

/** Calls in an async context of its own, so that it neither sees nor leaves any AsyncLocalStorage store. */
export function callInCleanContext<Argument>(call: (argument: Argument) => unknown, argument: Argument): unknown {
  return ROOT.runInAsyncScope(createResource).runInAsyncScope(call, undefined, argument);
}

function createResource(): AsyncResource {
  return new AsyncResource('SteadywireHandler', RESOURCE_OPTIONS);
}

/**
 * Tells whether the running code is one consumer's handler, which must not be made to wait for itself. It looks for
 * its own frames in the async stack, since an AsyncLocalStorage would slow every promise of the process before Node 24.
 */
export class HandlerMarker {
  readonly #name = `steadywireHandler${++lastNumber}`;

  get isInHandler(): boolean {
    const { prepareStackTrace, stackTraceLimit } = Error;
    // Reflect does not throw where the intrinsics are frozen.
    Reflect.set(Error, 'stackTraceLimit', MAX_FRAMES);
    Reflect.set(Error, 'prepareStackTrace', (_: Error, frames: NodeJS.CallSite[]) => frames);
    const frames: unknown = new Error().stack;
    Reflect.set(Error, 'stackTraceLimit', stackTraceLimit);
    Reflect.set(Error, 'prepareStackTrace', prepareStackTrace);
    return Array.isArray(frames) && frames.some((frame: NodeJS.CallSite) => frame.getFunctionName() === this.#name);
  }

  /** Marks the call. `awaits` is for a handler whose promise does not itself reach a `watcher`. */
  mark<First, Second>(
    handler: (first: First, second: Second) => unknown,
    { awaits = true } = {},
  ): (first: First, second: Second) => unknown {
    const wait = this.#named(async (result: PromiseLike<unknown>): Promise<unknown> => await result);
    return this.#named((first: First, second: Second): unknown => {
      const result = second === undefined ? (handler as (first: First) => unknown)(first) : handler(first, second);
      return awaits && isThenable(result) ? wait(result) : result;
    });
  }

  /** Makes the function that waits for a handler's promise, and reports how it ended. */
  watcher<Run>(
    onSuccess: (run: Run) => void,
    onFailure: (run: Run, cause: unknown) => void,
  ): (result: PromiseLike<unknown>, run: Run) => Promise<void> {
    return this.#named(async (result: PromiseLike<unknown>, run: Run): Promise<void> => {
      try {
        await result;
      } catch (cause) {
        // Outside this frame, so that a listener to the error is not taken for the handler.
        return queueMicrotask(() => onFailure(run, cause));
      }
      onSuccess(run);
    });
  }

  #named<Named extends object>(named: Named): Named {
    return Object.defineProperty(named, 'name', { value: this.#name });
  }
}
