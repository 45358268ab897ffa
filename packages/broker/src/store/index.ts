import { JournalStore } from './journal-store.ts';
import { NO_STORE } from './none.ts';
import type { Store, StoreOptions } from './store.ts';

export { diskFull } from './errors.ts';
export type { Change, NewMessage, Store, StoredMessage, StoreOptions } from './store.ts';

/** Opens the journal in a directory, once no other broker holds it. */
export async function openStore(options: StoreOptions = {}): Promise<Store> {
  return options.directory === undefined ? NO_STORE : JournalStore.open(options.directory, options);
}
