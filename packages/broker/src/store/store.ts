/** A message on its way into the store. The store never looks inside `bytes`. */
export interface NewMessage {
  /** The encoded message. It must not change until the write has settled. */
  readonly bytes: Uint8Array;
  /** The queue, or the durable subscriptions, that hold the message, under names of the broker's choosing. */
  readonly owners: readonly string[];
  /** 0 to 9. */
  readonly priority: number;
  /** Milliseconds since 1970, or 0 for never. */
  readonly expiresAt: number;
  /** Milliseconds since 1970, or 0 for at once. */
  readonly deliverAt: number;
  /** Who sent it, for `Store.highestSequence`. Left out for a copy, such as a dead letter. */
  readonly producer?: { readonly id: string; readonly sequence: number } | undefined;
}

/** The store's handle on a message. It is small, so that a backlog can consist of handles alone. */
export interface StoredMessage {
  /** Rises in the order of writing, and stays the same across restarts. */
  readonly id: number;
  /** The owners that have not removed it yet. */
  readonly owners: readonly string[];
  readonly priority: number;
  readonly expiresAt: number;
  readonly deliverAt: number;
  /** The length of its bytes. */
  readonly size: number;
}

/** One step of a write. */
export type Change =
  | { readonly type: 'add'; readonly message: NewMessage }
  /** Removes a message from one owner, if that has it. The message is deleted with its last owner. */
  | { readonly type: 'remove'; readonly message: StoredMessage; readonly owner: string }
  /** Keeps or replaces a record about an owner, such as a durable subscription's topic and selector. */
  | { readonly type: 'declare'; readonly owner: string; readonly bytes: Uint8Array }
  /** Deletes an owner's record, if it has one, and removes every message from that owner. */
  | { readonly type: 'drop'; readonly owner: string };

/** What a broker keeps across restarts. */
export interface Store {
  /** The total size of the messages held, each counted once. */
  readonly bytes: number;
  /** The record of each declared owner. */
  readonly declared: ReadonlyMap<string, Uint8Array>;
  /** Every message held, oldest first. */
  messages(): Iterable<StoredMessage>;
  /**
   * Makes all of the changes or none, and resolves once they are durable, with a handle for each `add`.
   * Writes take effect and settle in the order of the calls, so an empty one waits for those before it.
   * Rejects with BROKER_FULL when the disk is full: nothing has changed, and the store stays usable.
   * The writes that wait behind such a one are refused with it, unless they only take things away.
   * Rejects with STORE_FAILED on any other fault: the outcome is unknown, and every later write fails too.
   */
  write(changes: readonly Change[]): Promise<StoredMessage[]>;
  /** The bytes of a message that still has an owner. They must not be changed. Throws STORE_FAILED if they are damaged. */
  read(message: StoredMessage): Buffer;
  /** The highest sequence that was ever stored for a producer, or -1. Only the most recent producers are remembered. */
  highestSequence(producerId: string): number;
  /** Finishes the writes under way and gives up the directory. Safe to call again. */
  close(): Promise<void>;
}

/** Where a store lives, and how to wait for it. */
export interface StoreOptions {
  /** The journal's directory, created if need be. Without one, the store keeps nothing. */
  readonly directory?: string | undefined;
  /** Ends the wait for the directory's lock, with ABORTED. */
  readonly signal?: AbortSignal | undefined;
  /** Called once if another broker holds the lock, before the wait begins. Throwing ends the wait. */
  readonly onStandby?: (() => void) | undefined;
  /** The size at which the journal moves on to a new file. Default: 16 MiB. */
  readonly segmentBytes?: number | undefined;
}
