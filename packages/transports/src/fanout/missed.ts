import { SteadywireError } from '@steadywire/errors';

/** After a report, further misses are added up for this long. */
const REPORT_INTERVAL = 10_000;

/** Why a broker of a fanout is without some messages. */
export type MissReason = 'overflow' | 'refused' | 'abandoned';

const EXPLANATIONS: Record<MissReason, string> = {
  overflow: 'skipped, because its backlog was past maxBacklogSize',
  refused: 'refused',
  abandoned: 'still unconfirmed when the fanout let go of it',
};

/** A warning that one broker of a fanout is without messages that were sent to all. No message is counted twice. */
export class MissedMessagesError extends SteadywireError {
  override name = 'MissedMessagesError';
  /** The member that missed them. */
  readonly uri: string;
  /** How many, since the last such warning. */
  readonly count: number;
  /** Why. The `cause` of a refusal is the broker's latest. */
  readonly reason: MissReason;

  constructor(uri: string, count: number, reason: MissReason, cause?: SteadywireError) {
    const what = `${count} message${count === 1 ? '' : 's'} ${EXPLANATIONS[reason]}`;
    super('MESSAGES_MISSED', `${uri}: ${what}${cause ? `: ${cause.message}` : ''}`, { cause });
    this.uri = uri;
    this.count = count;
    this.reason = reason;
  }
}

/** Counts what one broker misses. The first loss is reported at once, and a run of them now and then. */
export class MissReporter {
  readonly #uri: string;
  readonly #warn: (warning: MissedMessagesError) => void;
  readonly #unreported = new Map<MissReason, { count: number; cause: SteadywireError | undefined }>();
  #quiet: NodeJS.Timeout | undefined;
  #total = 0;

  constructor(uri: string, warn: (warning: MissedMessagesError) => void) {
    this.#uri = uri;
    this.#warn = warn;
  }

  get total(): number {
    return this.#total;
  }

  add(reason: MissReason, count: number, cause?: SteadywireError): void {
    if (count === 0) return;
    this.#total += count;
    this.#unreported.set(reason, { count: count + (this.#unreported.get(reason)?.count ?? 0), cause });
    if (!this.#quiet) this.#reportAndRest();
  }

  flush(): void {
    clearTimeout(this.#quiet);
    this.#quiet = undefined;
    this.#report();
  }

  #reportAndRest(): void {
    const hasNews = this.#unreported.size > 0;
    this.#quiet = hasNews ? setTimeout(() => this.#reportAndRest(), REPORT_INTERVAL).unref() : undefined;
    this.#report();
  }

  #report(): void {
    for (const [reason, { count, cause }] of this.#unreported) {
      this.#unreported.delete(reason);
      this.#warn(new MissedMessagesError(this.#uri, count, reason, cause));
    }
  }
}
