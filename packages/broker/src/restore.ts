// Rebuilds a broker's state from its store, before any client is served.

import { decodeFrame, type Message } from '@steadywire/openwire';
import Denque from 'denque';
import type { ProducerAudit } from './clients/producer-audit.ts';
import type { Core } from './core.ts';
import { Queue } from './delivery/queue.ts';
import type { MessageContainer } from './messages/reference.ts';
import { parseDestination } from './routing/patterns.ts';
import type { Topic } from './routing/topic.ts';
import type { Store, StoredMessage } from './store/index.ts';

/** How many of the newest stored messages are read for their ids. An unconfirmed send is among the last stored. */
const AUDITED_MESSAGES = 10_000;
const AUDITED_BYTES = 32 * 1024 * 1024;

/** Deletes every destination, subscription and message. */
export async function emptyStore(store: Store): Promise<void> {
  const owners = new Set(store.declared.keys());
  for (const message of store.messages()) for (const owner of message.owners) owners.add(owner);
  await store.write([...owners].map((owner) => ({ type: 'drop', owner })));
}

/** A topic holds no messages itself. */
function asContainer(destination: Queue | Topic): MessageContainer | undefined {
  return destination instanceof Queue ? destination : undefined;
}

/** ActiveMQ's index drops a resend whose id is in the store, whichever producer or login it comes under. */
function restoreAudit(store: Store, audit: ProducerAudit): void {
  const newest = new Denque<StoredMessage>();
  let bytes = 0;
  for (const stored of store.messages()) {
    newest.push(stored);
    bytes += stored.size;
    while (newest.length > AUDITED_MESSAGES || (bytes > AUDITED_BYTES && newest.length > 1)) {
      bytes -= (newest.shift() as StoredMessage).size;
    }
  }
  for (const stored of newest.toArray()) {
    try {
      audit.recover(decodeFrame(store.read(stored)) as Message);
    } catch {
      // A damaged message is reported when it is dispatched, so that those before it can still be consumed.
    }
  }
}

/** Rebuilds what the store holds, and adds the destinations that the configuration declares. */
export function restore(core: Core, declared: readonly string[]): void {
  const { store, messages, destinations, durables, scheduler, audit } = core;
  restoreAudit(store, audit);
  const containers = new Map<string, MessageContainer | undefined>([[scheduler.owner, scheduler]]);
  for (const [owner, record] of [...store.declared]) {
    containers.set(
      owner,
      durables.recover(owner, record) ?? asContainer(destinations.restore(parseDestination(owner))),
    );
  }
  // A full disk can refuse an owner's record and still accept a later message, so an owner may be undeclared.
  const undeclared = (owner: string): MessageContainer | undefined =>
    owner.startsWith('queue://') ? asContainer(destinations.open(parseDestination(owner))) : undefined;
  for (const reference of store.messages()) {
    for (const owner of reference.owners) {
      if (!containers.has(owner)) containers.set(owner, undeclared(owner));
      const container = containers.get(owner);
      if (container) messages.recover(reference, container);
    }
  }
  for (const [owner, container] of containers) {
    if (!container && !store.declared.has(owner)) messages.record({ type: 'drop', owner });
  }
  for (const name of declared) destinations.open(parseDestination(name));
}
