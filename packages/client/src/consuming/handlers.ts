// What a consumer's options add around the application's handler. One message is a batch of one here.
import { SteadywireError } from '@steadywire/errors';
import type { Transaction } from '../transaction.ts';
import { isThenable } from './handler-scope.ts';
import { deliveryOf, type Message } from './message.ts';

export type Handle = (messages: Message[], transaction?: Transaction) => unknown;

export type RunTransaction = (work: (transaction: Transaction) => Promise<void>) => Promise<void>;

/** Fails a handler that takes too long, and aborts its messages' signals. Nothing can stop the handler itself. */
export function withTimeout(handle: Handle, timeout: number, onTimeout: () => void): Handle {
  return (messages, transaction) => {
    const deadline = performance.now() + timeout;
    const result = handle(messages, transaction);
    if (!isThenable(result)) return result;
    return new Promise((resolve, reject) => {
      const expire = (): void => {
        const error = new SteadywireError('TIMEOUT', `The handlerTimeout of ${timeout} ms is up`);
        reject(error);
        onTimeout();
        for (const message of messages) deliveryOf(message).abort(error, message.deliveryCount);
      };
      // The consumer's link holds the process open, and after its close nothing should.
      const timer = setTimeout(expire, Math.max(0, deadline - performance.now())).unref();
      Promise.resolve(result)
        .then(resolve, reject)
        .finally(() => clearTimeout(timer));
    });
  };
}

/** Runs the handler in a transaction that holds its messages' acknowledgements. */
export function inTransaction(handle: Handle, runTransaction: RunTransaction): Handle {
  return async (messages) => {
    const deliveries = messages.map(deliveryOf);
    const counts = deliveries.map(({ count }) => count);
    for (const delivery of deliveries) delivery.returnsToHandler = true;
    try {
      await runTransaction(async (transaction) => {
        await Promise.all(messages.map((message) => transaction.ack(message)));
        await handle(messages, transaction);
        // No nack, dead letter or retry can be part of a transaction.
        if (deliveries.some(({ verdict }) => verdict))
          throw new SteadywireError('TRANSACTION_ROLLED_BACK', 'The handler gave up on a message');
      });
    } finally {
      for (const [index, delivery] of deliveries.entries())
        if (delivery.count === counts[index]) delivery.returnsToHandler = false;
    }
  };
}
