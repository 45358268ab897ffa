import { type ErrorCode, SteadywireError } from '@steadywire/errors';

/** What the commands exit with. After a signal it is 128 plus the signal's number, as in a shell. */
export const Exit = { ok: 0, failed: 1, usage: 2, noBroker: 3, timedOut: 4, tooDeep: 5, brokenPipe: 141 } as const;

const EXIT_BY_CODE: Partial<Record<ErrorCode, number>> = {
  INVALID_URI: Exit.usage,
  INVALID_ARGUMENT: Exit.usage,
  INVALID_CONFIG: Exit.usage,
  INVALID_DESTINATION: Exit.usage,
  INVALID_SELECTOR: Exit.usage,
  CONNECT_FAILED: Exit.noBroker,
  CONNECTION_LOST: Exit.noBroker,
  TLS_FAILED: Exit.noBroker,
  PROTOCOL_ERROR: Exit.noBroker,
  AUTHENTICATION_FAILED: Exit.noBroker,
  CLIENT_ID_IN_USE: Exit.noBroker,
  TIMEOUT: Exit.timedOut,
};

/** Ends a command with a chosen status. An empty message prints nothing. */
export class Failure extends Error {
  readonly exitCode: number;
  /** How far the work got. It is printed first, so that the cause is the last line of a log. */
  readonly outcome: string | undefined;

  constructor(exitCode: number, message: string, outcome?: string) {
    super(message);
    this.exitCode = exitCode;
    this.outcome = outcome;
  }
}

/** A mistake in the command line or the input. */
export function misuse(message: string): Failure {
  return new Failure(Exit.usage, message);
}

export function exitCodeOf(error: unknown): number {
  if (error instanceof Failure) return error.exitCode;
  return (error instanceof SteadywireError && EXIT_BY_CODE[error.code]) || Exit.failed;
}
