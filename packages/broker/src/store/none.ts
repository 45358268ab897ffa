import { notHeld } from './errors.ts';
import type { Store, StoredMessage } from './store.ts';

/** The store of a broker with no directory. It is given no message, since those stay in memory, and keeps no record. */
export const NO_STORE: Store = {
  bytes: 0,
  declared: new Map(),
  messages: () => [],
  write: async () => [],
  read({ id }: StoredMessage): never {
    throw notHeld(id);
  },
  highestSequence: () => -1,
  close: async () => {},
};
