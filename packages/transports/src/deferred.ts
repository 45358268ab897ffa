/** A promise with its settling functions, as `Promise.withResolvers` gives from Node 22 on. */
export interface Deferred<T> {
  readonly promise: Promise<T>;
  resolve(value: T): void;
  reject(reason: unknown): void;
}

/** Its rejection is never reported as unhandled: there may rightly be nobody waiting. */
export function deferred<T = void>(): Deferred<T> {
  let resolve!: Deferred<T>['resolve'];
  let reject!: Deferred<T>['reject'];
  const promise = new Promise<T>((...settlers) => {
    [resolve, reject] = settlers;
  });
  promise.catch(() => {});
  return { promise, resolve, reject };
}

/** Waits until the promise settles either way, or the time is up. Leaves no timer behind. */
export async function atMost(milliseconds: number, promise: Promise<unknown>): Promise<void> {
  const done = deferred();
  const timer = setTimeout(done.resolve, milliseconds);
  const finish = (): void => done.resolve();
  promise.then(finish, finish);
  await done.promise;
  clearTimeout(timer);
}
