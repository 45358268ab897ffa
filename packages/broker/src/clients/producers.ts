import type { ProducerId, SessionId } from '@steadywire/openwire';
import { getOrAdd } from '../collections.ts';
import { refuse } from '../refusal.ts';

const MAX_PRODUCERS = 100_000;

export interface BrokerProducer {
  /** Whether it has a `windowSize`, and so needs a ProducerAck for each async send. */
  readonly isWindowed: boolean;
}

/** The producers that one connection has declared with a ProducerInfo. */
export class ConnectionProducers {
  readonly #bySession = new Map<SessionId['value'], Map<ProducerId['value'], BrokerProducer>>();
  #count = 0;

  find({ sessionId, value }: ProducerId): BrokerProducer | undefined {
    return this.#bySession.get(sessionId)?.get(value);
  }

  /** The id must be new. */
  add({ sessionId, value }: ProducerId, producer: BrokerProducer): void {
    if (this.#count >= MAX_PRODUCERS) refuse('BROKER_FULL', `A connection may have ${MAX_PRODUCERS} producers`);
    getOrAdd(this.#bySession, sessionId, () => new Map()).set(value, producer);
    this.#count++;
  }

  remove({ sessionId, value }: ProducerId): void {
    const session = this.#bySession.get(sessionId);
    if (session?.delete(value)) this.#count--;
    if (session?.size === 0) this.#bySession.delete(sessionId);
  }

  removeSession({ value }: SessionId): void {
    this.#count -= this.#bySession.get(value)?.size ?? 0;
    this.#bySession.delete(value);
  }
}
