import { SendError, SteadywireError } from '@steadywire/errors';
import type { Message } from '@steadywire/openwire';
import { type Deferred, deferred, PendingSend, SendQueue } from '@steadywire/transports';
import type { Connection } from '../connection.ts';
import type { Target } from '../destination.ts';
import { channels, traceSend } from '../diagnostics.ts';
import { limitWait } from '../wait.ts';
import { type Body, EncodedBody } from './body.ts';
import type { BodyPool } from './body-pool.ts';
import { Producer } from './producer.ts';
import type { SendListener, SendOptions } from './send-options.ts';

/** Beyond this many destinations, each starts a new sequence of ids, so that the old ones can be forgotten. */
const MAX_PRODUCERS = 1024;

/** The bounds on sends that have not settled. Bytes are counted as ActiveMQ does: 1 KiB more than each body. */
export interface BacklogLimits {
  readonly maxPendingMessages: number;
  readonly maxPendingBytes: number;
}

export interface SendExtras {
  /** May change the message, whose id is settled by then. */
  readonly amend?: (message: Message, id: string) => void;
  /** The client's own send, such as a retry's copy. The counters leave it out, since they are the application's. */
  readonly isInternal?: boolean;
}

/** Turns calls of `send` into records in the send queue, from which the transport takes them. It bounds their number. */
export class Outbox {
  readonly queue: SendQueue = new SendQueue();
  readonly #connection: Connection;
  readonly #limits: BacklogLimits;
  readonly #bodyPool: BodyPool | undefined;
  /**
   * By destination. ActiveMQ drops a resend if it has stored a later id from the same sequence, so with a shared one,
   * a send held up by a full queue could be lost to one that went to another.
   */
  readonly #producers = new Map<string, Producer>();
  #closeCause: SteadywireError | undefined;
  #nextSettled: Deferred<void> | undefined;

  constructor(connection: Connection, limits: BacklogLimits, bodyPool?: BodyPool) {
    this.#connection = connection;
    this.#limits = limits;
    this.#bodyPool = bodyPool;
    connection.transport.takeFrom(this.queue);
    connection.on('ended', (cause) => this.queue.clear(cause));
  }

  /** Resolves when any send has settled. */
  get nextSettled(): Promise<void> {
    this.#nextSettled ??= deferred();
    return this.#nextSettled.promise;
  }

  /** Whether a message of this size would be within the limits. One is always let in, however large. */
  hasRoomFor(size: number): boolean {
    const { maxPendingMessages, maxPendingBytes } = this.#limits;
    const { count, bytes } = this.queue;
    return count === 0 || (count < maxPendingMessages && bytes + size <= maxPendingBytes);
  }

  /** Refuses further sends, and resolves when the present ones have settled. */
  async close(cause: SteadywireError): Promise<void> {
    this.#closeCause = cause;
    while (this.queue.count > 0) await this.nextSettled;
  }

  /** Takes a send. If it throws, nothing was sent. */
  add(target: Target, body: Body, options: SendOptions, listener: SendListener, extras?: SendExtras): void {
    if (!channels.send.hasSubscribers) this.#add(target, body, options, listener, extras);
    else
      traceSend(this.#connection, target, options, listener, (...traced) => this.#add(target, body, ...traced, extras));
  }

  /** Counts a send that failed before it was under way, and gives its error. */
  refuse(thrown: unknown, extras?: SendExtras): SendError {
    if (!extras?.isInternal) this.#connection.counters.failed++;
    // Another send's failure may be the reason, but its outcome is not this one's.
    const cause = thrown instanceof SendError ? thrown.cause : thrown;
    if (cause instanceof SteadywireError) return new SendError('not-sent', cause);
    return new SendError('not-sent', new SteadywireError('INVALID_ARGUMENT', String(cause), { cause }));
  }

  #add(target: Target, body: Body, options: SendOptions, listener: SendListener, extras?: SendExtras): void {
    this.#connection.assertOpen();
    if (this.#closeCause) throw this.#closeCause;
    // The scheduler decides when these reach the destination, so they need not wait their turn among the others.
    const key = options.delay || options.schedule ? `${target.key} scheduled` : target.key;
    const producer = this.#producerFor(key);
    const pooled = this.#bodyPool?.copy(body);
    const message = producer.compose(target.destination, pooled ? new EncodedBody('bytes', pooled) : body, options);
    const onSettled = (error: SendError | undefined): void => {
      if (pooled && send.isBodyReleased) this.#bodyPool?.recycle(pooled);
      if (!extras?.isInternal) this.#connection.counters[error ? 'failed' : 'sent']++;
      this.#nextSettled?.resolve();
      this.#nextSettled = undefined;
      if (error) listener.reject(error);
      else listener.resolve({ id: producer.idOf(message) });
    };
    const send = new PendingSend(message, key, onSettled, options.wait);
    this.#admit(send);
    extras?.amend?.(message, producer.idOf(message));
    const { timeout = this.#connection.options['jms.sendTimeout'] || undefined, signal } = options;
    if (timeout !== undefined || signal)
      send.cancelDeadline = limitWait({ timeout, signal }, (cause) => send.giveUp(cause));
    this.queue.add(send);
  }

  #admit({ key, size, mayWait }: PendingSend): void {
    const { queue } = this;
    if (!this.hasRoomFor(size)) {
      const reason = `${queue.count} sends of ${queue.bytes} bytes are unconfirmed, which is the limit. Await sends, or use sendAll`;
      throw new SteadywireError('BACKLOG_FULL', reason);
    }
    if (mayWait) return;
    if (!queue.isAttached) throw new SteadywireError('CONNECTION_LOST', 'there is no connection to a broker');
    if (queue.has(key) && queue.bytes + size > this.#connection.options.maxCacheSize)
      throw new SteadywireError('BACKLOG_FULL', 'maxCacheSize bytes are unconfirmed');
  }

  #producerFor(key: string): Producer {
    let producer = this.#producers.get(key);
    if (!producer) {
      if (this.#producers.size >= MAX_PRODUCERS) this.#producers.clear();
      producer = new Producer(this.#connection);
      this.#producers.set(key, producer);
    }
    return producer;
  }
}
