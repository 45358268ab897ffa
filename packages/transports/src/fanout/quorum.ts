import { type SendError, SteadywireError } from '@steadywire/errors';
import type { PendingSend } from '../sending/pending-send.ts';
import type { Member } from './member.ts';

/** An address outlasts a restart, and a broker's id a change of address. A match of either is the same broker. */
type Confirmation = Pick<Member, 'name' | 'brokerId'>;

/** Counts the responses to the copies of one fanned-out send, and settles it. */
export class Quorum {
  readonly #send: PendingSend;
  readonly #needed: number;
  readonly #onSettled: (error: SteadywireError | undefined) => void;
  readonly #copies = new Map<Member, PendingSend>();
  readonly #confirmations: Confirmation[] = [];
  readonly #failures: SendError[] = [];

  constructor(send: PendingSend, needed: number, onSettled: (error: SteadywireError | undefined) => void) {
    this.#send = send;
    this.#needed = needed;
    this.#onSettled = onSettled;
  }

  /** Gives a copy to each member that has had none, so that one that is found later can help to confirm. */
  update(members: readonly Member[]): void {
    for (const member of members) {
      if (member.state === 'failed' || this.#copies.has(member) || this.#hasConfirmed(member)) continue;
      const copy = member.backlog.add(this.#send, true, (error) => this.#count(member, error));
      this.#copies.set(member, copy);
    }
    this.#failIfHopeless();
  }

  #hasConfirmed({ name, brokerId }: Confirmation): boolean {
    return this.#confirmations.some((other) => other.name === name || (brokerId && other.brokerId === brokerId));
  }

  #count(member: Member, error: SendError | undefined): void {
    if (this.#send.state !== 'copied') return;
    // A copy can be confirmed before the member's failover has reported that it is up.
    const confirmation = {
      name: member.name,
      brokerId: member.isUp ? member.brokerId : member.transport?.status.broker?.id,
    };
    if (error) this.#failures.push(error);
    else if (!this.#hasConfirmed(confirmation)) this.#confirmations.push(confirmation);
    if (this.#confirmations.length < this.#needed) {
      this.#failIfHopeless();
      return;
    }
    for (const [{ backlog }, copy] of this.#copies) backlog.noteResolved(copy);
    this.#send.confirm();
    this.#onSettled(undefined);
  }

  /**
   * Waits for every broker that is up, so that the outcome does not depend on the order of their responses, and for
   * one that is down while it could still complete the quorum.
   */
  #failIfHopeless(): void {
    if (this.#failures.length === 0) return;
    const confirmed = this.#confirmations.length;
    const awaited = [...this.#copies].filter(([, copy]) => !copy.isSettled);
    if (confirmed + awaited.length >= this.#needed || awaited.some(([member]) => member.isUp)) return;
    const causes = this.#failures.map(({ cause }) => cause).sort((a, b) => a.code.localeCompare(b.code));
    const [cause] = causes as [SteadywireError];
    const reasons = [...new Set(causes.map(({ message }) => message))].join('; ');
    const text = `${confirmed} of the ${this.#needed} brokers needed (minAckCount) confirmed it: ${reasons}`;
    const error = new SteadywireError(cause.code, text, { cause });
    this.#send.fail(this.#failures.some(({ outcome }) => outcome === 'refused') ? 'refused' : 'not-sent', error);
    this.#onSettled(error);
  }
}
