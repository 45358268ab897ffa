import { type SpawnSyncOptions, spawnSync } from 'node:child_process';
import { stripVTControlCharacters } from 'node:util';

/** Runs a command to its end and returns its stdout. Throws with its output if it fails. */
export function runTool(command: string, args: string[], options: SpawnSyncOptions = {}): string {
  const run = spawnSync(command, args, { timeout: 600_000, maxBuffer: 2 ** 26, ...options, encoding: 'utf8' });
  if (run.status === 0) return run.stdout;
  if (run.error && 'code' in run.error && run.error.code === 'ENOENT') throw new Error(`${command} is not on the PATH`);
  const output = [run.error?.message, run.stdout, run.stderr].join('\n');
  throw new Error(`${command} failed: ${stripVTControlCharacters(output).trim()}`);
}

/** The first line of what `prepare` throws, or undefined if it succeeds. */
export function whyNot(prepare: () => unknown): string | undefined {
  try {
    prepare();
    return undefined;
  } catch (error) {
    return (error as Error).message.split('\n')[0];
  }
}
