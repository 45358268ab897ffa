import { SteadywireError } from '@steadywire/errors';
import {
  checkShortText,
  formatDestination,
  formatOriginalId,
  isResend,
  isTemporary,
  isTopic,
  sizeOf,
  type Message as WireMessage,
} from '@steadywire/openwire';
import { messageFilter } from '@steadywire/selector';
import { invalidArgument } from './checks.ts';
import type { CloseOptions } from './closing.ts';
import { type Message, wireMessageOf } from './consuming/message.ts';
import type { MessageStream } from './consuming/message-stream.ts';
import type { Target } from './destination.ts';
import { optionsCheck, text, waitShape } from './schemas.ts';
import type { StatsContext } from './stats/context.ts';
import { depths } from './stats/lazy.ts';
import { jolokiaSchema } from './stats/options.ts';
import type { DestinationStats, StatsOptions } from './stats/types.ts';
import type { WaitOptions } from './wait.ts';

/**
 * ActiveMQ ends a browse as if it were whole at `maxBrowsePageSize`, which any policy sets to 400, and when the queue's
 * memory is 70% full. The smallest `memoryLimit` in common use is 1 MB.
 */
const USUAL_CUT = { messages: 400, bytes: 700_000 };
const DONE: IteratorReturnResult<undefined> = { done: true, value: undefined };

/** The options of `browse`. `timeout` is how long to wait for the next message. */
export interface BrowseOptions extends WaitOptions, Pick<StatsOptions, 'jolokia'> {
  /** A JMS selector. */
  readonly selector?: string | undefined;
}

/** What is in a queue. The loop throws `BROWSE_INCOMPLETE` at its end if the broker is known to have cut it short. */
export interface BrowseStream extends MessageStream {
  /** After the loop: true if messages may have been left out, and a `BROWSE_INCOMPLETE` warning has said why. */
  readonly mayBeIncomplete: boolean;
}

export const checkBrowseOptions = optionsCheck<BrowseOptions>(() => ({
  ...waitShape(),
  selector: text(),
  jolokia: jolokiaSchema(),
}));

interface Measure {
  readonly linkNumber: number;
  readonly rows: readonly DestinationStats[];
}

function total({ rows }: Measure, figure: 'depth' | 'dequeued' | 'inFlight' | 'scheduled'): number {
  return rows.reduce((sum, row) => sum + (row[figure] ?? 0), 0);
}

/** A browse that is checked against the queue's depth. */
export class Browse implements BrowseStream {
  mayBeIncomplete = false;
  readonly #context: StatsContext;
  readonly #target: Target;
  readonly #options: BrowseOptions;
  readonly #isWanted: (message: WireMessage) => boolean;
  readonly #opened: Promise<MessageStream>;
  readonly #seen = { messages: 0, bytes: 0 };
  readonly #shown = new Set<string>();
  #before: Measure | undefined;
  #isOver = false;

  constructor(context: StatsContext, target: Target, options: BrowseOptions, open: (target: Target) => MessageStream) {
    if (isTopic(target.destination)) throw invalidArgument('Only a queue can be browsed');
    const { selector: written, ...others } = target.options;
    const selector = (options.selector ?? written)?.trim();
    checkShortText(selector ?? '', 'A selector');
    // ActiveMQ ends a browse at the first page that holds no match, so the selector is applied here.
    this.#isWanted = selector ? messageFilter(selector) : () => true;
    this.#context = context;
    this.#target = target;
    this.#options = options;
    this.#opened = this.#measure().then((before) => {
      this.#before = before;
      return open({ ...target, options: others });
    });
    this.#opened.catch(() => {});
  }

  get ready(): Promise<void> {
    return this.#opened.then((stream) => stream.ready);
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  async next(): Promise<IteratorResult<Message>> {
    const stream = await this.#opened;
    for (let next = await stream.next(); !next.done; next = await stream.next()) {
      const message = wireMessageOf(next.value);
      this.#seen.messages++;
      this.#seen.bytes += sizeOf(message);
      if (this.#isWanted(message) && !this.#isResend(message)) return next;
    }
    if (this.#isOver) return DONE;
    this.#isOver = true;
    await this.#check();
    return DONE;
  }

  async return(): Promise<IteratorResult<Message>> {
    this.#isOver = true;
    await this.#whenOpen((stream) => stream.return?.());
    return DONE;
  }

  pause(): void {
    void this.#whenOpen((stream) => stream.pause());
  }

  resume(): void {
    void this.#whenOpen((stream) => stream.resume());
  }

  async close(options?: CloseOptions): Promise<void> {
    this.#isOver = true;
    await this.#whenOpen((stream) => stream.close(options));
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.return();
  }

  /** The broker may hold a message beside its resend. Both count towards the depth, and a consumer would get one. */
  #isResend({ messageId, destination, originalDestination }: WireMessage): boolean {
    if (!this.#context.connection.options['jms.checkForDuplicates']) return false;
    const place = `${originalDestination?.name} ${formatDestination(destination)}`;
    const { size } = this.#shown;
    return this.#shown.add(`${formatOriginalId(messageId)} ${place}`).size === size && isResend(messageId);
  }

  /** A failure to open is for `next` and `ready` to report. */
  #whenOpen(action: (stream: MessageStream) => unknown): Promise<unknown> {
    return this.#opened.then(action, () => {});
  }

  async #measure(): Promise<Measure | undefined> {
    if (isTemporary(this.#target.destination)) return undefined;
    const { jolokia, signal, timeout = Number.POSITIVE_INFINITY } = this.#options;
    const rows = await depths(this.#context, this.#target.key, { jolokia, signal, timeout });
    return rows && { rows, linkNumber: this.#context.connection.linkNumber };
  }

  /** Every message that was there from the start to the end must have been shown. */
  async #check(): Promise<void> {
    const { messages: seen, bytes } = this.#seen;
    const isLong = seen >= USUAL_CUT.messages || bytes >= USUAL_CUT.bytes;
    const before = this.#before;
    const isSameLink = (): boolean => before?.linkNumber === this.#context.connection.linkNumber;
    if (before && isSameLink() && seen >= total(before, 'depth')) return;
    const after = before && (await this.#measure());
    if (after && seen >= total(after, 'depth')) return;
    // Another broker has other totals.
    if (!before || !after || !isSameLink()) {
      if (isLong) this.#warn(`showed ${seen} messages and may have been cut short; the broker gives no depth to check`);
      return;
    }
    const stayed = total(before, 'depth') - (total(after, 'dequeued') - total(before, 'dequeued'));
    const missing = stayed - total(before, 'scheduled') - seen;
    if (missing <= 0) return;
    const shown = `showed ${seen} of ${seen + missing} messages`;
    // Artemis shows nothing that is in flight, and Classic nothing that an open transaction has acknowledged.
    const held = Math.max(total(before, 'inFlight'), total(after, 'inFlight'));
    if (missing <= held && !isLong) return this.#warn(`${shown}; consumers hold the rest`);
    const cause = 'A broker stops at maxBrowsePageSize or its memory limit, and may hide what consumers hold';
    throw this.#incomplete(`${shown}. ${cause}`);
  }

  #incomplete(what: string): SteadywireError {
    return new SteadywireError('BROWSE_INCOMPLETE', `The browse of ${this.#target.key} ${what}`);
  }

  #warn(what: string): void {
    this.mayBeIncomplete = true;
    this.#context.connection.reporter.report('warning', this.#incomplete(what));
  }
}
