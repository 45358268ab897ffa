// What a broker makes of its store at the start, before any client is served.
import type { Core } from './core.ts';
import type { Holder } from './custody/held.ts';
import { Queue } from './delivery/queue.ts';
import { parseDestination } from './routing/patterns.ts';
import type { Topic } from './routing/topic.ts';
import type { Store } from './store/index.ts';

/** Deletes every destination, subscription and message. */
export async function emptyStore(store: Store): Promise<void> {
  const owners = new Set(store.declared.keys());
  for (const message of store.messages()) for (const owner of message.owners) owners.add(owner);
  await store.write([...owners].map((owner) => ({ type: 'drop', owner })));
}

/** A topic holds no messages itself. */
function asHolder(destination: Queue | Topic): Holder | undefined {
  return destination instanceof Queue ? destination : undefined;
}

/** Rebuilds what the store holds, and adds the destinations that are declared in advance. */
export function restore({ config, store, custody, destinations, durables, schedule }: Core): void {
  const holders = new Map<string, Holder | undefined>([[schedule.owner, schedule]]);
  for (const [owner, record] of [...store.declared]) {
    holders.set(owner, durables.recover(owner, record) ?? asHolder(destinations.restore(parseDestination(owner))));
  }
  // A full disk can keep an owner's record from being written, and yet take a later message.
  const undeclared = (owner: string): Holder | undefined =>
    owner.startsWith('queue://') ? asHolder(destinations.open(parseDestination(owner))) : undefined;
  for (const held of store.messages()) {
    for (const owner of held.owners) {
      if (!holders.has(owner)) holders.set(owner, undeclared(owner));
      const holder = holders.get(owner);
      if (holder) custody.recover(held, holder);
    }
  }
  for (const [owner, holder] of holders) {
    if (!holder && !store.declared.has(owner)) custody.record({ type: 'drop', owner });
  }
  for (const name of config.destinations) destinations.open(parseDestination(name));
}
