import { randomBytes } from 'node:crypto';
import { statSync } from 'node:fs';
import { appendFile, rm } from 'node:fs/promises';
import { join } from 'node:path';

const LEAST_BYTES = 64 * 1024;

/**
 * A file that reserves disk space. It is deleted when the disk fills, so that removals can still be written. If another
 * program takes that space, acknowledgements are retried each second, and a restart meanwhile brings back their messages
 * and any deleted subscriptions and destinations.
 */
export class Reserve {
  readonly #path: string;
  readonly #mostBytes: number;
  #size: number;

  constructor(directory: string, mostBytes: number) {
    this.#path = join(directory, 'journal.reserve');
    this.#mostBytes = mostBytes;
    this.#size = statSync(this.#path, { throwIfNoEntry: false })?.size ?? 0;
  }

  /** How far the reserve falls short of what a journal of this size needs: a quarter of it, in doubling steps. */
  shortfall(journalBytes: number): number {
    const wanted = Math.max(LEAST_BYTES, Math.min(this.#mostBytes, 2 ** Math.ceil(Math.log2(journalBytes / 4))));
    return Math.max(0, wanted - this.#size);
  }

  async grow(bytes: number): Promise<void> {
    // Zeros would take no room on a file system that compresses.
    await appendFile(this.#path, randomBytes(bytes), { mode: 0o600 });
    this.#size += bytes;
  }

  async release(): Promise<void> {
    await rm(this.#path, { force: true });
    this.#size = 0;
  }
}
