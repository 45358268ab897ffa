import { SendError, type SendOutcome, SteadywireError } from '@steadywire/errors';
import type { Message } from '@steadywire/openwire';
import type { Member } from './member.ts';

interface Tally {
  /** The names of the members that have confirmed it. */
  readonly confirmedBy: string[];
  failures: SendError[] | undefined;
}

/** The fanned-out sends that have not settled. One resolves when enough brokers have confirmed it. */
export class Quorum {
  readonly #needed: number;
  readonly #members: ReadonlyMap<string, Member>;
  readonly #onAnswer: (message: Message, error: SendError | undefined) => void;
  /** Given to the members, oldest first. */
  readonly #tallies = new Map<Message, Tally>();
  /** Given to none while too few are up, so that a send whose time runs out is known not to have been sent. */
  readonly #held = new Set<Message>();
  #isReachable = false;

  constructor(
    needed: number,
    members: ReadonlyMap<string, Member>,
    onAnswer: (message: Message, error: SendError | undefined) => void,
  ) {
    this.#needed = needed;
    this.#members = members;
    this.#onAnswer = onAnswer;
  }

  isOpen(message: Message): boolean {
    return this.#tallies.has(message);
  }

  has(message: Message): boolean {
    return this.isOpen(message) || this.#held.has(message);
  }

  send(message: Message): void {
    if (this.#isReachable) this.#publish(message);
    else this.#held.add(message);
  }

  /** A broker that has just been found can help to confirm what is still open. */
  admit(member: Member): void {
    for (const [message, { confirmedBy }] of this.#tallies) {
      if (!confirmedBy.includes(member.name)) member.publish(message);
    }
  }

  /** Call after any change of the members. */
  review(isReachable: boolean): void {
    this.#isReachable = isReachable;
    if (isReachable) {
      for (const message of this.#held) this.#publish(message);
      this.#held.clear();
    }
    for (const [message, tally] of this.#tallies) if (tally.failures) this.#rejectIfHopeless(message, tally);
  }

  /** Counts one broker's answer. Each broker gives at most one. */
  count({ name }: Member, message: Message, error: SteadywireError | undefined): void {
    const tally = this.#tallies.get(message);
    if (!tally) return;
    if (error) {
      tally.failures = [
        ...(tally.failures ?? []),
        error instanceof SendError ? error : new SendError('unknown', error),
      ];
    } else if (tally.confirmedBy.push(name) >= this.#needed) {
      this.#tallies.delete(message);
      for (const member of this.#members.values()) member.noteResolved(message);
      this.#onAnswer(message, undefined);
      return;
    }
    if (tally.failures) this.#rejectIfHopeless(message, tally);
  }

  /** True if no broker has the message, or ever will. */
  withdraw(message: Message): boolean {
    if (this.#held.delete(message)) return true;
    const tally = this.#tallies.get(message);
    const isUnseen = this.#owing(message).map((member) => member.withdraw(message));
    this.#tallies.delete(message);
    const isStored = tally?.confirmedBy.length !== 0 || tally.failures?.some(({ outcome }) => outcome === 'unknown');
    return !isStored && !isUnseen.includes(false);
  }

  #publish(message: Message): void {
    this.#tallies.set(message, { confirmedBy: [], failures: undefined });
    for (const member of this.#members.values()) member.publish(message);
  }

  #owing(message: Message): Member[] {
    return [...this.#members.values()].filter((member) => member.owes(message));
  }

  /** Hears every broker that is up first, so that the outcome does not depend on the order of their answers. */
  #rejectIfHopeless(message: Message, { confirmedBy, failures = [] }: Tally): void {
    const confirmations = confirmedBy.length;
    const owing = this.#owing(message).filter(({ state }) => state !== 'failed');
    if (confirmations + owing.length >= this.#needed || owing.some(({ isUp }) => isUp)) return;
    const wasRefused = failures.some(({ outcome }) => outcome === 'refused');
    const outcome: SendOutcome = this.withdraw(message) ? (wasRefused ? 'refused' : 'not-sent') : 'unknown';
    const causes = failures.map(({ cause }) => cause).sort((a, b) => a.code.localeCompare(b.code));
    const [cause] = causes as [SteadywireError];
    const reasons = [...new Set(causes.map((each) => each.message))].join('; ');
    const text = `${confirmations} of the ${this.#needed} brokers needed (minAckCount) confirmed it: ${reasons}`;
    this.#onAnswer(message, new SendError(outcome, new SteadywireError(cause.code, text, { cause })));
  }
}
