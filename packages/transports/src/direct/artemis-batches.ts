import type { SteadywireError } from '@steadywire/errors';
import { isComposite, type Message, sizeOf } from '@steadywire/openwire';
import { flush, tryFlush } from './artemis-flush.ts';
import type { ArtemisSends } from './artemis-sends.ts';
import {
  ArtemisTransaction,
  hasDuplicateId,
  isDuplicateRefusal,
  type TransactionParts,
} from './artemis-transaction.ts';
import type { SendContext } from './dialect.ts';

const MAX_BATCH = 512;
/**
 * For each destination. Until its commit, a batch takes room at the address that no consumer can free for others. If the
 * link goes silent, that lasts until the broker drops it. At most two batches are under way.
 */
const MAX_BATCH_BYTES = 1024 * 1024;

/** Stands for one commit or plain write. Of the messages that have the same latest one, a broker has all or none. */
type Attempt = symbol;

/** The latest attempt of each send that a lost connection left unconfirmed. */
const lostAttempts = new WeakMap<SendContext['record'], Attempt>();

interface Send {
  readonly message: Message;
  readonly context: SendContext;
  readonly isResend: boolean;
  attempt: Attempt | undefined;
  /** Whether it may share a transaction, needs one to itself, or goes without. */
  route: 'shared' | 'own' | 'plain';
}

/** The unsettled sends to one destination. */
interface Lane {
  readonly name: string;
  readonly sends: Send[];
  /** How many at its head are being written or committed. */
  inFlight: number;
  /** Whether nothing may be written behind those. Only a batch of new sends may be followed, and only by another. */
  isHeld: boolean;
}

/** One destination's share of a batch. */
interface Part {
  readonly lane: Lane;
  readonly sends: readonly Send[];
}

