import { mkdir } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { SteadywireError } from '@steadywire/errors';
import { asStoreError, diskFull, storeClosed, storeFailed } from './errors.ts';
import { syncDirectory } from './files.ts';
import { Journal } from './journal.ts';
import { type Lock, lockDirectory } from './lock.ts';
import { ADD_BYTES, REMOVE_BYTES } from './record-builder.ts';
import { refuseKahaDb } from './recovery.ts';
import type { Change, Store, StoredMessage, StoreOptions } from './store.ts';

const SEGMENT_BYTES = 16 * 1024 ** 2;
const BATCH_BYTES = 2 * 1024 ** 2;
const MAX_WRITE_BYTES = 1024 ** 3;

/** A call of `write` that has not settled yet. */
interface Write {
  readonly changes: readonly Change[];
  readonly bytes: number;
  /** Whether it adds anything, and so needs space. */
  readonly grows: boolean;
  resolve(added: StoredMessage[]): void;
  reject(error: Error): void;
}

function sizeOf(change: Change): number {
  if (change.type === 'add') return ADD_BYTES + change.message.bytes.length;
  return change.type === 'declare' ? change.bytes.length : REMOVE_BYTES;
}

/** Creates a directory and its parents, durably. */
async function createDirectory(directory: string): Promise<void> {
  const topmost = await mkdir(directory, { recursive: true });
  if (topmost === undefined) return;
  for (let made = directory; made.length >= topmost.length; made = dirname(made)) await syncDirectory(dirname(made));
}

/** The store on disk. Writes that arrive during one sync share the next. */
export class JournalStore implements Store {
  readonly #directory: string;
  readonly #journal: Journal;
  readonly #lock: Lock;
  readonly #waiting: Write[] = [];
  #working: Promise<void> | undefined;
  #failure: SteadywireError | undefined;
  #closing: Promise<void> | undefined;

  private constructor(directory: string, journal: Journal, lock: Lock) {
    this.#directory = directory;
    this.#journal = journal;
    this.#lock = lock;
  }

  static async open(path: string, options: StoreOptions): Promise<JournalStore> {
    const directory = resolve(path);
    let lock: Lock | undefined;
    try {
      await createDirectory(directory);
      await refuseKahaDb(directory);
      lock = await lockDirectory(directory, options);
      return new JournalStore(directory, await Journal.open(directory, options.segmentBytes ?? SEGMENT_BYTES), lock);
    } catch (error) {
      await lock?.release();
      throw asStoreError(directory, error);
    }
  }

  get bytes(): number {
    return this.#journal.catalog.bytes;
  }

  get declared(): ReadonlyMap<string, Uint8Array> {
    return this.#journal.catalog.declared;
  }

  messages(): Iterable<StoredMessage> {
    return this.#journal.catalog.held();
  }

  write(changes: readonly Change[]): Promise<StoredMessage[]> {
    return new Promise((resolve: Write['resolve'], reject: Write['reject']) => {
      if (this.#closing) throw storeClosed();
      if (this.#failure) throw this.#failure;
      const bytes = changes.reduce((sum: number, change: Change) => sum + sizeOf(change), 0);
      if (bytes > MAX_WRITE_BYTES) throw new SteadywireError('BROKER_FULL', 'One transaction can store 1 GiB at most');
      const grows = changes.some(({ type }: Change) => type === 'add' || type === 'declare');
      this.#waiting.push({ changes, bytes, grows, resolve, reject });
      this.#working ??= this.#work();
    });
  }

  read({ id }: StoredMessage): Buffer {
    if (this.#closing) throw storeClosed();
    try {
      return this.#journal.read(id);
    } catch (error) {
      throw asStoreError(this.#directory, error);
    }
  }

  highestSequence(producerId: string): number {
    return this.#journal.catalog.sequences.get(producerId);
  }

  close(): Promise<void> {
    this.#closing ??= this.#close();
    return this.#closing;
  }

  async #close(): Promise<void> {
    try {
      await this.#working;
      if (!this.#failure && this.#lock.isHeld()) await this.#journal.seal();
    } catch (error) {
      throw asStoreError(this.#directory, error);
    } finally {
      await this.#journal.close().finally(() => this.#lock.release());
    }
  }

  /** Commits and compacts by turns, until there is nothing left of either. */
  async #work(): Promise<void> {
    let batch: Write[] = [];
    try {
      for (let reclaimed = false; reclaimed || this.#waiting.length > 0; ) {
        // Whatever else has arrived on the sockets joins this batch.
        await nextTurn();
        if (!this.#lock.isHeld()) throw storeFailed(`In ${this.#directory}, journal.lock was deleted`);
        batch = this.#takeBatch();
        await this.#commit(batch);
        reclaimed = await this.#journal.reclaim();
      }
    } catch (error) {
      // After a failed sync the kernel may have dropped the pages, so trying again could confirm what is lost.
      this.#failure = asStoreError(this.#directory, error);
      for (const write of [...batch, ...this.#waiting.splice(0)]) write.reject(this.#failure);
    }
    this.#working = undefined;
  }

  #takeBatch(): Write[] {
    let bytes = 0;
    const last = this.#waiting.findIndex((write: Write) => {
      bytes += write.bytes;
      return bytes >= BATCH_BYTES;
    });
    return this.#waiting.splice(0, last === -1 ? Infinity : last + 1);
  }

  async #commit(batch: Write[]): Promise<void> {
    let added = await this.#append(batch);
    while (!added && (await this.#journal.reclaim())) added = await this.#append(batch);
    const crowded = added === undefined;
    // Running out of room has freed the reserve, which is there for removals.
    if (crowded) added = await this.#append(batch.filter(({ grows }: Write) => !grows));
    let taken = 0;
    for (const { changes, grows, resolve, reject } of batch) {
      if (changes.length === 0) {
        resolve([]);
      } else if (added && !(crowded && grows)) {
        const start = taken;
        for (const { type } of changes) if (type === 'add') taken++;
        resolve(added.slice(start, taken));
      } else {
        reject(diskFull());
      }
    }
    if (crowded) this.#refuseWaiting();
  }

  /** A later message must not be stored after a refused one: its high-water mark would cover both. */
  #refuseWaiting(): void {
    for (const write of this.#waiting.splice(0)) {
      if (write.grows) write.reject(diskFull());
      else this.#waiting.push(write);
    }
  }

  async #append(writes: Write[]): Promise<StoredMessage[] | undefined> {
    const changes = writes.flatMap((write: Write) => write.changes);
    if (changes.length === 0) return [];
    const bytes = writes.reduce((sum: number, write: Write) => sum + write.bytes, 0);
    const grows = writes.some((write: Write) => write.grows);
    return this.#journal.append(changes, bytes, grows);
  }
}
