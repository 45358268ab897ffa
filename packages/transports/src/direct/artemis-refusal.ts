import type { SteadywireError } from '@steadywire/errors';
import { RemoveInfo, SessionInfo } from '@steadywire/openwire';
import type { BrokerConnection } from './broker-connection.ts';

/**
 * Gives a refusal back if it is a verdict, or else the cause of the connection's end.
 *
 * Artemis gives no notice that it is stopping. It runs the commands that it has read against closed sessions and stores,
 * and responds with whatever those throw. By then it either reads no more or refuses a new session as `Disposed`, so an
 * error of no known kind counts only once a request for a session has had another response.
 */
export async function verifyRefusal(connection: BrokerConnection, refusal: SteadywireError): Promise<SteadywireError> {
  if (!isOfUnknownKind(refusal)) return refusal;
  const sessionId = connection.identity.newSessionId();
  const probe = connection.request(SessionInfo.create({ sessionId }));
  connection.write(RemoveInfo.create({ objectId: sessionId }));
  await probe;
  return connection.signal.aborted ? connection.signal.reason : refusal;
}

export function isOfUnknownKind({ code }: SteadywireError): boolean {
  return code === 'BROKER_ERROR';
}
