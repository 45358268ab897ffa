import { JournalStore } from './journal-store.ts';
import { MemoryStore } from './memory.ts';
import type { Store, StoreOptions } from './store.ts';

export type { Change, NewMessage, Store, StoredMessage, StoreOptions } from './store.ts';

/** Opens the journal in a directory, once no other broker holds it, or else a store in memory. */
export async function openStore(options: StoreOptions = {}): Promise<Store> {
  return options.directory === undefined ? new MemoryStore() : JournalStore.open(options.directory, options);
}
