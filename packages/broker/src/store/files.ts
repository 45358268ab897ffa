import { renameSync } from 'node:fs';
import { open, rm, statfs, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { asStoreError } from './errors.ts';

/** The name under which a journal file is written, until it is whole. */
export const DRAFT = 'journal.draft';

/** Makes the names in a directory durable. Windows has no way to ask for that. */
export async function syncDirectory(directory: string): Promise<void> {
  if (process.platform === 'win32') return;
  const handle = await open(directory, 'r');
  await handle.sync().finally(() => handle.close());
}

/**
 * Creates or replaces a file, so that a crash leaves all of it or none.
 * `onVisible` runs in the same tick in which the name comes to mean the new file.
 */
export async function publish(directory: string, name: string, parts: Buffer[], onVisible?: () => void): Promise<void> {
  const draft = join(directory, DRAFT);
  try {
    const handle = await open(draft, 'w', 0o600);
    await writeFile(handle, parts)
      .then(() => handle.datasync())
      .finally(() => handle.close());
    renameSync(draft, join(directory, name));
  } catch (error) {
    await rm(draft, { force: true });
    throw error;
  }
  onVisible?.();
  // Too late to take back, so even a full disk counts as a failure here.
  await syncDirectory(directory).catch((cause: unknown) => Promise.reject(asStoreError(directory, cause)));
}

/** The room left on a directory's disk. */
export async function freeBytes(directory: string): Promise<number> {
  const { bavail, bsize } = await statfs(directory);
  return bavail * bsize;
}
