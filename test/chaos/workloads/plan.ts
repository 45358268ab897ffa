import type { ConsumeOptions } from 'steadywire';
import type { Place, Traits } from '../history.ts';

export interface TransactionPlan {
  readonly size: number;
  /** How long it stays open after its sends, in milliseconds. */
  readonly linger: number;
  /** Whether the application then throws. */
  readonly isAbandoned: boolean;
}

export interface StreamPlan {
  readonly name: string;
  /** Which producing client sends it. */
  readonly client: number;
  readonly destination: string;
  readonly places: readonly string[];
  /** How many sends may be pending. */
  readonly window: number;
  /** Its share of a fixed number of messages or, where progress sets the pace, the most that it sends for one fault. */
  readonly quota: number;
  /** How many bytes it sends before the first fault, time allowing. */
  readonly headStart?: number;
  /** Its sends outside transactions go through an asynchronous schema. */
  readonly isTyped?: boolean;
  nextTraits(): Traits;
  /** With this, it sends in one transaction after another. */
  nextTransaction?(): TransactionPlan;
}

export interface ReaderPlan {
  /** The place that it reads or, if it is a relay, fills. */
  readonly place: string;
  readonly destination: string;
  readonly durable?: string;
  /** Which consuming client reads it. */
  readonly client: number;
  /** `visits` comes and goes. `afterwards` waits until the faults are over, and uses a fresh client. */
  readonly attends: 'always' | 'visits' | 'afterwards';
  /** A visitor stays away for this many milliseconds, or until this many bytes have gathered. */
  readonly absence?: { readonly time: number; readonly bytes: number };
  /** A visitor browses before it consumes. */
  readonly browses?: boolean;
  /** It forwards each message to `place` in a transaction. */
  readonly isRelay?: boolean;
  /** Messages reach it only by way of its stream's destination, so its end marker goes there too. */
  readonly isFedIndirectly?: boolean;
  readonly concurrency?: number;
  readonly prefetch?: number;
  /** One call of the handler in this many takes some milliseconds, so that faults find handlers running. */
  readonly slowEvery?: number;
  /** It takes batches of up to this many. */
  readonly batchSize?: number;
  readonly guards?: Pick<ConsumeOptions, 'circuitBreaker' | 'handlerTimeout' | 'rateLimit'>;
  /** It pauses at one message in this many, for long enough to give the rest back. */
  readonly pauseEvery?: number;
  /** A planned failure calls `retry`, or on the last try `deadLetter`, in place of throwing. */
  readonly retries?: boolean;
  /** So many planned failures never return, in place of throwing. */
  readonly hangs?: number;
  readonly isTyped?: boolean;
}

/** Who sends what, and who reads it. The streams' draws make a plan good for one run. */
export interface Plan {
  readonly streams: readonly StreamPlan[];
  readonly readers: readonly ReaderPlan[];
  readonly places: Record<string, Place>;
  /** How many messages to spread evenly over the faults. Without it, progress sets the pace. */
  readonly messages?: number;
}
