// The build puts these in place of the globals of the same names. They only yield to the event loop, so a user's fake
// timers must not hold them back, or no call would settle. `setTimeout` stays the global one, for tests to advance.
const timers = process.getBuiltinModule('node:timers');

export const { setImmediate, clearImmediate } = timers;

const settled = Promise.resolve();

export function queueMicrotask(callback: () => void): void {
  void settled.then(callback);
}

// Jest's `enableGlobally` fakes it before any module loads, and keeps the real one out of reach.
const { nextTick: current } = globalThis.process;
const nextTick = 'clock' in current || '_isMockFunction' in current ? setImmediate : current;

export { nextTick as 'process.nextTick' };
