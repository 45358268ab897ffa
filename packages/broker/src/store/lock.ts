import { type FileHandle, open } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { SteadywireError } from '@steadywire/errors';
import type { StoreOptions } from './store.ts';

const RETRY_MS = 20;

/** Waits for the kernel's lock on a directory. Closing the handle gives it up, and so does the end of the process. */
export async function lockDirectory(directory: string, { signal, onStandby }: StoreOptions): Promise<FileHandle> {
  // Native code, which only a broker with a journal needs.
  const { tryLock }: { tryLock(fd: number): boolean } = createRequire(import.meta.url)('fs-native-extensions');
  const handle = await open(join(directory, 'journal.lock'), 'a', 0o600);
  try {
    signal?.throwIfAborted();
    // A blocking wait would take one of Node's few worker threads, and could not be aborted.
    for (let attempt = 0; !tryLock(handle.fd); attempt++) {
      if (attempt === 0) onStandby?.();
      await sleep(RETRY_MS, undefined, { signal });
    }
    return handle;
  } catch (error) {
    await handle.close();
    if (!signal?.aborted) throw error;
    throw new SteadywireError('ABORTED', "The wait for the store's lock was aborted", { cause: signal.reason });
  }
}
