import { createHash } from 'node:crypto';
import { closeSync, existsSync, mkdirSync, openSync, renameSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { homedir } from 'node:os';
import { join } from 'node:path';

const { waitForLockSync }: { waitForLockSync(file: number): void } = createRequire(import.meta.url)(
  'fs-native-extensions',
);

/** Outside the repository, so that every checkout shares one copy. */
const CACHE = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'steadywire-tests');

/** Runs `work` while no other process holds the lock of this name. The system frees the lock of a killed process. */
export function exclusively<T>(name: string, work: () => T): T {
  mkdirSync(CACHE, { recursive: true });
  const lock = openSync(join(CACHE, `${name}.lock`), 'a');
  try {
    waitForLockSync(lock);
    return work();
  } finally {
    closeSync(lock);
  }
}

/** A folder that `fill` makes once for each value of `inputs`. No process ever sees it half made. */
export function cached(name: string, inputs: unknown, fill: (folder: string) => void): string {
  const entry = `${name}-${createHash('sha256').update(JSON.stringify(inputs)).digest('hex').slice(0, 16)}`;
  const folder = join(CACHE, entry);
  if (existsSync(folder)) return folder;
  exclusively(entry, () => {
    if (existsSync(folder)) return;
    const draft = `${folder}.draft`;
    rmSync(draft, { recursive: true, force: true });
    mkdirSync(draft);
    fill(draft);
    renameSync(draft, folder);
  });
  return folder;
}