/**
 * Keeps the order of the sends outside the application's transactions, by storing those that wait together in one.
 * While one batch commits the next is written, and that is committed only if the first was stored.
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
  /** Whether a transaction is open. Only one is at a time, since each needs a session until its commit. */
  #isWriting = false;
  /** Resolves when the latest batch has settled, with the lanes whose sends it did not store. */
  #latestBatch: Promise<readonly Lane[]> = Promise.resolve([]);
  #isScheduled = false;

  constructor(parts: TransactionParts, sends: ArtemisSends) {
    this.#parts = parts;
    this.#sends = sends;
    parts.connection.signal.addEventListener('abort', () => {
      for (const lane of this.#lanes.values())
        for (const { context, attempt } of lane.sends) if (attempt) lostAttempts.set(context.record, attempt);
    });
  }

  hasRoomFor({ destination: { name } }: Message): boolean {
    return (this.#lanes.get(name)?.sends.length ?? 0) < 2 * MAX_BATCH && !this.#sends.wasFull(name);
  }

  add(message: Message, context: SendContext): void {
    const { name } = message.destination;
    const attempt = lostAttemptOf(context.record);
    const route = hasDuplicateId(message) ? routeAlone(message) : 'shared';
    const send: Send = { message, context, isResend: attempt !== undefined, attempt, route };
    const lane = this.#lanes.get(name);
    if (lane) lane.sends.push(send);
    else this.#lanes.set(name, { name, sends: [send], inFlight: 0, isHeld: false });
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
    const ready: Lane[] = [];
    for (const lane of this.#lanes.values()) {
      if (lane.isHeld) continue;
      const next = lane.sends[lane.inFlight];
      if (lane.inFlight > 0) {
        if (next && isNew(next) && !this.#goesPlain(lane)) ready.push(lane);
      } else if (!next) this.#lanes.delete(lane.name);
      else if (next.isResend && !this.#flushed.has(lane.name)) unflushed.push(lane);
      else if (this.#goesPlain(lane)) this.#writePlain(lane, [next], Symbol());
      else ready.push(lane);
    }
    if (this.#isWriting) return;
    if (unflushed.length > 0) void this.#flush(unflushed);
    else if (ready.length > 0) this.#latestBatch = this.#writeBatch(takeBatch(ready), this.#latestBatch);
  };

  #goesPlain({ name, sends, inFlight }: Lane): boolean {
    const [next, second] = [sends[inFlight] as Send, sends[inFlight + 1]];
    if (next.route === 'plain' || this.#sends.wasFull(name)) return true;
    if (routeAlone(next.message) === 'own') return false;
    return !second || !mayShare(next, second) || sizeOf(next.message) + sizeOf(second.message) > MAX_BATCH_BYTES;
  }

  /** Writes the sends at the head of a lane. Without `attempt`, the broker is known to have them. */
  #writePlain(lane: Lane, sends: readonly Send[], attempt?: Attempt): void {
    let left = sends.length;
    lane.isHeld = true;
    const onSettled = (): void => {
      if (--left > 0) return;
      lane.sends.splice(0, sends.length);
      this.#release(lane);
    };
    for (const send of sends) {
      send.attempt = attempt ?? send.attempt;
      const unwritable = this.#sends.write(send.message, (error) => {
        send.context.onResponse(error);
        onSettled();
      });
      if (!unwritable) continue;
      send.context.onUnwritable(unwritable);
      onSettled();
    }
  }

  /**
   * Until the first copy of a resend has reached its disk, Artemis either confirms the resend at once or, if the first
   * was in a batch, stores it again.
   */
  async #flush(lanes: readonly Lane[]): Promise<void> {
    const destinationOf = ({ sends }: Lane) => (sends[0] as Send).message.destination;
    this.#isWriting = true;
    for (const lane of lanes) lane.isHeld = true;
    const isFlushed = await tryFlush(this.#parts, lanes.map(destinationOf));
    this.#isWriting = false;
    this.#schedule();
    await Promise.all(
      lanes.map(async (lane) => {
        const refusal = isFlushed ? undefined : await flush(this.#parts, destinationOf(lane));
        // Artemis keeps the id of a send to a missing address, and would confirm the resend. It reports other refusals.
        if (refusal?.code === 'BROKER_FULL' || refusal?.code === 'INVALID_DESTINATION')
          lane.sends.shift()?.context.onResponse(refusal);
        else this.#flushed.add(lane.name);
        this.#release(lane);
      }),
    );
  }

  /** Gives the lanes whose sends it did not store. */
  async #writeBatch(parts: readonly Part[], previous: Promise<readonly Lane[]>): Promise<readonly Lane[]> {
    const all = parts.flatMap(({ sends }) => sends);
    const followed = parts.filter(({ lane, sends }) => lane.inFlight > sends.length).map(({ lane }) => lane);
    const unwritable = new Map<Message, SteadywireError>();
    const transaction = new ArtemisTransaction(this.#parts);
    const messages = all.map(({ message }) => message);
    this.#isWriting = true;
    const writing = transaction.tryWrite(messages, (message, error) => unwritable.set(message, error));
    const [isTaken, failed] = await Promise.all([writing.catch(() => false), previous]);
    this.#isWriting = false;
    // Before the commit, so that the next batch is written ahead of the commit's fence.
    this.#schedule();
    const mayCommit = isTaken && !followed.some((lane) => failed.includes(lane));
    const refusal = mayCommit ? await commit(transaction, all) : undefined;
    transaction.rollback();
    if (this.#parts.connection.signal.aborted) return [];
    for (const { lane, sends } of parts) lane.inFlight -= sends.length;
    if (!mayCommit || refusal) {
      for (const part of parts) this.#recover(part, refusal, all.length === 1);
      return parts.map(({ lane }) => lane);
    }
    for (const { lane, sends } of parts) {
      lane.sends.splice(0, sends.length);
      for (const { message, context } of sends) {
        const error = unwritable.size > 0 ? unwritable.get(message) : undefined;
        if (error) context.onUnwritable(error);
        else context.onResponse(undefined);
      }
      this.#release(lane);
    }
    return [];
  }

  /** Deals with a part of a batch that was not stored. `refusal` is that of its commit, if it got that far. */
  #recover({ lane, sends }: Part, refusal: SteadywireError | undefined, wasAlone: boolean): void {
    const isDuplicate = isDuplicateRefusal(refusal);
    if (isDuplicate && sends[0]?.isResend) {
      // They had one attempt in common, so all are duplicates and have no order to keep.
      this.#writePlain(lane, sends);
      return;
    }
    if (wasAlone && refusal && !isDuplicate) lane.sends.shift()?.context.onResponse(refusal);
    else for (const send of sends) send.route = wasAlone ? 'plain' : routeAlone(send.message);
    // A batch that follows this one fails too, and releases the lane.
    if (lane.inFlight > 0) lane.isHeld = true;
    else this.#release(lane);
  }

  #release(lane: Lane): void {
    lane.isHeld = false;
    this.#schedule();
  }
}

/** Undefined if no Artemis can have the message. One of which nothing is known, as beneath a fanout, is like no other. */
function lostAttemptOf(record: SendContext['record']): Attempt | undefined {
  if (!record.lostAttempt) return undefined;
  return lostAttempts.get(record) ?? (record.lostAttempt.brokerId === undefined ? Symbol() : undefined);
}

/** Gives the broker's refusal, or the cause of the connection's end. */
async function commit(transaction: ArtemisTransaction, sends: readonly Send[]): Promise<SteadywireError | undefined> {
  const attempt = Symbol();
  for (const send of sends) send.attempt = attempt;
  try {
    await transaction.commit([]);
    return undefined;
  } catch (thrown) {
    const error = thrown as SteadywireError;
    return error.code === 'TRANSACTION_ROLLED_BACK' ? (error.cause as SteadywireError) : error;
  }
}

/** Artemis confirms a composite send though any member but the last has refused it. Only a commit then fails. */
function routeAlone({ destination }: Message): Send['route'] {
  return isComposite(destination) ? 'own' : 'plain';
}

function isNew({ isResend, route }: Send): boolean {
  return !isResend && route === 'shared';
}

/** One duplicate dooms a transaction, so its sends must all be duplicates, or none. */
function mayShare(a: Send, b: Send): boolean {
  return a.route === 'shared' && b.route === 'shared' && a.attempt === b.attempt;
}

/** Puts the next sends of some of these lanes in flight, for one transaction. New sends come last. */
function takeBatch(lanes: readonly Lane[]): Part[] {
  const nextOf = ({ sends, inFlight }: Lane): Send => sends[inFlight] as Send;
  const first = nextOf(lanes.find((lane) => !isNew(nextOf(lane))) ?? (lanes[0] as Lane));
  const fits = (send: Send): boolean => send === first || mayShare(first, send);
  const members = lanes.filter((lane) => fits(nextOf(lane)));
  const share = Math.ceil(MAX_BATCH / members.length);
  return members.map((lane) => {
    const sends: Send[] = [];
    let bytes = 0;
    for (const send of lane.sends.slice(lane.inFlight, lane.inFlight + share)) {
      bytes += sizeOf(send.message);
      if (!fits(send) || (bytes > MAX_BATCH_BYTES && sends.length > 0)) break;
      sends.push(send);
    }
    lane.inFlight += sends.length;
    lane.isHeld = !isNew(first);
    return { lane, sends };
  });
}
