import { SendError, SteadywireError } from '@steadywire/errors';
import { type Message, RemoveInfo, sizeOf } from '@steadywire/openwire';
import { type Deferred, deferred } from '@steadywire/transports';
import type { Connection } from '../connection.ts';
import type { Target } from '../destination.ts';
import { channels, traceSend } from '../diagnostics.ts';
import { limitWait } from '../wait.ts';
import type { Body } from './body.ts';
import { Producer } from './producer.ts';
import type { SendOptions, SendResult } from './send-options.ts';

/** Beyond this many destinations, the producers of idle ones are closed. */
const MAX_ROUTES = 256;

/** The bounds on sends that have not settled. Bytes are counted as ActiveMQ does: 1 KiB more than each body. */
export interface BacklogLimits {
  readonly maxPendingMessages: number;
  readonly maxPendingBytes: number;
}

/** Told how a send ends. A promise's two functions fit. */
export interface SendListener {
  resolve(result: SendResult): void;
  reject(error: SendError): void;
}

type Amend = (message: Message, id: string) => void;

/**
 * Each destination has a producer of its own. ActiveMQ drops a repeated send if it has stored a later one from that
 * producer, so with a shared one, a send held up by a full queue could be lost to one that went to another.
 */
interface Route {
  readonly producer: Producer;
  /** A linked list, so that a send can leave from anywhere when its time is up. */
  first: Pending | undefined;
  last: Pending | undefined;
  inFlight: number;
}

interface Pending {
  readonly message: Message;
  readonly route: Route;
  readonly listener: SendListener;
  isInFlight: boolean;
  previous: Pending | undefined;
  next: Pending | undefined;
  cancelLimit: (() => void) | undefined;
}

/** Sends that have not settled. At most `maxCacheSize` bytes are with the transport; the rest wait here, in order. */
export class Outbox {
  readonly #connection: Connection;
  readonly #limits: BacklogLimits;
  readonly #routes = new Map<string, Route>();
  /** The routes that have sends waiting, in turn. */
  readonly #waiting = new Set<Route>();
  readonly #pending = new Map<Message, Pending>();
  #bytes = 0;
  #bytesInFlight = 0;
  #isReleasing = false;
  #closeCause: SteadywireError | undefined;
  #emptied: Deferred<void> | undefined;

