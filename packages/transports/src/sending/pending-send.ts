import { SendError, type SendOutcome, type SteadywireError } from '@steadywire/errors';
import { type Message, sizeOf } from '@steadywire/openwire';

/** What is known of one writing of a message, should its response be lost. It decides how the message is resent. */
export interface SendAttempt {
  /** The id of the broker that it went to. */
  readonly brokerId: string | undefined;
  /** Whether a commit stored it, and so in all of its queues or in none. */
  readonly isAtomic: boolean;
  /** Whether the broker reported a failure of its own, such as its store's, in place of a response. */
  readonly hasBrokerFailed: boolean;
}

/**
 *                .-> staged --.                    staged: in a batch whose commit has not been sent
 *     waiting ---+------------+-> sent ---+-> confirmed    sent: written, or with the dialect to be written
 *        ^       '-> copied --------------+-> failed       copied: a fanout has a copy for each broker
 *        '------- rewind, when the connection is lost
 */
export type SendState =
  | { readonly name: 'waiting' | 'staged' | 'confirmed' }
  | { readonly name: 'sent'; readonly attempt: SendAttempt }
  | { readonly name: 'copied'; readonly copies: PendingSend[] }
  | { readonly name: 'failed'; readonly outcome: SendOutcome };

/** Gets the outcome of a send, once. */
export type OnSettled = (error: SendError | undefined) => void;

/** The queue that holds a send until it settles. */
export interface SendOwner {
  remove(send: PendingSend): void;
}

const WAITING: SendState = { name: 'waiting' };
const STAGED: SendState = { name: 'staged' };
const CONFIRMED: SendState = { name: 'confirmed' };
const UNKNOWN_ATTEMPT: SendAttempt = { brokerId: undefined, isAtomic: false, hasBrokerFailed: false };

/**
 * The one record of a send, from the call to its outcome. Its taker reports how the latest attempt ended, and it makes
 * a failure `unknown` if an earlier attempt or a copy may be stored.
 */
export class PendingSend {
  /** A resend may replace it with one that the broker takes for new. */
  message: Message;
  /** Its destination, the same for every spelling. Sends with one key keep their order. */
  readonly key: string;
  /** In bytes as ActiveMQ counts them: 1 KiB more than the body and properties. */
  readonly size: number;
  /** If not, it fails when it finds no broker: at the call and, under a fanout alone, also after a rewind. */
  readonly mayWait: boolean;
  readonly createdAt: number = performance.now();
  /** Stops the timer or signal that would call `giveUp`. */
  cancelDeadline: (() => void) | undefined;
  /** These three are its queue's: a linked list lets a send leave from anywhere when its time is up. */
  owner: SendOwner | undefined;
  previous: PendingSend | undefined;
  next: PendingSend | undefined;
  readonly #onSettled: OnSettled;
  #state = WAITING;
  #lostAttempt: SendAttempt | undefined;
  #wasCopied = false;

  constructor(message: Message, key: string, onSettled: OnSettled, mayWait: boolean = true) {
    this.message = message;
    this.key = key;
    this.size = sizeOf(message);
    this.mayWait = mayWait;
    this.#onSettled = onSettled;
  }

  get state(): SendState['name'] {
    return this.#state.name;
  }

  get isSettled(): boolean {
    return this.state === 'confirmed' || this.state === 'failed';
  }

  /** What holds for every earlier attempt whose response was lost. With one, the next writing is a resend. */
  get lostAttempt(): SendAttempt | undefined {
    return this.#lostAttempt;
  }

  /** Whether a broker has the message or may yet get it, even if nothing more is written. */
  get mayBeStored(): boolean {
    const state = this.#state;
    if (state.name === 'failed') return state.outcome === 'unknown';
    if (this.#lostAttempt) return true;
    return state.name === 'copied' ? state.copies.some((copy) => copy.mayBeStored) : state.name !== 'waiting';
  }

  /**
   * Whether the body's bytes no longer matter: the confirmation of the only attempt shows that the socket is done with
   * them. A send that failed may still be in a socket's buffer, and a fanout's copies outlive their send.
   */
  get isBodyReleased(): boolean {
    return this.#state === CONFIRMED && !this.#lostAttempt && !this.#wasCopied;
  }

  /** Also for a send whose commit is known to have stored nothing. */
  markStaged(): void {
    if (!this.isSettled) this.#state = STAGED;
  }

  markSent(attempt: SendAttempt): void {
    if (!this.isSettled) this.#state = { name: 'sent', attempt };
  }

  /** Makes the record of this send for one broker of a fanout. The fanout settles this one by its copies' outcomes. */
  copy(onSettled: OnSettled): PendingSend {
    const copy = new PendingSend(this.message, this.key, onSettled, this.mayWait);
    copy.#lostAttempt = this.#lostAttempt;
    this.#wasCopied = true;
    if (this.#state.name === 'copied') this.#state.copies.push(copy);
    else if (!this.isSettled) this.#state = { name: 'copied', copies: [copy] };
    return copy;
  }

  /** The connection that had it is lost. */
  rewind(hasBrokerFailed: boolean): void {
    const state = this.#state;
    if (state.name === 'sent') this.#loseAttempt({ ...state.attempt, hasBrokerFailed });
    else if (state.name === 'copied' && this.mayBeStored) this.#loseAttempt(UNKNOWN_ATTEMPT);
    this.#state = WAITING;
  }

  confirm(): void {
    if (!this.isSettled) this.#settle(CONFIRMED, undefined);
  }

  /** `outcome` is that of the latest attempt. A refused resend says nothing of the attempts before it. */
  fail(outcome: SendOutcome, cause: SteadywireError): void {
    if (this.isSettled) return;
    const state = this.#state;
    const copies = state.name === 'copied' ? state.copies : [];
    const isInDoubt = this.#lostAttempt !== undefined || copies.some((copy) => copy.mayBeStored);
    const error = new SendError(isInDoubt ? 'unknown' : outcome, cause);
    this.#settle({ name: 'failed', outcome: error.outcome }, error);
    for (const copy of copies) copy.giveUp(cause);
  }

  /** Stops trying, as when the time is up or the client ends. */
  giveUp(cause: SteadywireError): void {
    this.fail(this.mayBeStored ? 'unknown' : 'not-sent', cause);
  }

  #loseAttempt(latest: SendAttempt): void {
    const earlier = this.#lostAttempt ?? latest;
    this.#lostAttempt = {
      brokerId: earlier.brokerId === latest.brokerId ? latest.brokerId : undefined,
      isAtomic: earlier.isAtomic && latest.isAtomic,
      hasBrokerFailed: earlier.hasBrokerFailed || latest.hasBrokerFailed,
    };
  }

  #settle(state: SendState, error: SendError | undefined): void {
    this.#state = state;
    this.cancelDeadline?.();
    this.owner?.remove(this);
    this.#onSettled(error);
  }
}
