import { spawn } from 'node:child_process';
import type { Socket } from 'node:net';

/**
 * Runs a command once this process has ended, even by SIGKILL: a shell waits for the end of a pipe that only we hold.
 * Returns a function that calls it off.
 */
export function afterThisProcess(...command: string[]): () => void {
  const shell = spawn('sh', ['-c', 'read _; "$@"', 'sh', ...command], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  shell.unref();
  (shell.stdin as Socket).unref();
  return () => shell.kill('SIGKILL');
}
