export type { Change, NewMessage, Store, StoredMessage, StoreOptions } from './store.ts';
