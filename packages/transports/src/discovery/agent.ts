import type { SteadywireError } from '@steadywire/errors';

/** How many brokers are kept from each source outside the connection string. */
export const MAX_LEARNED = 64;

/** Where an agent reports to. */
export interface Observer<Found = string> {
  /** Aborts when the agent must stop, and let go of its sockets and timers. */
  readonly signal: AbortSignal;
  /** Gives the whole list as it is now, which replaces the one before. */
  update(brokers: readonly Found[]): void;
  /** Reports a fault from which the agent will try to recover. The last list stays in use. */
  warn(warning: Error): void;
}

/** Finds brokers until it is told to stop. If it throws or rejects, it is started again after a delay. */
export type Agent<Found = string> = (observer: Observer<Found>) => void | Promise<void>;

export type OnWarning = (warning: SteadywireError) => void;
