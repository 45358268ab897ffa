import type { Message, MessageOptions, Transaction } from '@steadywire/client';
import { messageOf, SteadywireError } from '@steadywire/errors';
import { Exit, Failure } from '../common/failure.ts';
import { Output, type Piece } from '../common/output.ts';
import type { CliSession } from '../common/session.ts';
import type { View } from '../records/views.ts';

/** A write that fails leaves all its messages on the broker, though some may have been printed. This bounds them. */
const WRITE_SIZE = 32 * 1024;
/** Beyond this many, messages that are left are only counted. */
const MAX_LEFT_NAMED = 20;

/** How many messages have been dealt with, and how many could not be and stay on the broker. */
export class Counts {
  done = 0;
  left = 0;
  /** How the ids of the copies that this command has sent begin. */
  readonly #producers = new Set<string>();

  noteCopy(id: string): void {
    this.#producers.add(id.slice(0, id.lastIndexOf(':')));
  }

  /** Whether a message is one that this command has sent, come back. */
  isOwn({ id }: Message): boolean {
    return this.#producers.has(id.slice(0, id.lastIndexOf(':')));
  }
}

/** Deals with a batch of messages, and acknowledges those that it is done with. */
export type Sink = (batch: Message[]) => Promise<void>;

export function leave({ progress }: CliSession, counts: Counts, message: Message, reason: string): void {
  if (++counts.left <= MAX_LEFT_NAMED) progress.note(`Left ${message.id} on ${message.destination}: ${reason}`);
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

/** Acknowledges messages unread. */
export function purgingSink(counts: Counts): Sink {
  return async (batch) => {
    for (const message of batch) void message.ack();
    counts.done += batch.length;
  };
}

/** A copy has no origin unless it is given one, and a dead letter needs its own to be replayed. */
export function keptHeaders({ originalDestination }: Message): MessageOptions {
  return { originalDestination };
}

/** Where a message goes, or why it must stay. */
export type Route = (message: Message) => { destination: string; options?: MessageOptions } | { refusal: string };

export interface Move {
  readonly route: Route;
  /** Whether no more than a certain number may be moved, so that a commit in doubt must end the run. */
  readonly isCounted: boolean;
}

/** Sends each batch on and acknowledges it in one transaction. After a lost link, what did not move comes again. */
export function movingSink(session: CliSession, counts: Counts, { route, isCounted }: Move): Sink {
  const { client, progress } = session;

  async function move(transaction: Transaction, batch: Message[]): Promise<number> {
    const moving = batch.flatMap((message) => {
      const way = route(message);
      if (message.stale) void message.nack();
      else if (message.bodyType === 'blob') leave(session, counts, message, 'a BlobMessage cannot be sent on');
      else if ('refusal' in way) leave(session, counts, message, way.refusal);
      else return { message, ...way };
      return [];
    });
    // Acknowledge all before sending any: a failed transaction redelivers only the messages that it acknowledged.
    await Promise.all([
      ...moving.map(({ message }) => transaction.ack(message)),
      ...moving.map(async ({ message, destination, options }) =>
        counts.noteCopy((await transaction.send(destination, message, options)).id),
      ),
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
      const doubt = `The connection was lost in a commit. Its ${batch.length} messages have all moved or all stayed, and are not counted`;
      if (isInDoubt && isCounted) throw new Failure(Exit.failed, doubt);
      if (isInDoubt) progress.note(doubt);
      else if (client.status.counters.interruptions === interruptions) throw error;
    }
  };
}
