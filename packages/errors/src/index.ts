/** The stable name of each kind of failure. docs/errors.md explains them all. */
export type ErrorCode =
  | 'INVALID_URI'
  | 'INVALID_ARGUMENT'
  | 'INVALID_CONFIG'
  | 'UNSUPPORTED'
  | 'CONNECT_FAILED'
  | 'DISCOVERY_FAILED'
  | 'TLS_FAILED'
  | 'PROTOCOL_ERROR'
  | 'AUTHENTICATION_FAILED'
  | 'CLIENT_ID_IN_USE'
  | 'CONNECTION_LOST'
  | 'CLOSED'
  | 'TIMEOUT'
  | 'ABORTED'
  | 'NOT_AUTHORIZED'
  | 'INVALID_DESTINATION'
  | 'INVALID_SELECTOR'
  | 'BROKER_FULL'
  | 'BROKER_ERROR'
  | 'BACKLOG_FULL'
  | 'MESSAGES_MISSED'
  | 'BROWSE_INCOMPLETE'
  | 'STATS_INCOMPLETE'
  | 'MESSAGE_TOO_LARGE'
  | 'INVALID_BODY'
  | 'HANDLER_FAILED'
  | 'TRANSACTION_ROLLED_BACK'
  | 'TRANSACTION_UNKNOWN'
  | 'STORE_FAILED';

/** The base class of every error that Steadywire raises. */
export class SteadywireError extends Error {
  override name = 'SteadywireError';
  /** Stable across releases, unlike the message. */
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }

  /** Its fields and its message, which `JSON.stringify` would otherwise leave out. Neither its stack nor its cause. */
  toJSON(): object {
    return { ...this, message: this.message };
  }
}

/**
 * What is known of a send that failed.
 * - `not-sent`: no broker has the message, and none will get it.
 * - `refused`: a broker saw it and did not take it.
 * - `unknown`: a broker may have taken it, so sending it again may duplicate it.
 */
export type SendOutcome = 'not-sent' | 'refused' | 'unknown';

const OUTCOME_WORDS: Record<SendOutcome, string> = {
  'not-sent': 'Message not sent',
  refused: 'Message refused by the broker',
  unknown: 'Message outcome unknown',
};

/** A send that was not confirmed. `code` says why, and `outcome` what became of the message. */
export class SendError extends SteadywireError {
  override name = 'SendError';
  /** What became of the message. */
  readonly outcome: SendOutcome;
  /** Why it failed. */
  declare readonly cause: SteadywireError;

  constructor(outcome: SendOutcome, cause: SteadywireError) {
    super(cause.code, `${OUTCOME_WORDS[outcome]}: ${cause.message}`, { cause });
    this.outcome = outcome;
  }
}

/** The text of anything that was thrown. */
export function messageOf(thrown: unknown): string {
  return thrown instanceof Error ? thrown.message : String(thrown);
}

/** Escapes control characters, so that text from a peer or a user cannot drive a terminal or forge a log line. */
export function printable(text: string): string {
  return text.replace(/[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, (character) => {
    return `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  });
}
