/** Keeps track of the timers that the code in `folder` sets, those that do not hold the process open included. */
export function watchTimers(folder = 'packages'): Disposable & { running(): string[] } {
  const originals = { setTimeout, setInterval };
  const origins = new Map<{ _destroyed: boolean }, string>();
  for (const [name, original] of Object.entries(originals)) {
    globalThis[name] = (...args: Parameters<typeof setTimeout>) => {
      const timer = original(...args);
      const caller = new Error().stack.split('\n')[2];
      if (caller.includes(folder) || caller.includes('p-retry')) origins.set(timer, `${name} ${caller.trim()}`);
      return timer;
    };
  }
  return {
    running: () => [...origins].filter(([timer]) => !timer._destroyed).map(([, origin]) => origin),
    [Symbol.dispose]: () => void Object.assign(globalThis, originals),
  };
}
