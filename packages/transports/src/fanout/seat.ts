import { SteadywireError } from '@steadywire/errors';
import { atMost } from '../deferred.ts';
import type { Ledger } from '../ledger.ts';
import type { Member } from './member.ts';

/** How long a planned move waits for the old broker's answers. */
export const DRAIN_TIMEOUT = 2000;

export interface SeatHost {
  /** The member that has taken the seat has all of the ledger's state. */
  onReady?(): void;
  onVacated?(member: Member): void;
}

/** A job that one member does at a time. To it the fanout is a failover, so a ledger carries it from one to the next. */
export class Seat {
  readonly ledger: Ledger;
  readonly #host: SeatHost;
  #member: Member | undefined;
  #isReady = false;
  #draining: Promise<void> | undefined;

  constructor(ledger: Ledger, host: SeatHost = {}) {
    this.ledger = ledger;
    this.#host = host;
  }

  get member(): Member | undefined {
    return this.#member;
  }

  get isReady(): boolean {
    return this.#isReady;
  }

  /** Keeps a holder that is up. Otherwise the seat goes to the candidate, or stays empty. */
  fill(candidate: Member | undefined): void {
    if (this.#member?.isUp) return;
    this.vacate();
    this.#member = candidate;
    if (!candidate) return;
    this.ledger.attach(candidate, () => {
      this.#isReady = true;
      this.#host.onReady?.();
    });
  }

  vacate(): void {
    const member = this.#member;
    if (!member) return;
    this.#member = this.#draining = undefined;
    this.#isReady = false;
    this.ledger.detach(member.cause ?? new SteadywireError('CLOSED', `${member.name} has given way to another broker`));
    this.#host.onVacated?.(member);
  }

  /** Vacates once the holder has confirmed its sends, so that none goes to two brokers. */
  async giveWay(onVacated: () => void): Promise<void> {
    if (this.#draining || !this.#member) return;
    const draining = atMost(DRAIN_TIMEOUT, Promise.race([this.ledger.drain(), this.#member.transport?.closed]));
    this.#draining = draining;
    await draining;
    if (this.#draining !== draining) return;
    this.vacate();
    onVacated();
  }
}
