import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const directories = new Set<string>();

function removeAll(): void {
  for (const directory of directories) removeDirectory(directory);
}

/** A temporary folder, which is removed when this process exits at the latest. */
export function createDirectory(): string {
  const directory = mkdtempSync(join(tmpdir(), 'steadywire-brokers-'));
  if (directories.size === 0) process.on('exit', removeAll);
  directories.add(directory);
  return directory;
}

export function removeDirectory(directory: string): void {
  // It tries again in case a broker that is about to end has just written a file.
  rmSync(directory, { recursive: true, force: true, maxRetries: 5 });
  directories.delete(directory);
  if (directories.size === 0) process.off('exit', removeAll);
}
