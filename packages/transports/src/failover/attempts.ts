import { SteadywireError } from '@steadywire/errors';
import type { FailoverOptions } from '@steadywire/uri';
import { isRefusal } from './race.ts';

/** Enough passes, at the default back-off, for a directory server to come back or a new password to spread. */
const MAX_REFUSED_LOGINS = 10;

/** Counts the failed passes of one outage, and says when to warn and when to give up. */
export class Attempts {
  readonly #options: FailoverOptions;
  #isStartup = true;
  #failures = 0;
  #refusedLogins = 0;
  #briefLinks = 0;

  constructor(options: FailoverOptions) {
    this.#options = options;
  }

  get failures(): number {
    return this.#failures;
  }

  get briefLinks(): number {
    return this.#briefLinks;
  }

  /** The warning that the last failed pass calls for, if any. */
  outageWarning(cause: SteadywireError): SteadywireError | undefined {
    if (!this.#isWarningDue(this.#failures)) return undefined;
    const message = `Still no broker after ${this.#failures} attempts: ${cause.message}`;
    return new SteadywireError('CONNECT_FAILED', message, { cause });
  }

  /** Records the end of a link. Returns a warning if too many in a row were brief. */
  endLink(isBrief: boolean, cause: SteadywireError): SteadywireError | undefined {
    this.#briefLinks = isBrief ? this.#briefLinks + 1 : 0;
    if (!this.#isWarningDue(this.#briefLinks)) return undefined;
    const message = `${this.#briefLinks} connections in a row were lost just after the login: ${cause.message}`;
    return new SteadywireError('CONNECTION_LOST', message, { cause });
  }

  succeed(): void {
    this.#isStartup = false;
    this.#failures = this.#refusedLogins = 0;
  }

  /** Records a failed pass. Returns the error to end with, if that was the last. */
  fail(cause: SteadywireError): SteadywireError | undefined {
    this.#failures++;
    // At start-up a refusal is a mistake to report now. Later, a client id may still be held by our own dead link.
    if (this.#isStartup && isRefusal(cause)) return cause;
    if (cause.code === 'AUTHENTICATION_FAILED' && ++this.#refusedLogins >= MAX_REFUSED_LOGINS) return cause;

    const { maxReconnectAttempts, startupMaxReconnectAttempts } = this.#options;
    const limit =
      this.#isStartup && startupMaxReconnectAttempts >= 0 ? startupMaxReconnectAttempts : maxReconnectAttempts;
    if (limit < 0 || this.#failures < limit) return undefined;
    if (this.#isStartup && this.#failures === 1) return cause;
    const attempts = `${this.#failures} attempt${this.#failures === 1 ? '' : 's'}`;
    const code = this.#isStartup || isRefusal(cause) ? cause.code : 'CONNECTION_LOST';
    return new SteadywireError(code, `Gave up after ${attempts} to connect: ${cause.message}`, { cause });
  }

  #isWarningDue(count: number): boolean {
    const interval = this.#options.warnAfterReconnectAttempts;
    return interval > 0 && count > 0 && count % interval === 0;
  }
}
