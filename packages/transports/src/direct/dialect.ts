import type { SteadywireError } from '@steadywire/errors';
import type { Command, Message } from '@steadywire/openwire';
import type { PendingSend, SendAttempt } from '../sending/pending-send.ts';
import type { BrokerTransaction, OnResponse } from '../transport.ts';
import type { WriteOptions } from './producers.ts';

/** How to resend a message that the broker may already have. */
export interface ResendPlan {
  /** Whether the broker may drop it by its producer's highest stored sequence. */
  readonly checksSequence: boolean;
  /** Whether it goes under an id that the broker takes for new. Consumers see the old one. */
  readonly hasNewId: boolean;
}

/** Whose message is written outside any transaction, and who hears how that ends. */
export interface SendContext {
  /** The same object for every resend, which the message is not. */
  readonly record: Pick<PendingSend, 'lostAttempt'>;
  readonly onResponse: OnResponse;
  /** For a message that is written later, and turns out then not to be encodable. */
  readonly onUnwritable: (error: SteadywireError) => void;
}

/** What one kind of broker needs of a client that has logged in. Each connection has one, chosen by its `BrokerKind`. */
export interface Dialect {
  /** Whether a transaction on a second connection is a sound way to store many sends. */
  readonly allowsGroupCommit: boolean;
  /** Whether a message may be written while earlier ones to its destination await their responses. */
  mayPipeline(message: Message): boolean;
  /** Rejects if the broker would take the message but not do what it asks. Undefined where that is known to be fine. */
  checkSupport(message: Message): Promise<void> | undefined;
  /** If the message cannot be written yet, resolves when it is time to ask again. */
  prepareFor?(message: Message): Promise<void> | undefined;
  /** Asks whether the broker would take the message at once. Only for a broker that can forget a send that waits. */
  hasRoomFor?(message: Message): Promise<boolean>;
  /** Writes a message outside any transaction. Returns its error if it cannot be encoded. */
  write(message: Message, options: Pick<WriteOptions, 'checkAgainst'> & SendContext): SteadywireError | undefined;
  begin(): BrokerTransaction;
  /** The layers above speak as to Classic. This writes a command's equivalent, and returns as `write` does. */
  translate?(command: Command, onResponse: OnResponse): SteadywireError | undefined;
  /** Whether the layers above should see a command from the broker. It may change it to what Classic would send. */
  accept?(command: Command): boolean;
  /** It is a promise where the broker must be asked. */
  planResend(message: Message, lost: SendAttempt): ResendPlan | Promise<ResendPlan>;
}
