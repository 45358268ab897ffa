// Artemis gives no notice that it is stopping. It closes a connection's sessions on another thread, and goes on running
// the commands that it has read. Those fail with whatever a closed session or store throws, or succeed and do nothing.
import type { SteadywireError } from '@steadywire/errors';
import { RemoveInfo, SessionInfo } from '@steadywire/openwire';
import type { BrokerConnection } from './broker-connection.ts';

/** The connections that were refused a session, as under a limit on a user's. The broker logs each refusal as an error. */
const limited = new WeakSet<BrokerConnection>();

/**
 * Resolves when all that has been written is known to have run on open sessions, or else when the connection has ended.
 * On a connection that can have no further session, it shows only that the broker is still reading.
 *
 * Before it closes any session, Artemis starts to refuse new ones as `Disposed`, which ends the connection here. Before
 * 2.53 it may first confirm the running command, whatever that is, so the removal's response is awaited too.
 */
export async function checkOpen(connection: BrokerConnection): Promise<void> {
  if (!limited.has(connection)) {
    const sessionId = connection.identity.newSessionId();
    const [refusal] = await Promise.all([
      connection.request(SessionInfo.create({ sessionId })),
      connection.request(RemoveInfo.create({ objectId: sessionId })),
    ]);
    if (!refusal) return;
    limited.add(connection);
  }
  // A broker whose store has closed fails a new session just as a limit does, but by then it reads no more.
  await new Promise((resolve) => connection.ping(resolve));
}

/** Gives a refusal back if it is a verdict, or else the cause of the connection's end. */
export async function verifyRefusal(connection: BrokerConnection, refusal: SteadywireError): Promise<SteadywireError> {
  if (!isOfUnknownKind(refusal)) return refusal;
  await checkOpen(connection);
  return connection.signal.aborted ? connection.signal.reason : refusal;
}

export function isOfUnknownKind({ code }: SteadywireError): boolean {
  return code === 'BROKER_ERROR';
}
