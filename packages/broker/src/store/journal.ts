import { writeSync } from 'node:fs';
import { type FileHandle, open, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { BodyReader } from './body-reader.ts';
import type { Catalog } from './catalog.ts';
import { chooseRun, compact, total } from './compaction.ts';
import { isDiskFull, notHeld } from './errors.ts';
import { freeBytes, publish, syncDirectory } from './files.ts';
import { encodeFileHeader, encodeSeal } from './format.ts';
import { RecordBuilder } from './record-builder.ts';
import { recover } from './recovery.ts';
import { Reserve } from './reserve.ts';
import { type Entry, fileNameOf, Segment } from './segment.ts';
import type { Change } from './store.ts';

/** Room for a few blocks of the file system's own. */
const SLACK_BYTES = 16 * 1024;

/** The files of a locked directory. Its caller lets each asynchronous operation finish before starting the next. */
export class Journal {
  readonly catalog: Catalog;
  readonly #directory: string;
  readonly #segmentBytes: number;
  readonly #bodies: BodyReader;
  readonly #reserve: Reserve;
  #file: FileHandle | undefined;
  /** Whether the disk has filled, and the reserve has not been made again since. */
  #full = false;

  private constructor(directory: string, segmentBytes: number, catalog: Catalog) {
    this.catalog = catalog;
    this.#directory = directory;
    this.#segmentBytes = segmentBytes;
    this.#bodies = new BodyReader(directory);
    this.#reserve = new Reserve(directory, segmentBytes);
  }

  /** Reads a journal, and only if all of it is sound clears away what a crash has left. It needs no free space. */
  static async open(directory: string, segmentBytes: number): Promise<Journal> {
    const { catalog, leftovers } = await recover(directory);
    const journal = new Journal(directory, segmentBytes, catalog);
    if (!catalog.active) return journal;
    try {
      // What a killed process wrote may not be on the disk yet, and from now on it counts as stored.
      await journal.#openActive();
      await journal.#cutBack();
      await syncDirectory(directory);
      for (const name of leftovers) await rm(join(directory, name));
      return journal;
    } catch (error) {
      await journal.close();
      throw error;
    }
  }

  read(id: number): Buffer {
    const segment = this.catalog.segmentOf(id);
    const entry = segment?.find(id);
    if (!segment || !entry?.owners.length) throw notHeld(id);
    return this.#bodies.read(segment, entry);
  }

  /**
   * Writes changes of about `bytes` as one synced record. Returns the new messages, or undefined if there is no room.
   * Changes that `grow` the store must leave room for the reserve as well.
   */
  append(changes: readonly Change[], bytes: number, grow: boolean): Promise<Entry[] | undefined> {
    return this.#unlessFull(async () => {
      if (grow && !(await this.#keepReserve(bytes))) return undefined;
      if ((this.catalog.active?.size ?? Infinity) >= this.#segmentBytes) await this.#roll();
      const builder = new RecordBuilder(this.#active.size, bytes);
      let id = this.catalog.nextId;
      for (const change of changes) builder.change(change, () => id++);
      return this.#write(builder.finish());
    });
  }

  /** Takes one step towards giving back space, and says whether there was one to take. */
  async reclaim(): Promise<boolean> {
    const done = await this.#unlessFull(async () => {
      const room = this.#full ? (await freeBytes(this.#directory)) - SLACK_BYTES : undefined;
      const { active } = this.catalog;
      // Only finished files are compacted, and on a small disk there may be none.
      if (this.#full && active && active.size > SLACK_BYTES && active.neededBytes <= active.size / 2)
        await this.#roll();
      const run = chooseRun(this.catalog, this.#segmentBytes, room);
      if (run.length > 0) await compact(this.#directory, this.catalog, this.#bodies, run);
      return run.length > 0;
    });
    return done ?? false;
  }

  /** Marks the last record as whole, so that damage to it is never taken for a torn write. */
  async seal(): Promise<void> {
    await this.#unlessFull(() => this.#writeSeal());
  }

  async close(): Promise<void> {
    await this.#file?.close();
    this.#file = undefined;
  }

  get #active(): Segment {
    return this.catalog.active as Segment;
  }

  async #unlessFull<T>(action: () => Promise<T>): Promise<T | undefined> {
    try {
      return await action();
    } catch (error) {
      if (!isDiskFull(error)) throw error;
      this.#full = true;
      await this.#reserve.release();
      await this.#cutBack();
      return undefined;
    }
  }

  async #keepReserve(bytes: number): Promise<boolean> {
    const shortfall = this.#reserve.shortfall(total(this.catalog.segments, 'size') + bytes);
    // Asking is cheaper than filling the disk again for each refusal.
    if (this.#full && (await freeBytes(this.#directory)) < shortfall + bytes) return false;
    if (shortfall > 0) await this.#reserve.grow(shortfall);
    this.#full = false;
    return true;
  }

  async #openActive(): Promise<void> {
    await this.close();
    this.#file = await open(join(this.#directory, fileNameOf(this.#active)), 'r+');
  }

  /** Removes whatever follows the last whole record. */
  async #cutBack(): Promise<void> {
    await this.#file?.truncate(this.#active.size);
    await this.#file?.datasync();
  }

  async #write(record: Buffer): Promise<Entry[]> {
    const file = this.#file as FileHandle;
    // Copying into the page cache takes less time than a trip to a worker thread.
    for (let done = 0; done < record.length; ) {
      done += writeSync(file.fd, record, done, record.length - done, this.#active.size + done);
    }
    await file.datasync();
    return this.catalog.apply(record);
  }

  async #writeSeal(): Promise<void> {
    const { active } = this.catalog;
    if (active && !active.isSealed) await this.#write(encodeSeal(active.size));
  }

  async #roll(): Promise<void> {
    const { active, nextId } = this.catalog;
    await this.#writeSeal();
    const number = (active?.last ?? 0) + 1;
    const segment = new Segment({ first: number, last: number }, nextId);
    await publish(this.#directory, fileNameOf(segment), [encodeFileHeader(nextId)]);
    this.catalog.begin(segment);
    await this.#openActive();
  }
}
