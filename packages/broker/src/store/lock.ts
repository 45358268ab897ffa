import { fstatSync, statSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { SteadywireError } from '@steadywire/errors';
import type { StoreOptions } from './store.ts';

const RETRY_MS = 20;

/** The kernel's lock on a directory. The end of the process gives it up too. */
export interface Lock {
  /** False once its file has been deleted, since another broker can then lock a new one. */
  isHeld(): boolean;
  release(): Promise<void>;
}

/** Native code, which only a broker with a journal needs. Loaded in this way, it stays out of users' bundles. */
function loadFileLocks(): { tryLock(fd: number): boolean } {
  const { createRequire } = process.getBuiltinModule('node:module');
  try {
    // A CommonJS bundle has no import.meta.
    return createRequire(import.meta.filename ?? join(process.cwd(), 'index.js'))('fs-native-extensions');
  } catch (cause) {
    const problem = 'A broker with a dataDir needs the add-on fs-native-extensions, which cannot be loaded';
    throw new SteadywireError('STORE_FAILED', `${problem}; in a bundle, keep steadywire external`, { cause });
  }
}

interface LockFile {
  readonly inode: number;
  tryLock(): boolean;
  close(): Promise<void>;
}

interface DenoRuntime {
  openSync(
    path: string,
    options: object,
  ): { tryLockSync(isExclusive: boolean): boolean; statSync(): { ino: number }; close(): void };
}

async function openLockFile(path: string): Promise<LockFile> {
  const { Deno } = globalThis as { Deno?: DenoRuntime };
  // Deno lacks a function of libuv that the add-on calls, and has locks of its own.
  if (Deno) {
    const file = Deno.openSync(path, { append: true, create: true, mode: 0o600 });
    return { inode: file.statSync().ino, tryLock: () => file.tryLockSync(true), close: async () => file.close() };
  }
  const { tryLock } = loadFileLocks();
  const handle = await open(path, 'a', 0o600);
  return { inode: fstatSync(handle.fd).ino, tryLock: () => tryLock(handle.fd), close: () => handle.close() };
}

async function waitForLock({ tryLock }: LockFile, { signal, onStandby }: StoreOptions): Promise<void> {
  signal?.throwIfAborted();
  // A blocking wait would take one of Node's few worker threads, and could not be aborted.
  for (let attempt = 0; !tryLock(); attempt++) {
    if (attempt === 0) onStandby?.();
    await sleep(RETRY_MS, undefined, { signal });
  }
}

/** Waits for the lock on a directory. */
export async function lockDirectory(directory: string, options: StoreOptions): Promise<Lock> {
  const { signal } = options;
  const path = join(directory, 'journal.lock');
  const handle = await openLockFile(path);
  try {
    await waitForLock(handle, options);
    const isHeld = (): boolean => statSync(path, { throwIfNoEntry: false })?.ino === handle.inode;
    if (isHeld()) return { isHeld, release: () => handle.close() };
  } catch (error) {
    await handle.close();
    if (!signal?.aborted) throw error;
    throw new SteadywireError('ABORTED', "The wait for the store's lock was aborted", { cause: signal.reason });
  }
  await handle.close();
  return lockDirectory(directory, { signal });
}
