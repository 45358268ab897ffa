import { messageOf, SteadywireError } from '@steadywire/errors';
import { ShutdownInfo } from '@steadywire/openwire';
import { atMost, type Endpoint, retryWithBackoff } from '@steadywire/transports';
import { GOODBYE_TIMEOUT } from '../links.ts';
import type { RedialPolicy } from './address.ts';
import { type BridgePlan, type Dialled, dial } from './dial.ts';

/** A broker that is away for less than this is not worth a warning. */
const QUIET_FOR = 1000;
const PASSING_FAULTS = ['CONNECT_FAILED', 'CONNECTION_LOST', 'CLOSED'];

export interface DiallerOptions {
  readonly plan: BridgePlan;
  /** The far broker, for people to read. */
  readonly name: string;
  readonly policy: RedialPolicy;
  /** The addresses to try in one pass. */
  endpoints(): readonly Endpoint[];
}

/** Keeps one bridge up, to a broker or to whichever of a master and its slaves serves. */
export class Dialler {
  readonly #options: DiallerOptions;
  readonly #ending = new AbortController();
  readonly #running: Promise<void>;
  #current: Dialled | undefined;
  #failures = 0;
  #failingSince = 0;
  /** The kinds of fault in the last warning, which is not repeated. */
  #warnedOf: string | undefined;

  constructor(options: DiallerOptions) {
    this.#options = options;
    this.#running = this.#run();
  }

  /** Resolves when the bridge that is up now, if any, has ended. */
  get idle(): Promise<unknown> {
    return this.#current?.closed ?? Promise.resolve();
  }

  async stop(isAbrupt: boolean): Promise<void> {
    this.#ending.abort();
    const link = this.#current?.link;
    if (link && !isAbrupt) {
      link.write(ShutdownInfo.create({}));
      link.end();
      await atMost(GOODBYE_TIMEOUT, this.idle);
    }
    link?.destroy(new SteadywireError('CLOSED', 'The broker is stopping'));
    await this.#running;
  }

  async #run(): Promise<void> {
    const { signal } = this.#ending;
    // It rejects only when the signal aborts.
    const retry = (): Promise<void> =>
      retryWithBackoff(() => this.#attempt(), { policy: this.#options.policy, signal }).catch(() => {});
    while (!signal.aborted) await retry();
  }

  /** Resolves once a sound bridge has ended. */
  async #attempt(): Promise<void> {
    const faults: Error[] = [];
    for (const endpoint of this.#options.endpoints()) {
      const fault = await this.#bridgeTo(endpoint).catch((error: Error) => error);
      if (!fault || this.#ending.signal.aborted) return;
      faults.push(fault);
    }
    this.#noteFailure(faults);
    throw new AggregateError(faults);
  }

  /** Lasts as long as the bridge. Gives the fault, unless the bridge was sound. */
  async #bridgeTo(endpoint: Endpoint): Promise<Error | undefined> {
    const { signal } = this.#ending;
    const dialled = await dial(endpoint, this.#options.plan, signal);
    const since = performance.now();
    this.#current = dialled;
    if (signal.aborted) dialled.link.end();
    if (dialled.isSelf) this.#ending.abort();
    const cause = await dialled.closed;
    this.#current = undefined;
    if (performance.now() - since < this.#options.policy.minConnectTime) return this.#explainEarlyEnd(cause);
    this.#failures = 0;
    this.#warnedOf = undefined;
    return undefined;
  }

  #explainEarlyEnd(cause: SteadywireError): SteadywireError {
    if (!this.#options.plan.settings.duplex || cause.code !== 'CONNECTION_LOST') return cause;
    const hint = 'ActiveMQ also refuses the login of a duplex bridge in this way';
    return new SteadywireError(cause.code, `${cause.message}. ${hint}`, { cause });
  }

  #noteFailure(faults: readonly Error[]): void {
    const { plan, name, policy } = this.#options;
    const subject = `The bridge ${plan.settings.name} to ${name}`;
    const reason = faults.map(messageOf).join('; ');
    if (this.#failures++ === 0) this.#failingSince = performance.now();
    if (policy.maxReconnectAttempts > 0 && this.#failures > policy.maxReconnectAttempts) {
      plan.core.warn(`${subject} gives up (maxReconnectAttempts=${policy.maxReconnectAttempts})`, reason);
      this.#ending.abort();
      return;
    }
    const isBrief = faults.every(isPassing) && performance.now() - this.#failingSince < QUIET_FOR;
    const kinds = faults.map((fault) => (fault instanceof SteadywireError ? fault.code : fault.name));
    const outage = kinds.sort().join();
    if (isBrief || outage === this.#warnedOf) return;
    this.#warnedOf = outage;
    plan.core.warn(`${subject} is down, and keeps trying`, reason);
  }
}

function isPassing(fault: Error): boolean {
  return fault instanceof SteadywireError && PASSING_FAULTS.includes(fault.code);
}
