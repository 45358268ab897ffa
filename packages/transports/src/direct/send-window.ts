import type { Message } from '@steadywire/openwire';
import type { PendingSend } from '../sending/pending-send.ts';

/** While other destinations are in use, one may have this much in flight, and more for each millisecond of distance. */
const SHARE = { bytes: 64 * 1024, bytesPerMillisecond: 256 * 1024 };
/** How long a destination counts as in use after its last send. */
const IN_USE_FOR = 1000;
/** A destination may fill this multiple of what is free, so that each leaves some for the next. */
const GREED = 4;

/** One destination's messages that await a response, those of sends that have timed out included. */
export interface Flow {
  /** The first of them. */
  readonly message: Message;
  bytes: number;
  /** Whether the message in flight must have its response before another follows. */
  isExclusive: boolean;
}

/** Takes a send out of the window. False if its flow was abandoned, so that its response no longer counts. */
export type Vacate = () => boolean;

/** Decides whether a connection has room for a send. Every destination has room for one. */
export class SendWindow {
  readonly #maxBytes: number;
  readonly #flows = new Map<string, Flow>();
  #bytes = 0;
  #latestKey: string | undefined;
  #sharedUntil = 0;
  #roundTrip = Number.POSITIVE_INFINITY;

  constructor(maxBytes: number) {
    this.#maxBytes = maxBytes;
  }

  /** How many destinations have something in flight. */
  get busyCount(): number {
    return this.#flows.size;
  }

  /** By destination. */
  get flows(): ReadonlyMap<string, Flow> {
    return this.#flows;
  }

  isBusy(key: string): boolean {
    return this.#flows.has(key);
  }

  hasRoomFor({ key, size }: PendingSend, mayPipeline: boolean, now: number): boolean {
    const flow = this.#flows.get(key);
    if (!flow) return true;
    if (!mayPipeline || flow.isExclusive) return false;
    // The broker reads in order, so all that one destination has in flight delays the others.
    const distance = Number.isFinite(this.#roundTrip) ? this.#roundTrip : 0;
    const share = now < this.#sharedUntil ? SHARE.bytes + SHARE.bytesPerMillisecond * distance : this.#maxBytes;
    return flow.bytes + size <= Math.min(share, GREED * (this.#maxBytes - this.#bytes));
  }

  /** Counts a send as in flight. Returns what to call at its response. */
  occupy({ key, size, message }: PendingSend, mayPipeline: boolean, now: number): Vacate {
    const flow = this.#flows.get(key) ?? this.#openFlow(key, message);
    const isAlone = flow.bytes === 0;
    flow.bytes += size;
    flow.isExclusive = !mayPipeline;
    if (key !== (this.#latestKey ?? key)) this.#sharedUntil = now + IN_USE_FOR;
    this.#latestKey = key;
    this.#bytes += size;
    return () => {
      if (this.#flows.get(key) !== flow) return false;
      if (isAlone) this.#roundTrip = Math.min(this.#roundTrip, performance.now() - now);
      flow.bytes -= size;
      this.#bytes -= size;
      if (flow.bytes === 0) this.#flows.delete(key);
      return true;
    };
  }

  /** Stops waiting for one destination's responses. */
  abandon(key: string): void {
    this.#bytes -= this.#flows.get(key)?.bytes ?? 0;
    this.#flows.delete(key);
  }

  #openFlow(key: string, message: Message): Flow {
    const flow = { message, bytes: 0, isExclusive: false };
    this.#flows.set(key, flow);
    return flow;
  }
}
