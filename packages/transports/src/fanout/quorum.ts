import { SendError, type SendOutcome, SteadywireError } from '@steadywire/errors';
import type { Message } from '@steadywire/openwire';
import type { Member } from './member.ts';

/** An address outlasts a restart, and a broker's id a change of address. A match of either is the same broker. */
type Confirmation = Pick<Member, 'name' | 'brokerId'>;

interface Tally {
  /** One entry for each broker that has confirmed it. */
  readonly confirmedBy: Confirmation[];
  /** Whether a broker that has not confirmed it may have it all the same. */
  isInDoubt: boolean;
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
      if (!hasConfirmed(confirmedBy, member)) member.publish(message);
    }
  }

  /** Call when a member is forgotten, after which nothing else knows what it was sent. */
  dismiss(member: Member): void {
    for (const [message, tally] of this.#tallies) {
      if (member.owes(message) && !member.withdraw(message)) tally.isInDoubt = true;
    }
  }

  /** Call after any change of the members. */
  review(isReachable: boolean): void {
    this.#isReachable = isReachable;
    if (isReachable) {
      for (const message of this.#held) this.#publish(message);
      this.#held.clear();
    }
    for (const [message, tally] of this.#tallies) this.#rejectIfHopeless(message, tally);
  }

  /** Counts one member's answer. */
  count({ name, brokerId }: Member, message: Message, error: SteadywireError | undefined): void {
    const tally = this.#tallies.get(message);
    if (!tally) return;
    if (error) {
      const failure = error instanceof SendError ? error : new SendError('unknown', error);
      tally.failures = [...(tally.failures ?? []), failure];
      tally.isInDoubt ||= failure.outcome === 'unknown';
    } else if (!hasConfirmed(tally.confirmedBy, { name, brokerId })) {
      tally.confirmedBy.push({ name, brokerId });
    }
    if (tally.confirmedBy.length >= this.#needed) {
      this.#tallies.delete(message);
      for (const member of this.#members.values()) member.noteResolved(message);
      this.#onAnswer(message, undefined);
      return;
    }
    this.#rejectIfHopeless(message, tally);
  }

  /** True if no broker has the message, or ever will. */
  withdraw(message: Message): boolean {
    if (this.#held.delete(message)) return true;
    const tally = this.#tallies.get(message);
    const isUnseen = this.#owing(message).map((member) => member.withdraw(message));
    this.#tallies.delete(message);
    return tally?.confirmedBy.length === 0 && !tally.isInDoubt && !isUnseen.includes(false);
  }

  #publish(message: Message): void {
    this.#tallies.set(message, { confirmedBy: [], isInDoubt: false, failures: undefined });
    for (const member of this.#members.values()) member.publish(message);
  }

  #owing(message: Message): Member[] {
    return [...this.#members.values()].filter((member) => member.owes(message));
  }

  /** Hears every broker that is up first, so that the outcome does not depend on the order of their answers. */
  #rejectIfHopeless(message: Message, { confirmedBy, failures }: Tally): void {
    if (!failures) return;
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

function hasConfirmed(confirmedBy: readonly Confirmation[], { name, brokerId }: Confirmation): boolean {
  return confirmedBy.some((other) => other.name === name || (brokerId !== undefined && other.brokerId === brokerId));
}
