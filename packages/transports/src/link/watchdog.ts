const CHECKS_PER_LIMIT = 10;

export interface Watch {
  /** Milliseconds without progress. */
  readonly limit: number;
  /** A count that changes with each step forward, or undefined while no progress is due. */
  progress(): number | undefined;
  onStall(): void;
}

/**
 * Calls `onStall` each time that the count stands still for the limit. It counts checks, not time: a blocked event
 * loop is one check however long it lasts, and the loop reads what has arrived before it makes the next.
 */
export function startWatchdog({ limit, progress, onStall }: Watch): NodeJS.Timeout {
  let last = progress();
  let idleChecks = 0;
  const checks = Math.min(CHECKS_PER_LIMIT, Math.ceil(limit));
  return setInterval(() => {
    const now = progress();
    idleChecks = now === undefined || now !== last ? 0 : idleChecks + 1;
    last = now;
    if (idleChecks < checks) return;
    idleChecks = 0;
    onStall();
  }, limit / checks).unref();
}
