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

/** A send to a temporary destination that has gone. ActiveMQ has a class of its own for it. */
export class MissingDestination extends SteadywireError {
  constructor(name: string) {
    super('INVALID_DESTINATION', `The destination ${name} does not exist`);
  }
}

function javaClassOf(error: unknown): string {
  if (error instanceof MissingDestination) return 'org.apache.activemq.DestinationDoesNotExistException';
  return (error instanceof SteadywireError && JAVA_CLASSES[error.code]) || 'javax.jms.JMSException';
}

/** Reports the end of a piece of work, with the error if it failed. */
export type Done = (error?: unknown) => void;

/** Refuses the current command. The client gets an exception, and its link stays up. */
export function refuse(code: ErrorCode, reason: string): never {
  throw new SteadywireError(code, reason);
}

/** An error as the exception that a Java client expects. */
export function toThrowable(error: unknown): Throwable {
  return { className: javaClassOf(error), message: messageOf(error).slice(0, MAX_REASON_LENGTH) };
}
