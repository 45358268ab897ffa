import { deferred } from '@steadywire/transports';
import { onTestFinished } from 'vitest';
import { numbered, uniqueName } from '../support/vitest.ts';

export const QUICK = { initialRedeliveryDelay: 5, redeliveryDelay: 5 };

/** A promise for handlers to wait on. It opens by itself when the test ends. */
export function gate() {
  const { promise, resolve } = deferred();
  onTestFinished(() => resolve());
  return { opened: promise, open: resolve };
}

/** A new queue that holds the texts 1 to `count`. */
export async function backlog(mq, count, options = {}) {
  const queue = uniqueName();
  await mq.sendAll(queue, numbered(count), { persistent: false, ...options });
  return queue;
}

export const statusOf = (mq) => mq.status.consumers[0];

export const sorted = (texts) => texts.toSorted((a, b) => a - b);

/** Holds the event loop, as synchronous work does. */
export const block = (milliseconds) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, milliseconds);
