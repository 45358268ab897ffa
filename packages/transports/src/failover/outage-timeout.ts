import { SteadywireError } from '@steadywire/errors';
import type { SendQueue } from '../sending/send-queue.ts';

/**
 * Failover's `timeout` option: gives up each send that has waited that long for a connection, from now or from when it
 * is made. One timer serves them all. Returns the way to stop it.
 */
export function startOutageTimeout(queue: SendQueue, timeout: number): () => void {
  const downSince = performance.now();
  let timer = setTimeout(expire, timeout);
  let isStopped = false;

  function expire(): void {
    const now = performance.now();
    const cause = new SteadywireError(
      'TIMEOUT',
      `no connection to a broker within ${timeout} ms (failover's timeout option)`,
    );
    let wait = timeout;
    for (const destination of queue.destinations) {
      for (let send = destination.first; send; send = destination.first) {
        const left = Math.max(send.createdAt, downSince) + timeout - now;
        if (left > 0) {
          wait = Math.min(wait, left);
          break;
        }
        send.giveUp(cause);
      }
    }
    // The listener of a send may have stopped it.
    if (!isStopped) timer = setTimeout(expire, Math.ceil(wait));
  }

  return () => {
    isStopped = true;
    clearTimeout(timer);
  };
}