  constructor(connection: Connection, limits: BacklogLimits) {
    this.#connection = connection;
    this.#limits = limits;
    connection.on('confirmation', (message, error) => {
      const pending = this.#pending.get(message);
      if (pending)
        this.#settle(pending, error && (error instanceof SendError ? error : new SendError('unknown', error)));
    });
    connection.on('ended', (cause) => {
      for (const pending of this.#pending.values()) this.#giveUp(pending, cause);
    });
  }

  get count(): number {
    return this.#pending.size;
  }

  get bytes(): number {
    return this.#bytes;
  }

  /** Whether a message of this size would be within the limits. One is always let in, however large. */
  hasRoomFor(size: number): boolean {
    const { maxPendingMessages, maxPendingBytes } = this.#limits;
    return this.count === 0 || (this.count < maxPendingMessages && this.#bytes + size <= maxPendingBytes);
  }

  /** Refuses further sends, and resolves when the present ones have settled. */
  async close(cause: SteadywireError): Promise<void> {
    this.#closeCause = cause;
    if (this.count === 0) return;
    this.#emptied ??= deferred();
    await this.#emptied.promise;
  }

  /**
   * Takes a send, and returns its message. If it throws, nothing was sent.
   * `amend` may change the message, whose id is settled by then, before it goes.
   */
  add(target: Target, body: Body, options: SendOptions, listener: SendListener, amend?: Amend): Message {
    if (!channels.send.hasSubscribers) return this.#add(target, body, options, listener, amend);
    return traceSend(this.#connection, target, options, listener, (...traced) =>
      this.#add(target, body, ...traced, amend),
    );
  }

  /** Counts a send that failed before it was under way, and gives its error. */
  refuse(thrown: unknown): SendError {
    this.#connection.counters.failed++;
    // Another send's failure may be the reason, but its outcome is not this one's.
    const cause = thrown instanceof SendError ? thrown.cause : thrown;
    if (cause instanceof SteadywireError) return new SendError('not-sent', cause);
    return new SendError('not-sent', new SteadywireError('INVALID_ARGUMENT', String(cause), { cause }));
  }

  #add(target: Target, body: Body, options: SendOptions, listener: SendListener, amend?: Amend): Message {
    this.#connection.assertOpen();
    if (this.#closeCause) throw this.#closeCause;
    const route = this.#routeTo(target);
    const message = route.producer.compose(target.destination, body, options);
    const size = sizeOf(message);
    this.#admit(route, size, options);
    amend?.(message, route.producer.idOf(message));

    const pending: Pending = {
      message,
      route,
      listener,
      isInFlight: false,
      previous: undefined,
      next: undefined,
      cancelLimit: undefined,
    };
    const timeout = options.timeout ?? (this.#connection.options['jms.sendTimeout'] || undefined);
    if (timeout !== undefined || options.signal) {
      pending.cancelLimit = limitWait({ timeout, signal: options.signal }, (cause) => this.#giveUp(pending, cause));
    }
    this.#pending.set(message, pending);
    this.#bytes += size;
    if (!route.first && this.#fitsWindow(route, size)) this.#release(pending);
    else this.#append(pending);
    return message;
  }

  #admit(route: Route, size: number, { wait }: SendOptions): void {
    if (!this.hasRoomFor(size)) {
      const reason = `${this.count} sends of ${this.#bytes} bytes are unconfirmed, which is the limit. Await sends, or use sendAll`;
      throw new SteadywireError('BACKLOG_FULL', reason);
    }
    if (wait !== false) return;
    if (this.#connection.state !== 'connected')
      throw new SteadywireError('CONNECTION_LOST', 'there is no link to a broker');
    if (route.first || !this.#fitsWindow(route, size))
      throw new SteadywireError('BACKLOG_FULL', 'maxCacheSize bytes are unconfirmed');
  }

  /** Every destination may have one send under way, so that a full queue cannot take the whole window from the others. */
  #fitsWindow(route: Route, size: number): boolean {
    return route.inFlight === 0 || this.#bytesInFlight + size <= this.#connection.options.maxCacheSize;
  }

  #routeTo({ key }: Target): Route {
    let route = this.#routes.get(key);
    if (!route) {
      if (this.#routes.size >= MAX_ROUTES && this.#routes.size % MAX_ROUTES === 0) this.#closeIdleRoutes();
      route = { producer: new Producer(this.#connection), first: undefined, last: undefined, inFlight: 0 };
      this.#routes.set(key, route);
    }
    return route;
  }

  #closeIdleRoutes(): void {
    for (const [key, { producer, first, inFlight }] of this.#routes) {
      if (first || inFlight > 0) continue;
      this.#routes.delete(key);
      this.#connection.send(RemoveInfo.create({ objectId: producer.id }));
    }
  }

  #release(pending: Pending): void {
    pending.isInFlight = true;
    pending.route.inFlight++;
    this.#bytesInFlight += sizeOf(pending.message);
    this.#connection.send(pending.message);
  }

  /** The route whose send has just settled goes first: it may have none under way any more. */
  #releaseWaiting(settled: Route): void {
    // A send can be answered while it is being released, which leads back here.
    if (this.#isReleasing || this.#connection.endCause) return;
    this.#isReleasing = true;
    this.#releaseFrom(settled);
    for (const route of this.#waiting) if (!this.#releaseFrom(route)) break;
    this.#isReleasing = false;
  }

  /** True if none is left waiting. */
  #releaseFrom(route: Route): boolean {
    while (route.first && this.#fitsWindow(route, sizeOf(route.first.message))) {
      const pending = route.first;
      this.#unlink(pending);
      this.#release(pending);
    }
    return !route.first;
  }

  #append(pending: Pending): void {
    const { route } = pending;
    pending.previous = route.last;
    if (route.last) route.last.next = pending;
    else route.first = pending;
    route.last = pending;
    this.#waiting.add(route);
  }

  #unlink(pending: Pending): void {
    const { route, previous, next } = pending;
    if (previous) previous.next = next;
    else route.first = next;
    if (next) next.previous = previous;
    else route.last = previous;
    pending.previous = pending.next = undefined;
    if (!route.first) this.#waiting.delete(route);
  }

  #giveUp(pending: Pending, cause: SteadywireError): void {
    const isUnseen = !pending.isInFlight || this.#connection.transport.withdraw(pending.message);
    this.#settle(pending, new SendError(isUnseen ? 'not-sent' : 'unknown', cause));
  }

  #settle(pending: Pending, error: SendError | undefined): void {
    const { message, route, listener } = pending;
    const size = sizeOf(message);
    this.#pending.delete(message);
    this.#bytes -= size;
    pending.cancelLimit?.();
    if (pending.isInFlight) {
      route.inFlight--;
      this.#bytesInFlight -= size;
    } else {
      this.#unlink(pending);
    }
    if (this.#waiting.size > 0) this.#releaseWaiting(route);

    this.#connection.counters[error ? 'failed' : 'sent']++;
    if (error) listener.reject(error);
    else listener.resolve({ id: route.producer.idOf(message) });
    if (this.count > 0) return;
    this.#emptied?.resolve();
    this.#emptied = undefined;
  }
}
