import type { ConnectionId } from '@steadywire/openwire';
import { Identity } from '../identity.ts';

/** For each client and each broker id, the batch link that the broker may still hold. It outlives the main link. */
const batchLinks = new WeakMap<Identity, Map<string | undefined, ConnectionId>>();

export function batchLinksOf(identity: Identity): Map<string | undefined, ConnectionId> {
  const links = batchLinks.get(identity) ?? new Map();
  batchLinks.set(identity, links);
  return links;
}

/** The same user on another connection. */
export function companionOf(identity: Identity): Identity {
  const companion = new Identity({
    credentials: async () => {
      const { userName, password } = await identity.connectionInfo();
      return { username: userName ?? undefined, password: password ?? undefined };
    },
  });
  // Even its first link can carry repeats, which ActiveMQ looks for only when a login says that it is a return.
  companion.noteLogin();
  return companion;
}
