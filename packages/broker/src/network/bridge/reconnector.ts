import { messageOf, SteadywireError } from '@steadywire/errors';
import { ShutdownInfo } from '@steadywire/openwire';
import { atMost, type Endpoint, retryWithBackoff } from '@steadywire/transports';
import { SHUTDOWN_TIMEOUT } from '../links.ts';
import type { BridgeReconnectPolicy } from './address.ts';
import { type BridgePlan, connectBridge, type OutboundLink } from './connect.ts';

/** A broker that is away for less than this is not worth a warning. */
const QUIET_FOR = 1000;
const TRANSIENT_FAULTS = ['CONNECT_FAILED', 'CONNECTION_LOST', 'CLOSED'];

export interface ReconnectorOptions {
  readonly plan: BridgePlan;
  /** The remote broker's name in warnings. */
  readonly name: string;
  readonly policy: BridgeReconnectPolicy;
  /** The addresses to try in one pass. */
  endpoints(): readonly Endpoint[];
}

/** Keeps one bridge up, to a broker or to whichever of a master and its slaves serves. */
export class BridgeReconnector {
  readonly #options: ReconnectorOptions;
  readonly #ending = new AbortController();
  readonly #running: Promise<void>;
  #current: OutboundLink | undefined;
  #failures = 0;
  #failingSince = 0;
  /** The error codes in the last warning, so that the same outage is reported once. */
  #warnedOf: string | undefined;

  constructor(options: ReconnectorOptions) {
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
      await atMost(SHUTDOWN_TIMEOUT, this.idle);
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

  /** Resolves once a bridge that lasted `minConnectTime` has ended. */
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

  /** Resolves when the bridge ends: with the cause, if that was within `minConnectTime`. */
  async #bridgeTo(endpoint: Endpoint): Promise<Error | undefined> {
    const { signal } = this.#ending;
    const outbound = await connectBridge(endpoint, this.#options.plan, signal);
    const since = performance.now();
    this.#current = outbound;
    if (signal.aborted) outbound.link.end();
    if (outbound.isSelf) this.#ending.abort();
    const cause = await outbound.closed;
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
      plan.host.warn(`${subject} gives up (maxReconnectAttempts=${policy.maxReconnectAttempts})`, reason);
      this.#ending.abort();
      return;
    }
    const isBrief = faults.every(isTransient) && performance.now() - this.#failingSince < QUIET_FOR;
    const kinds = faults.map((fault) => (fault instanceof SteadywireError ? fault.code : fault.name));
    const outage = kinds.sort().join();
    if (isBrief || outage === this.#warnedOf) return;
    this.#warnedOf = outage;
    plan.host.warn(`${subject} is down, and keeps trying`, reason);
  }
}

function isTransient(fault: Error): boolean {
  return fault instanceof SteadywireError && TRANSIENT_FAULTS.includes(fault.code);
}
