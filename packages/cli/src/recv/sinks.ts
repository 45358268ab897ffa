import type { Message, Transaction } from '@steadywire/client';
import { messageOf, SteadywireError } from '@steadywire/errors';
import { Exit, Failure } from '../common/failure.ts';
import { Output, type Piece } from '../common/output.ts';
import type { CliSession } from '../common/session.ts';
import type { View } from '../records/views.ts';

/** A write that fails leaves all its messages on the broker, though some may have been printed. This bounds them. */
const WRITE_SIZE = 32 * 1024;

/** How many messages have been dealt with, and how many could not be and stay on the broker. */
export interface Counts {
  done: number;
  left: number;
}

/** Deals with a batch of messages, and acknowledges those that it is done with. */
export type Sink = (batch: Message[]) => Promise<void>;

function leave({ progress }: CliSession, counts: Counts, message: Message, reason: string): void {
  counts.left++;
  progress.note(`Left ${message.id} on ${message.destination}: ${reason}`);
}

/** Prints messages, and acknowledges each only once it has been written. */
export function printingSink(session: CliSession, counts: Counts, view: View): Sink {
  const output = new Output(session.progress);
  return async (batch) => {
    for (let next = 0; next < batch.length && !session.stopping.aborted; ) {
      const pieces: Piece[] = [];
      const shown: Message[] = [];
      for (let size = 0; size < WRITE_SIZE && next < batch.length; ) {
        const message = batch[next++] as Message;
        try {
          const piece = view.show(message);
          pieces.push(piece, view.terminator);
          shown.push(message);
          size += piece.length;
        } catch (error) {
          leave(session, counts, message, messageOf(error));
        }
      }
      await output.write(pieces);
      for (const message of shown) void message.ack();
      counts.done += shown.length;
    }
  };
}

export interface Move {
  /** Undefined for a message that has nowhere to go. */
  destinationOf(message: Message): string | undefined;
  /** Whether no more than a certain number may be moved, so that a commit in doubt must end the run. */
  readonly isCounted: boolean;
}

/** Sends each batch on and acknowledges it in one transaction. After a lost link, what did not move comes again. */
export function movingSink(session: CliSession, counts: Counts, { destinationOf, isCounted }: Move): Sink {
  const { client, progress } = session;

  async function move(transaction: Transaction, batch: Message[]): Promise<number> {
    const moving = batch.filter((message) => {
      if (message.stale) void message.nack();
      else if (message.bodyType === 'blob') leave(session, counts, message, 'a BlobMessage cannot be sent on');
      else if (!destinationOf(message)) leave(session, counts, message, 'it has no original destination');
      else return true;
      return false;
    });
    // Acknowledge all before sending any: a failed transaction redelivers only the messages that it acknowledged.
    await Promise.all([
      ...moving.map((message) => transaction.ack(message)),
      ...moving.map((message) => transaction.send(destinationOf(message) as string, message)),
    ]);
    return moving.length;
  }

  return async (batch) => {
    const { interruptions } = client.status.counters;
    try {
      const moved = await client.transaction((transaction) => move(transaction, batch));
      counts.done += moved;
    } catch (error) {
      const isInDoubt = error instanceof SteadywireError && error.code === 'TRANSACTION_UNKNOWN';
      const doubt = `The link was lost in a commit. Its ${batch.length} messages have all moved or all stayed, and are not counted`;
      if (isInDoubt && isCounted) throw new Failure(Exit.failed, doubt);
      if (isInDoubt) progress.note(doubt);
      else if (client.status.counters.interruptions === interruptions) throw error;
    }
  };
}
