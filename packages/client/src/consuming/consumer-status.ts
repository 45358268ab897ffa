import type { SteadywireError } from '@steadywire/errors';

/** One `consume`, `consumeBatch` or `messages`, as a health check sees it. */
export interface ConsumerStatus {
  /** Such as `queue://orders`. */
  readonly destination: string;
  /** `subscribing` waits for a broker to accept it. `circuit-open` is probing. `ended` stays listed until it is closed. */
  readonly state: 'subscribing' | 'active' | 'paused' | 'circuit-open' | 'closing' | 'ended';
  /** How many handlers are running; for `messages`, how many messages are not yet acknowledged. */
  readonly running: number;
  /** How many messages wait in this client, for their first try or their next. */
  readonly buffered: number;
  /** Milliseconds since the oldest running handler began; 0 if there is none. */
  readonly oldestHandlerAge: number;
  /** The prefetch that it has asked of the broker. */
  readonly prefetch: number;
  /** What ended it. */
  readonly cause?: SteadywireError | undefined;
}
