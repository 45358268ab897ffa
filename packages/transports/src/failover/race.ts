import { type ErrorCode, SteadywireError } from '@steadywire/errors';
import { deferred } from '../deferred.ts';
import type { Transport } from '../transport.ts';
import type { Address } from './uri-pool.ts';

/** An address, with a transport to it. */
export interface Candidate {
  readonly address: Address;
  readonly transport: Transport;
}

export interface RaceOptions {
  /** How long one dial has to itself before the next starts beside it. */
  readonly headStart: number;
  /** How soon an address that failed is dialled again, for as long as another keeps the race open. */
  readonly redialDelay: number;
  readonly signal: AbortSignal;
  open(address: Address): Transport;
  /** The last step to winning. It runs for one candidate at a time, so that only one logs in. */
  accept(candidate: Candidate): Promise<void>;
}

/** If any address failed with one of these codes, the whole pass gets that code. */
const REFUSALS: readonly ErrorCode[] = ['AUTHENTICATION_FAILED', 'CLIENT_ID_IN_USE', 'UNSUPPORTED'];

export function isRefusal({ code }: SteadywireError): boolean {
  return REFUSALS.includes(code);
}

/** One pass over the addresses, in which one that stalls does not hold up the rest. The losers are destroyed. */
export function race(addresses: readonly Address[], options: RaceOptions): Promise<Candidate> {
  return new Race(addresses, options).winner;
}

class Race {
  readonly #addresses: readonly Address[];
  readonly #options: RaceOptions;
  readonly #untried: Address[];
  readonly #running = new Set<Transport>();
  readonly #failures = new Map<Address, SteadywireError>();
  readonly #redials = new Set<NodeJS.Timeout>();
  readonly #result = deferred<Candidate>();
  #headStart: NodeJS.Timeout | undefined;
  #accepting: Promise<unknown> = Promise.resolve();
  #isOver = false;

  constructor(addresses: readonly Address[], options: RaceOptions) {
    this.#addresses = addresses;
    this.#options = options;
    this.#untried = [...addresses];
    options.signal.addEventListener('abort', this.#abort);
    if (options.signal.aborted) this.#abort();
    else this.#advance();
  }

  get winner(): Promise<Candidate> {
    return this.#result.promise;
  }

  readonly #abort = (): void => this.#finish(this.#options.signal.reason);

  #advance(): void {
    clearTimeout(this.#headStart);
    const address = this.#untried.shift();
    if (address) {
      this.#headStart = setTimeout(() => this.#advance(), this.#options.headStart);
      void this.#run(address);
    } else if (this.#failures.size === this.#addresses.length) {
      this.#finish(summarise(this.#addresses.map((each) => this.#failures.get(each) as SteadywireError)));
    }
  }

  async #run(address: Address): Promise<void> {
    let transport: Transport | undefined;
    let hasDialled = false;
    try {
      transport = this.#options.open(address);
      this.#running.add(transport);
      await transport.dial();
      hasDialled = true;
      this.#failures.delete(address);
      const turn = this.#accepting.then(this.#accept.bind(this, { address, transport }));
      this.#accepting = turn.catch(() => {});
      await turn;
    } catch (error) {
      if (transport) this.#running.delete(transport);
      if (this.#isOver) return;
      const hasFailedBefore = this.#failures.has(address);
      this.#failures.set(address, error as SteadywireError);
      if (!hasDialled) this.#redialLater(address);
      // A failed redial must not cut short another address's head start.
      if (!hasFailedBefore) this.#advance();
    }
  }

  async #accept(candidate: Candidate): Promise<void> {
    if (this.#isOver) return;
    // Further dials would only queue up behind this one.
    clearTimeout(this.#headStart);
    await this.#options.accept(candidate);
    this.#finish(candidate);
  }

  #redialLater(address: Address): void {
    const timer = setTimeout(() => {
      this.#redials.delete(timer);
      void this.#run(address);
    }, this.#options.redialDelay);
    this.#redials.add(timer);
  }

  #finish(outcome: Candidate | SteadywireError): void {
    if (this.#isOver) return;
    this.#isOver = true;
    this.#options.signal.removeEventListener('abort', this.#abort);
    for (const timer of [this.#headStart, ...this.#redials]) clearTimeout(timer);
    if (outcome instanceof Error) {
      this.#result.reject(outcome);
    } else {
      this.#running.delete(outcome.transport);
      this.#result.resolve(outcome);
    }
    for (const loser of this.#running) loser.destroy(new SteadywireError('CLOSED', 'The attempt was abandoned'));
  }
}

/** One error for the pass, which names each address's own. */
function summarise(failures: readonly SteadywireError[]): SteadywireError {
  const [first] = failures;
  if (!first) return new SteadywireError('CONNECT_FAILED', 'No broker address is known');
  const sharedCode = failures.every(({ code }) => code === first.code) ? first.code : 'CONNECT_FAILED';
  const cause = failures.length === 1 ? first : new AggregateError(failures, 'Every address failed');
  const message = failures.map((failure) => failure.message).join('; ');
  return new SteadywireError(failures.find(isRefusal)?.code ?? sharedCode, message, { cause });
}
