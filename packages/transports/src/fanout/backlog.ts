import { type SendError, SteadywireError } from '@steadywire/errors';
import type { PendingSend } from '../sending/pending-send.ts';
import { SendQueue } from '../sending/send-queue.ts';
import { type MissedMessagesError, type MissReason, MissReporter } from './missed.ts';

const OVERFLOW = new SteadywireError('BACKLOG_FULL', 'the backlog is past maxBacklogSize');

/** A member's own `timeout`, or repeated lost connections, make the client give a copy up without the broker's verdict. */
function reasonFor({ code }: SendError): MissReason {
  return code === 'TIMEOUT' || code === 'CONNECTION_LOST' ? 'abandoned' : 'refused';
}

/**
 * One member's send queue. While a send is open, the client bounds its bytes. Once other members have confirmed it,
 * its copy counts here, and past the limit the oldest are skipped.
 */
export class Backlog {
  readonly queue: SendQueue = new SendQueue();
  readonly missed: MissReporter;
  /** The unsettled copies of fanned-out sends, and their bytes. */
  readonly lag = { lag: 0, lagBytes: 0 };
  /** Called whenever the queue has become empty. */
  onEmpty: (() => void) | undefined;
  readonly #limit: number;
  /** The copies whose sends have resolved, oldest first. */
  readonly #resolved = new Set<PendingSend>();
  #resolvedBytes = 0;
  #isTrimScheduled = false;
  #isDiscarding = false;

  constructor(name: string, limit: number, warn: (warning: MissedMessagesError) => void) {
    this.#limit = limit;
    this.missed = new MissReporter(name, warn);
  }

  /** Queues a copy. `onResponse` gets the broker's verdict, and is not called for a copy that is discarded here. */
  add(send: PendingSend, isFanned: boolean, onResponse: (error: SendError | undefined) => void): PendingSend {
    const copy: PendingSend = send.copy((error) => {
      if (isFanned) this.#addLag(-1, copy);
      if (this.#resolved.delete(copy)) this.#resolvedBytes -= copy.size;
      if (!this.#isDiscarding && send.state !== 'failed') {
        if (error && isFanned) this.missed.add(reasonFor(error), 1, error);
        onResponse(error);
      }
      if (this.queue.count === 0) this.onEmpty?.();
    });
    if (isFanned) this.#addLag(1, copy);
    this.queue.add(copy);
    return copy;
  }

  /** Call when the send of a copy has resolved. */
  noteResolved(copy: PendingSend): void {
    if (copy.isSettled) return;
    this.#resolved.add(copy);
    this.#resolvedBytes += copy.size;
    if (this.#resolvedBytes <= this.#limit || this.#isTrimScheduled) return;
    this.#isTrimScheduled = true;
    process.nextTick(() => this.#trim());
  }

  discard(copy: PendingSend, cause: SteadywireError): void {
    this.#isDiscarding = true;
    copy.giveUp(cause);
    this.#isDiscarding = false;
  }

  /** Discards everything for good, and reports what the broker is left without. */
  abandon(cause: SteadywireError): void {
    const count = this.#resolved.size;
    this.#isDiscarding = true;
    this.queue.clear(cause);
    this.missed.add('abandoned', count);
    this.missed.flush();
  }

  #addLag(sign: number, { size }: PendingSend): void {
    this.lag.lag += sign;
    this.lag.lagBytes += sign * size;
  }

  /** A copy that has been written cannot be taken back from the socket, so only waiting ones are skipped. */
  #trim(): void {
    this.#isTrimScheduled = false;
    const before = this.#resolved.size;
    for (const copy of this.#resolved) {
      if (this.#resolvedBytes <= this.#limit) break;
      if (copy.state === 'waiting') this.discard(copy, OVERFLOW);
    }
    this.missed.add('overflow', before - this.#resolved.size);
  }
}
