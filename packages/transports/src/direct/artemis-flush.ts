// Waits until Artemis has stored all that any connection or thread has sent to a destination, which the fence does not
// show. An empty message follows the others through the address's page writer, in a transaction whose rollback then
// follows their commits through the journal.
import { SteadywireError } from '@steadywire/errors';
import * as wire from '@steadywire/openwire';
import { ArtemisTransaction, type TransactionParts } from './artemis-transaction.ts';

/** Gives false if a destination is full or refuses. Then only this connection's own writes are known to be stored. */
export async function tryFlush(parts: TransactionParts, destinations: readonly wire.Destination[]): Promise<boolean> {
  const transaction = new ArtemisTransaction(parts);
  await transaction.begin();
  const writing = transaction.tryWrite(destinations.map((destination) => probeOf(parts, destination)));
  const [isTaken] = await Promise.all([writing.catch(() => false), parts.fence.stored()]);
  transaction.rollback();
  await parts.fence.stored();
  return isTaken;
}

/** Waits for room, where the destination blocks. Gives its refusal or the cause of the connection's end, if any. */
export async function flush(
  parts: TransactionParts,
  destination: wire.Destination,
): Promise<SteadywireError | undefined> {
  for (;;) {
    const verdict = await ArtemisTransaction.rehearse(parts, probeOf(parts, destination));
    if (verdict instanceof SteadywireError) return verdict;
    if (verdict === 'taken') return parts.fence.stored();
  }
}

function probeOf({ connection }: TransactionParts, destination: wire.Destination): wire.Message {
  const producerId = connection.identity.newProducerId();
  const messageId = wire.MessageId.create({ producerId, producerSequenceId: 1 });
  return wire.Message.create('text', { messageId, producerId, destination, persistent: true });
}
