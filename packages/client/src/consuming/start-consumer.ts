import { invalidArgument } from '../checks.ts';
import type { Target } from '../destination.ts';
import type { Transaction } from '../transaction.ts';
import type { BatchOptions } from './consume-options.ts';
import type { Consumer, TransactedBatchHandler, TransactedHandler } from './consumer.ts';
import { HandlerPool } from './handler-pool.ts';
import { HandlerMarker } from './handler-scope.ts';
import { type Handle, inTransaction, type RunTransaction, withTimeout } from './handlers.ts';
import type { Message } from './message.ts';
import type { Subscriptions } from './subscriptions.ts';

const DEFAULT_BATCH = { size: 100, wait: 100 };

export type Work = { readonly each: TransactedHandler } | { readonly batch: TransactedBatchHandler };

/** Puts a `consume` or a `consumeBatch` together from its checked options. */
export function startConsumer(
  subscriptions: Subscriptions,
  runTransaction: RunTransaction,
  target: Target,
  work: Work,
  options: BatchOptions,
): Promise<Consumer> {
  const { ack = 'auto', concurrency = 1, handlerTimeout, rateLimit, circuitBreaker } = options;
  const { size = DEFAULT_BATCH.size, wait = DEFAULT_BATCH.wait } = options;
  const marker = new HandlerMarker();
  let handle = asHandle(work, marker, { awaits: handlerTimeout !== undefined || ack === 'transacted' });
  if (handlerTimeout !== undefined) {
    handle = withTimeout(handle, handlerTimeout, () => {
      subscriptions.connection.counters.handlerTimeouts++;
      // It counts towards the pace, or a worker whose handlers all hang would keep what it took while it was fast.
      subscription.noteWork(0, handlerTimeout);
    });
  }
  if (ack === 'transacted') handle = inTransaction(handle, runTransaction);

  const isBatch = 'batch' in work;
  const subscription = subscriptions.open(target, options, 'consumer', concurrency * (isBatch ? size : 1));
  // A batch could never fill beyond a prefetch that the user has given.
  const fixedPrefetch = subscription.isAdaptive ? 0 : subscription.info.prefetchSize;
  return new HandlerPool(subscription, {
    handle,
    marker,
    crashGuard: subscriptions.crashGuard,
    concurrency,
    acknowledgesOnReturn: ack === 'auto',
    batch: isBatch ? { size: Math.min(size, fixedPrefetch || size), wait } : undefined,
    rateLimit,
    circuitBreaker,
  }).start(options);
}

export function assertHandler(call: string, handler: unknown): void {
  if (typeof handler !== 'function')
    throw invalidArgument(`${call} takes a destination, a handler function, and then options`);
}

function asHandle(work: Work, marker: HandlerMarker, marking: { awaits: boolean }): Handle {
  if ('each' in work) {
    const each = marker.mark(work.each, marking);
    return (messages, transaction) => each(messages[0] as Message, transaction as Transaction);
  }
  const batch = marker.mark(work.batch, marking);
  // A copy, since the handler may change its array.
  return (messages, transaction) => batch([...messages], transaction as Transaction);
}
