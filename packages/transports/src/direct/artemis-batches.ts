import type { SteadywireError } from '@steadywire/errors';
import type { Message } from '@steadywire/openwire';
import type { OnResponse } from '../transport.ts';
import type { ArtemisSends } from './artemis-sends.ts';
import {
  ArtemisTransaction,
  hasDuplicateId,
  isDuplicateRefusal,
  type TransactionParts,
} from './artemis-transaction.ts';

const MAX_BATCH = 512;

/** The messages that were written alone, or whose commit was. It outlasts a connection. */
const mayBeStored = new WeakSet<Message>();

interface Send {
  readonly message: Message;
  readonly onResponse: OnResponse;
}

/** The sends to one destination. It has one send or one batch in flight. */
interface Lane {
  readonly name: string;
  readonly waiting: Send[];
  isBusy: boolean;
  /** How many at its head were in a batch that failed, and so go alone. */
  alone: number;
}

/**
 * Keeps the order of the sends outside the application's transactions, by storing those that wait together in one.
 *
 * Artemis reorders plain sends that are pipelined. At a lost link it clears its queue of commands while still reading
 * it, and so can skip some and store a later one. It lets a send pass those that wait at a full address. And it can
 * read a paged message ahead of earlier ones whose commits it has only just seen.
 */
export class ArtemisBatches {
  readonly #parts: TransactionParts;
  readonly #sends: ArtemisSends;
  readonly #lanes = new Map<string, Lane>();
  /** The destinations at which all that an earlier connection wrote is known to be stored. */
  readonly #flushed = new Set<string>();
  #hasTransaction = false;
  #isScheduled = false;

  constructor(parts: TransactionParts, sends: ArtemisSends) {
    this.#parts = parts;
    this.#sends = sends;
  }

  hasRoomFor({ destination: { name } }: Message): boolean {
    return (this.#lanes.get(name)?.waiting.length ?? 0) < MAX_BATCH && !this.#sends.wasFull(name);
  }

  add(message: Message, onResponse: OnResponse): void {
    const { name } = message.destination;
    const lane = this.#lanes.get(name);
    if (lane) lane.waiting.push({ message, onResponse });
    else this.#lanes.set(name, { name, waiting: [{ message, onResponse }], isBusy: false, alone: 0 });
    this.#schedule();
  }

  /** At the end of the turn, when the application has made the sends that follow from the last confirmations. */
  #schedule(): void {
    if (this.#isScheduled) return;
    this.#isScheduled = true;
    setImmediate(this.#drain);
  }

  readonly #drain = (): void => {
    this.#isScheduled = false;
    if (this.#parts.connection.signal.aborted) return;
    const unflushed: Lane[] = [];
    const resending: Lane[] = [];
    const fresh: Lane[] = [];
    for (const lane of this.#lanes.values()) {
      if (lane.isBusy) continue;
      const [first, second] = lane.waiting;
      if (!first) this.#lanes.delete(lane.name);
      else if (lane.alone === 0 && mayBeStored.has(first.message) && !this.#flushed.has(lane.name))
        unflushed.push(lane);
      else if (lane.alone > 0 || !second || !mayShare(first, second) || this.#sends.wasFull(lane.name))
        this.#writePlain(lane, lane.waiting.splice(0, 1));
      else (mayBeStored.has(first.message) ? resending : fresh).push(lane);
    }
    if (this.#hasTransaction) return;
    if (unflushed.length > 0) void this.#flush(unflushed);
    else if (resending.length > 0) void this.#writeBatch(resending, true);
    else if (fresh.length > 0) void this.#writeBatch(fresh, false);
  };

  #writePlain(lane: Lane, sends: readonly Send[]): void {
    let left = sends.length;
    lane.isBusy = true;
    lane.alone = Math.max(0, lane.alone - left);
    for (const { message, onResponse } of sends) {
      mayBeStored.add(message);
      this.#sends.write(message, (error) => {
        onResponse(error);
        if (--left === 0) this.#free(lane);
      });
    }
  }

  /** Artemis confirms a resend at once if it knows the id, though the first copy may not have reached its disk. */
  async #flush(lanes: readonly Lane[]): Promise<void> {
    const samples = lanes.flatMap(({ waiting }) => waiting.slice(0, 1).map(({ message }) => message));
    await this.#transact(lanes, (transaction) => transaction.flush(samples));
    for (const lane of lanes) {
      this.#flushed.add(lane.name);
      this.#free(lane);
    }
  }

  async #writeBatch(lanes: readonly Lane[], isResend: boolean): Promise<void> {
    const share = Math.ceil(MAX_BATCH / lanes.length);
    const parts = lanes.map((lane) => ({ lane, sends: takeAlike(lane.waiting, share) }));
    const messages = parts.flatMap(({ sends }) => sends.map(({ message }) => message));
    let isStored = false;
    const failure = await this.#transact(lanes, async (transaction) => {
      if (!(await transaction.tryWrite(messages))) return;
      for (const message of messages) mayBeStored.add(message);
      await transaction.commit([]);
      isStored = true;
    });
    if (this.#parts.connection.signal.aborted) return;
    // A batch is stored whole or not at all, so after one duplicate the rest should be too, and have no order to keep.
    const wasStoredBefore = isResend && isDuplicateRefusal(failure);
    for (const { lane, sends } of parts) {
      if (isStored) {
        for (const { onResponse } of sends) onResponse(undefined);
        this.#free(lane);
      } else if (wasStoredBefore) {
        this.#writePlain(lane, sends);
      } else {
        lane.waiting.unshift(...sends);
        lane.alone = sends.length;
        this.#free(lane);
      }
    }
  }

  /** Only one is open at a time, since each needs a session. Gives what `work` threw. */
  async #transact(
    lanes: readonly Lane[],
    work: (transaction: ArtemisTransaction) => Promise<void>,
  ): Promise<SteadywireError | undefined> {
    const transaction = new ArtemisTransaction(this.#parts);
    this.#hasTransaction = true;
    for (const lane of lanes) lane.isBusy = true;
    try {
      await work(transaction);
      return undefined;
    } catch (error) {
      transaction.rollback();
      return error as SteadywireError;
    } finally {
      this.#hasTransaction = false;
    }
  }

  #free(lane: Lane): void {
    lane.isBusy = false;
    this.#schedule();
  }
}

/** One duplicate dooms a transaction, so new sends share none with those that may be duplicates. */
function mayShare({ message: a }: Send, { message: b }: Send): boolean {
  return mayBeStored.has(a) === mayBeStored.has(b) && !hasDuplicateId(a) && !hasDuplicateId(b);
}

/** Removes the first sends that may share a transaction. */
function takeAlike(waiting: Send[], limit: number): Send[] {
  const end = waiting.findIndex((send, index) => index >= limit || !mayShare(waiting[0] as Send, send));
  return waiting.splice(0, end < 0 ? waiting.length : end);
}
