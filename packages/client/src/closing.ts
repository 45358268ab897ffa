import { MAX_INT32, type Rules } from './checks.ts';
import type { Connection } from './connection.ts';
import { WAIT_RULES } from './wait.ts';

/** The options of `close`. */
export interface CloseOptions {
  /** Milliseconds to wait for work in progress. Default `jms.closeTimeout`, which is 15,000. */
  readonly timeout?: number | undefined;
}

export const CLOSE_RULES: Rules<CloseOptions> = { timeout: WAIT_RULES.timeout };

/** Even when work in progress has used up the time, the last words to the broker get this long. */
export const GOODBYE_TIMEOUT = 500;

export function closeTimeout(connection: Connection, { timeout }: CloseOptions): number {
  return Math.min(MAX_INT32, timeout ?? (connection.options['jms.closeTimeout'] || MAX_INT32));
}
