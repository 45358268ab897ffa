import { atMost } from '@steadywire/transports';
import { MAX_INT32 } from './checks.ts';
import type { Connection } from './connection.ts';
import { optionsCheck, waitShape } from './schemas.ts';

/** The options of `close`. */
export interface CloseOptions {
  /** Milliseconds to wait for work in progress. Default `jms.closeTimeout`, which is 15,000. */
  readonly timeout?: number | undefined;
}

const checkCloseOptions = optionsCheck<CloseOptions>(() => ({ timeout: waitShape().timeout }));

/** Even when work in progress has used up the time, the disconnect gets this long. */
const DISCONNECT_TIMEOUT = 500;

/** Checks the options of a `close`, and gives its timeout. */
export function closeTimeout(connection: Connection, options: CloseOptions): number {
  checkCloseOptions(options);
  return Math.min(MAX_INT32, options.timeout ?? (connection.options['jms.closeTimeout'] || MAX_INT32));
}

/** The graceful close of a consumer or a client: waits for its work, then disconnects, both within one timeout. */
export async function closeGracefully(
  timeout: number,
  work: Promise<unknown> | undefined,
  disconnect: () => Promise<unknown>,
): Promise<void> {
  const deadline = performance.now() + timeout;
  if (work) await atMost(timeout, work);
  await atMost(Math.max(DISCONNECT_TIMEOUT, deadline - performance.now()), disconnect());
}
