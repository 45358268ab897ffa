import { randomUUID } from 'node:crypto';
import { mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { afterThisProcess } from './watchdog.ts';

/** The repository's root folder. */
export const ROOT = fileURLToPath(new URL('../..', import.meta.url));

/** A destination, client or broker name that no other test uses. */
export function uniqueName(prefix = 'test'): string {
  return `${prefix}.${randomUUID().slice(0, 8)}`;
}

let scratchRoot: string | undefined;

/** A new empty folder, which is removed once the process has ended. */
export function scratchDirectory(): string {
  if (scratchRoot === undefined) {
    scratchRoot = mkdtempSync(join(tmpdir(), 'steadywire-'));
    afterThisProcess('rm', '-rf', scratchRoot);
  }
  return mkdtempSync(join(scratchRoot, 'scratch-'));
}
