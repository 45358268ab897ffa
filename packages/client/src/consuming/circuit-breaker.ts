import { MAX_INT32 } from '../checks.ts';
import type { Delivery } from './delivery.ts';

/** So many different messages that fail with no success between them open the circuit. */
const THRESHOLD = 3;
const PROBE_DELAY = { first: 250, longest: 3000 };
/** How long a message on its last try lets others go first, to show whose fault it is. */
const STEP_ASIDE = 1000;

type Judged = Pick<Delivery, 'state' | 'failures' | 'isOnLastTry' | 'fail' | 'postpone' | 'putBack'>;

/** What the breaker's totals were when a message failed. */
interface FailureRecord {
  readonly successesAtFirst: number;
  successes: number;
  unexplained: number;
  hasSteppedAside: boolean;
}

/**
 *     closed -> open -> due -> probing -> closed
 *                ^----------------'
 */
type BreakerState = 'closed' | 'open' | 'due' | 'probing';

export interface BreakerHost {
  /** Whether a message waits that could serve as a probe. */
  hasReady(): boolean;
  onOpened(cause: unknown): void;
  /** Messages may start again. */
  onAllowed(): void;
}

/**
 * Tells a fault downstream from a bad message, and decides what a failure costs. A message's failure is its own once
 * another has succeeded since it first failed. Until then it is unexplained, and counts towards opening the circuit.
 */
export class CircuitBreaker {
  readonly #host: BreakerHost;
  readonly #records = new WeakMap<Judged, FailureRecord>();
  /** Those that have failed since the last success, each with the tries that it had used up before. */
  readonly #streak = new Map<Judged, number>();
  readonly #unexplainedInStreak = new Set<Judged>();
  /** Those that failed while it was open. They wait, so that each probe is another message. */
  #held: Judged[] = [];
  #state: BreakerState = 'closed';
  #probe: Judged | undefined;
  #probeDelay = PROBE_DELAY.first;
  #timer: NodeJS.Timeout | undefined;
  #successes = 0;
  #unexplained = 0;

  constructor(host: BreakerHost) {
    this.#host = host;
  }

  get isOpen(): boolean {
    return this.#state !== 'closed';
  }

  /** How many messages may start now. */
  allowance(): number {
    if (this.#state === 'closed') return Number.POSITIVE_INFINITY;
    if (this.#state !== 'due') return 0;
    this.findProbe();
    return 1;
  }

  /** Releases a held message if a probe is due and no other waits. Call it too when those that waited were of no use. */
  findProbe(): void {
    while (this.#state === 'due' && !this.#host.hasReady() && this.#held.length > 0)
      release(this.#held.shift() as Judged);
  }

  noteStart(delivery: Judged): void {
    if (this.#state !== 'due') return;
    this.#state = 'probing';
    this.#probe = delivery;
  }

  /** Call at the end of every handler. One that began before the circuit opened says nothing of the present. */
  noteEnd(delivery: Judged, hasSucceeded: boolean): void {
    if (this.isOpen && delivery !== this.#probe) return;
    this.#probe = undefined;
    if (hasSucceeded) this.#close();
    else if (this.isOpen) this.#waitToProbe(Math.min(this.#probeDelay * 2, PROBE_DELAY.longest));
  }

  /** Takes the place of `delivery.fail`. */
  fail(delivery: Judged, cause: unknown): void {
    if (this.isOpen) {
      this.#hold(delivery);
      return;
    }
    const record = this.#recordOf(delivery);
    const hasOthersSucceeded = record.successes < this.#successes;
    const isAlone = record.hasSteppedAside && record.unexplained === this.#unexplained;
    if (!this.#streak.has(delivery)) this.#streak.set(delivery, delivery.failures);
    if (record.successesAtFirst === this.#successes) {
      this.#unexplained++;
      this.#unexplainedInStreak.add(delivery);
    }
    record.successes = this.#successes;
    record.unexplained = this.#unexplained;
    if (this.#unexplainedInStreak.size >= THRESHOLD) {
      this.#open(delivery, cause);
    } else if (delivery.isOnLastTry && !hasOthersSucceeded && !isAlone) {
      record.hasSteppedAside = true;
      delivery.postpone(STEP_ASIDE);
    } else {
      delivery.fail(cause);
      if (delivery.state === 'rejected') this.#streak.delete(delivery);
    }
  }

  stop(): void {
    clearTimeout(this.#timer);
  }

  #recordOf(delivery: Judged): FailureRecord {
    const successes = this.#successes;
    const record = this.#records.get(delivery) ?? {
      successesAtFirst: successes,
      successes,
      unexplained: this.#unexplained,
      hasSteppedAside: false,
    };
    this.#records.set(delivery, record);
    return record;
  }

  #open(last: Judged, cause: unknown): void {
    for (const [delivery, failures] of this.#streak) {
      delivery.failures = failures;
      if (delivery.state === 'delayed' || delivery === last) this.#hold(delivery);
    }
    this.#waitToProbe(PROBE_DELAY.first);
    this.#host.onOpened(cause);
  }

  #hold(delivery: Judged): void {
    this.#recordOf(delivery).hasSteppedAside = false;
    delivery.postpone(MAX_INT32);
    this.#held.push(delivery);
  }

  #waitToProbe(delay: number): void {
    this.#state = 'open';
    this.#probeDelay = delay;
    this.#timer = setTimeout(() => {
      this.#state = 'due';
      this.#host.onAllowed();
    }, delay).unref();
  }

  #close(): void {
    this.#successes++;
    if (this.#streak.size === 0 && this.#unexplainedInStreak.size === 0) return;
    this.#state = 'closed';
    this.#streak.clear();
    this.#unexplainedInStreak.clear();
    for (const delivery of this.#held.reverse()) release(delivery);
    this.#held = [];
  }
}

function release(delivery: Judged): void {
  if (delivery.state === 'delayed') delivery.putBack();
}
