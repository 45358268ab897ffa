import type { SteadywireError } from '@steadywire/errors';
import type { CloseOptions } from '../closing.ts';
import type { Transaction } from '../transaction.ts';
import type { Message } from './message.ts';

/** Handles one message. Returning acknowledges it; throwing has it redelivered, and in the end dead-lettered. */
export type MessageHandler = (message: Message) => unknown;

/** Handles one message within a transaction that holds its acknowledgement. */
export type TransactedHandler = (message: Message, transaction: Transaction) => unknown;

/** Handles a batch. Returning acknowledges it; throwing has it delivered again in halves, until a message fails alone. */
export type BatchHandler = (messages: Message[]) => unknown;

/** Handles a batch within one transaction that holds all its acknowledgements. */
export type TransactedBatchHandler = (messages: Message[], transaction: Transaction) => unknown;

/** A running `consume` or `consumeBatch`. */
export interface Consumer extends AsyncDisposable {
  /** Whether `pause` is in effect. */
  readonly paused: boolean;
  /** Resolves when the consumer has ended: with nothing after `close`, or with the error that ended it. */
  readonly closed: Promise<SteadywireError | undefined>;
  /** Starts no more handlers until `resume`. Unless `prefetch` was given, a queue gets its waiting messages back. */
  pause(): void;
  /** Undoes `pause`. */
  resume(): void;
  /**
   * Starts no more handlers, waits for the running ones, and gives the rest of the messages back to the broker.
   * Called from one of its own handlers, it resolves at once, and the consumer closes when they have returned.
   */
  close(options?: CloseOptions): Promise<void>;
}
