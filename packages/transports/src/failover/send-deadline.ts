import { SteadywireError } from '@steadywire/errors';
import type { Command } from '@steadywire/openwire';
import type { Ledger } from '../ledger.ts';

/** Failover's `timeout` option: fails the sends that have waited too long for a link. One timer serves them all. */
export class SendDeadline {
  readonly #ledger: Ledger;
  readonly #timeout: number;
  /** For messages that have no timestamp. */
  readonly #sentAt = new WeakMap<Command, number>();
  #timer: NodeJS.Timeout | undefined;
  #downSince: number | undefined = Date.now();

  constructor(ledger: Ledger, timeout: number) {
    this.#ledger = ledger;
    this.#timeout = timeout;
  }

  linkDown(): void {
    this.#downSince = Date.now();
    this.#arm();
  }

  stop(): void {
    clearTimeout(this.#timer);
    this.#timer = this.#downSince = undefined;
  }

  watch(command: Command): void {
    if (this.#timeout <= 0 || this.#downSince === undefined || command.kind !== 'Message') return;
    if (command.timestamp === 0) this.#sentAt.set(command, Date.now());
    this.#arm();
  }

  #arm(): void {
    if (this.#timeout > 0 && this.#downSince !== undefined) this.#timer ??= setTimeout(this.#expire, 0);
  }

  readonly #expire = (): void => {
    const now = Date.now();
    let next = Number.POSITIVE_INFINITY;
    for (const message of this.#ledger.messages()) {
      const deadline = Math.max(this.#sentAt.get(message) ?? message.timestamp, this.#downSince ?? now) + this.#timeout;
      if (deadline > now) next = Math.min(next, deadline);
      else
        this.#ledger.giveUp(
          message,
          new SteadywireError('TIMEOUT', `no link to a broker within ${this.#timeout} ms (failover's timeout option)`),
        );
    }
    this.#timer =
      Number.isFinite(next) && this.#downSince !== undefined ? setTimeout(this.#expire, next - now) : undefined;
  };
}
