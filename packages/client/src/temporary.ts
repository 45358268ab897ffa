import { type Destination, DestinationInfo, DestinationOperation, formatDestination } from '@steadywire/openwire';
import type { Connection } from './connection.ts';

/** A destination that lives as long as its client. After a failover it is there again, but empty. */
export interface TemporaryDestination extends AsyncDisposable {
  /** Use it like any destination, and as `replyTo`. Only this client may consume from it. */
  readonly name: string;
  /** Deletes it, which the broker refuses while it has a consumer. */
  delete(): Promise<void>;
}

/** Starts to create one. Commands keep their order, so it can be used before `created` resolves. */
export function createTemporary(
  connection: Connection,
  kind: 'temp-queue' | 'temp-topic',
): { temporary: TemporaryDestination; created: Promise<void> } {
  // The broker reads the owner from the name.
  const destination: Destination = { kind, name: `${connection.id.value}:${connection.nextNumber()}` };
  const change = (operationType: number): Promise<void> =>
    connection.request(DestinationInfo.create({ connectionId: connection.id, destination, operationType }));
  const remove = async (): Promise<void> => {
    if (!connection.endCause) await change(DestinationOperation.remove);
  };
  const temporary = { name: formatDestination(destination), delete: remove, [Symbol.asyncDispose]: remove };
  return { temporary, created: change(DestinationOperation.add) };
}
