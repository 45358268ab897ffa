import type { SteadywireError } from '@steadywire/errors';
import type { TransportEvents } from '@steadywire/transports';

/** What a client tells its listeners. */
export interface ClientEvents extends Pick<TransportEvents, 'interrupted' | 'resumed' | 'retrying' | 'warning'> {
  /** A handler threw, a consumer was refused, or the client gave up. With no listener it goes to stderr. */
  error: [error: SteadywireError];
  /** The client has ended, by `close()` or with the error that made it give up. */
  closed: [cause: SteadywireError | undefined];
}

/** One level of a `Logger`. */
export type LogMethod = (fields: object, message: string) => void;

/** A logger of pino's shape. */
export interface Logger {
  /** Frames, where the address has `trace=true`, and failed attempts to connect. */
  readonly debug: LogMethod;
  /** Resuming and closing. */
  readonly info: LogMethod;
  /** Interruptions and warnings. */
  readonly warn: LogMethod;
  /** What the `error` event reports. */
  readonly error: LogMethod;
}
