/** The most that Node's timers take. */
export const LONGEST_DELAY = 2 ** 31 - 1;

/** A timer that does not hold the process open. One too long for Node waits as long as Node can. */
export function startTimer(milliseconds: number, callback: () => void): NodeJS.Timeout {
  return setTimeout(callback, Math.min(Math.max(milliseconds, 0), LONGEST_DELAY)).unref();
}
