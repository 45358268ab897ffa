import { type ErrorCode, messageOf, SteadywireError } from '@steadywire/errors';
import type { Throwable } from '@steadywire/openwire';

const MAX_REASON_LENGTH = 2000;

/** ActiveMQ 6 clients take the `javax.jms` names too, and ActiveMQ 5 clients know no others. */
const JAVA_CLASSES: Partial<Record<ErrorCode, string>> = {
  AUTHENTICATION_FAILED: 'java.lang.SecurityException',
  NOT_AUTHORIZED: 'java.lang.SecurityException',
  CLIENT_ID_IN_USE: 'javax.jms.InvalidClientIDException',
  INVALID_DESTINATION: 'javax.jms.InvalidDestinationException',
  INVALID_SELECTOR: 'javax.jms.InvalidSelectorException',
  BROKER_FULL: 'javax.jms.ResourceAllocationException',
  TRANSACTION_ROLLED_BACK: 'javax.jms.TransactionRolledBackException',
};

/** Reports the end of a piece of work, with the error if it failed. */
export type Done = (error?: unknown) => void;

/** Refuses the command in hand. The client is told, and its link stays up. */
export function refuse(code: ErrorCode, reason: string): never {
  throw new SteadywireError(code, reason);
}

/** An error as the exception that a Java client expects. */
export function toThrowable(error: unknown): Throwable {
  const className = (error instanceof SteadywireError && JAVA_CLASSES[error.code]) || 'javax.jms.JMSException';
  return { className, message: messageOf(error).slice(0, MAX_REASON_LENGTH) };
}
