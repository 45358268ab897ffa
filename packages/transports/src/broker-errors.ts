import { type ErrorCode, printable, SteadywireError } from '@steadywire/errors';
import type { Throwable } from '@steadywire/openwire';

const MAX_MESSAGE_LENGTH = 1000;

/** By simple name, since ActiveMQ 5 says `javax.jms` where ActiveMQ 6 says `jakarta.jms`. */
const CODES = new Map<string, ErrorCode>([
  ['SecurityException', 'NOT_AUTHORIZED'],
  ['JMSSecurityException', 'NOT_AUTHORIZED'],
  ['InvalidClientIDException', 'CLIENT_ID_IN_USE'],
  ['InvalidDestinationException', 'INVALID_DESTINATION'],
  ['DestinationDoesNotExistException', 'INVALID_DESTINATION'],
  ['InvalidSelectorException', 'INVALID_SELECTOR'],
  ['ResourceAllocationException', 'BROKER_FULL'],
  ['TransactionRolledBackException', 'TRANSACTION_ROLLED_BACK'],
  ['XAException', 'TRANSACTION_ROLLED_BACK'],
  // Artemis's own.
  ['ActiveMQSecurityException', 'NOT_AUTHORIZED'],
  ['ActiveMQAddressDoesNotExistException', 'INVALID_DESTINATION'],
  ['ActiveMQNonExistentQueueException', 'INVALID_DESTINATION'],
  ['ActiveMQInvalidFilterExpressionException', 'INVALID_SELECTOR'],
  ['ActiveMQAddressFullException', 'BROKER_FULL'],
]);

const FAILING_BROKER_CLASSES = new Set([
  'BrokerStoppedException',
  'TransportDisposedIOException',
  'IOException',
  'InactivityIOException',
  'EOFException',
  'SocketException',
  'ClosedChannelException',
  'ClosedByInterruptException',
  'SuppressReplyException',
  'InterruptedException',
  'InterruptedIOException',
  'RejectedExecutionException',
  'ActiveMQShutdownException',
  'ActiveMQIOErrorException',
]);
/** These classes also report ordinary refusals. Only the start of the text is the broker's own: the rest may quote a user. */
const FAILING_BROKER_OPENINGS: readonly (readonly [name: string, opening: string])[] = [
  ['IllegalStateException', 'PageFile is not loaded'],
  ['XAException', 'STORE COMMIT FAILED'],
  // Artemis's session is closing.
  ['ActiveMQIllegalStateException', 'AMQ229232'],
  // The connection is closing.
  ['IllegalStateException', 'Disposed'],
];

/** Artemis reports properties that are too large for its journal as an I/O error, though nothing is wrong with it. */
function isRecordTooLarge(exception: Throwable | null): boolean {
  return simpleName(exception) === 'ActiveMQIOErrorException' && exception?.message?.startsWith('AMQ149005') === true;
}

function simpleName(exception: Throwable | null): string {
  return exception?.className?.split('.').at(-1) ?? 'error';
}

/** Turns a broker's exception into ours. The class name is only ever looked up in a table. */
export function toBrokerError(exception: Throwable | null): SteadywireError {
  const name = simpleName(exception);
  const text = `${exception?.message ?? 'no reason given'} (${name})`;
  const code = isRecordTooLarge(exception) ? 'MESSAGE_TOO_LARGE' : CODES.get(name);
  return new SteadywireError(code ?? 'BROKER_ERROR', printable(text.slice(0, MAX_MESSAGE_LENGTH)));
}

/** Whether the broker is stopping or has lost its store. That is no verdict on the command, which may even have run. */
export function isBrokerFailing(exception: Throwable | null): boolean {
  if (isRecordTooLarge(exception)) return false;
  const name = simpleName(exception);
  return (
    FAILING_BROKER_CLASSES.has(name) ||
    FAILING_BROKER_OPENINGS.some(([each, opening]) => each === name && exception?.message?.startsWith(opening))
  );
}

/** The loss of a connection over an error that `isBrokerFailing`. */
export class BrokerFailure extends SteadywireError {
  constructor(uri: string, exception: Throwable | null) {
    const cause = toBrokerError(exception);
    super('CONNECTION_LOST', `${uri}: ${cause.message}`, { cause });
  }
}

export const NO_CONNECTION: SteadywireError = new SteadywireError(
  'CONNECTION_LOST',
  'There is no connection to a broker',
);
