import { type Destination, DestinationInfo, DestinationOperation, formatDestination } from '@steadywire/openwire';
import { invalidArgument } from './checks.ts';
import type { Subscriptions } from './consuming/subscriptions.ts';

/** A destination that lives as long as its client. After a failover it is there again, but empty. */
export interface TemporaryDestination extends AsyncDisposable {
  /** Use it like any destination, and as `replyTo`. Only this client may consume from it. */
  readonly name: string;
  /** Deletes it and its messages. Close its consumers first. Safe to repeat. */
  delete(): Promise<void>;
}

/** Starts to create one. Commands keep their order, so it can be used before `created` resolves. */
export function createTemporary(
  subscriptions: Subscriptions,
  kind: 'queue' | 'topic',
): { temporary: TemporaryDestination; created: Promise<void> } {
  const { connection } = subscriptions;
  // The broker reads the owner from the name.
  const destination: Destination = {
    kind: `temp-${kind}`,
    name: `${connection.id.value}:${connection.identity.nextNumber()}`,
  };
  const name = formatDestination(destination);
  const change = (operationType: number): Promise<void> =>
    connection.request(DestinationInfo.create({ connectionId: connection.id, destination, operationType }));
  let removal: Promise<void> | undefined;

  async function remove(): Promise<void> {
    const isInUse = await subscriptions.release((info) => info.destination.name === destination.name);
    // The broker would refuse too, but by then the transport would have stopped restoring it on new links.
    if (isInUse) throw invalidArgument(`${name} still has a consumer; close that first`);
    if (!connection.endCause) removal ??= change(DestinationOperation.remove);
    await removal;
  }

  const temporary = { name, delete: remove, [Symbol.asyncDispose]: remove };
  return { temporary, created: change(DestinationOperation.add) };
}
