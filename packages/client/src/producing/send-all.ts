import { types } from 'node:util';
import { messageOf, type SendError, type SendOutcome, SteadywireError } from '@steadywire/errors';
import { type Deferred, deferred } from '@steadywire/transports';
import { invalidArgument } from '../checks.ts';
import type { Target } from '../destination.ts';
import { aborted, onAbort } from '../wait.ts';
import { type Body, Envelope } from './body.ts';
import type { Outbox } from './outbox.ts';
import { type SendListener, type SendOptions, withDefaults } from './send-options.ts';

/** How far `sendAll` reads ahead of the confirmations: enough to keep two batches under way and a third ready. */
const READ_AHEAD = { messages: 2048, bytes: 8 * 1024 * 1024 };

/** What `sendAll` resolves with. */
export interface SendAllResult {
  /** How many messages a broker confirmed, which is all of them. */
  readonly count: number;
}

/** What became of the items that `sendAll` read before it stopped. */
export type SendCounts = Readonly<Record<'confirmed' | SendOutcome, number>>;

/** `sendAll` stopped early. `cause` is the first failure, or what the source threw. */
export class SendAllError extends SteadywireError {
  override name = 'SendAllError';
  /** What became of the items read. */
  readonly counts: SendCounts;

  constructor(counts: SendCounts, cause: unknown) {
    const tally = `${counts.confirmed} confirmed, ${counts['not-sent']} not sent, ${counts.refused} refused, ${counts.unknown} unknown`;
    super(cause instanceof SteadywireError ? cause.code : 'HANDLER_FAILED', `${messageOf(cause)} (${tally})`, {
      cause,
    });
    this.counts = counts;
  }
}

/** Why no more is read: the source is exhausted, or something failed. */
interface Ending {
  readonly failure?: { readonly cause: unknown };
}

/** One run of `sendAll`. It settles once it has stopped reading and every send has settled, even if the source stalls. */
export class BulkSend implements SendListener {
  readonly #outbox: Outbox;
  readonly #target: Target;
  readonly #options: SendOptions;
  readonly #counts = { confirmed: 0, 'not-sent': 0, refused: 0, unknown: 0 };
  readonly #result = deferred<SendAllResult>();
  #pending = 0;
  /** A running estimate over the pending sends, which is close enough for pacing. */
  #averageSize = 0;
  /** Present while an item that has been read waits for room. */
  #room: Deferred<void> | undefined;
  #ending: Ending | undefined;

  constructor(outbox: Outbox, target: Target, options: SendOptions) {
    this.#outbox = outbox;
    this.#target = target;
    this.#options = options;
  }

  async run(source: Iterable<Body> | AsyncIterable<Body>): Promise<SendAllResult> {
    const isOneBody =
      typeof source !== 'object' || source === null || types.isUint8Array(source) || types.isMap(source);
    if (isOneBody || !(Symbol.iterator in source || Symbol.asyncIterator in source)) {
      throw invalidArgument('sendAll takes an array, an iterable or a stream of bodies; for one body, use send');
    }
    const { signal } = this.#options;
    if (signal?.aborted) this.stop(aborted(signal));
    const stopListening = signal && onAbort(signal, () => this.stop(aborted(signal)));
    if (!this.#ending)
      this.#read(source).then(
        () => this.#end({}),
        (cause) => this.stop(cause),
      );
    return this.#result.promise.finally(stopListening);
  }

  /** Reads no further, and rejects once the sends under way have settled. */
  stop(cause: unknown): void {
    this.#end({ failure: { cause } });
  }

  resolve(): void {
    this.#counts.confirmed++;
    this.#onSettled();
  }

  reject(error: SendError): void {
    this.#counts[error.outcome]++;
    if (!this.#ending?.failure) this.#ending = { failure: { cause: error } };
    this.#onSettled();
  }

  async #read(source: Iterable<Body> | AsyncIterable<Body>): Promise<void> {
    // Apart, because `for await` would spend several promises on each item of a plain iterable.
    if (Symbol.asyncIterator in source) {
      for await (const item of source) {
        while (!this.#trySend(item)) await this.#waitForRoom();
        if (this.#ending) return;
      }
    } else {
      for (const item of source) {
        while (!this.#trySend(item)) await this.#waitForRoom();
        if (this.#ending) return;
      }
    }
  }

  /** False if the item must wait for room, be it in the read-ahead or in the backlog that all sends share. */
  #trySend(item: Body): boolean {
    if (!this.#ending && !this.#hasRoom(1)) return false;
    try {
      if (this.#ending) throw this.#ending.failure?.cause;
      const { queue } = this.#outbox;
      const before = queue.bytes;
      if (item instanceof Envelope)
        this.#outbox.add(this.#target, item.body, withDefaults(this.#options, item.options), this);
      else this.#outbox.add(this.#target, item, this.#options, this);
      this.#averageSize += (queue.bytes - before - this.#averageSize) / ++this.#pending;
    } catch (error) {
      const isFull = error instanceof SteadywireError && error.code === 'BACKLOG_FULL';
      if (isFull && this.#options.wait !== false) return false;
      this.#pending++;
      this.reject(this.#outbox.refuse(error));
    }
    return true;
  }

  /** Whether the pending sends are below this share of the read-ahead. */
  #hasRoom(share: number): boolean {
    return this.#pending < READ_AHEAD.messages * share && this.#pending * this.#averageSize < READ_AHEAD.bytes * share;
  }

  /** Not until the first free place: reading in bursts spares an attempt for each message. */
  async #waitForRoom(): Promise<void> {
    do {
      this.#room = deferred();
      void this.#outbox.nextSettled.then(this.#room.resolve);
      await this.#room.promise;
    } while (!this.#ending && !this.#hasRoom(0.8));
    this.#room = undefined;
  }

  #onSettled(): void {
    this.#pending--;
    if (this.#ending) this.#end(this.#ending);
  }

  #end(ending: Ending): void {
    this.#ending ??= ending;
    this.#room?.resolve();
    if (this.#pending > 0 || this.#room) return;
    const { failure } = this.#ending;
    if (failure) this.#result.reject(new SendAllError({ ...this.#counts }, failure.cause));
    else this.#result.resolve({ count: this.#counts.confirmed });
  }
}
