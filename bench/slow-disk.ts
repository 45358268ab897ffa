import { join } from 'node:path';
import { ROOT, scratchDirectory } from '../test/support/index.ts';
import { runTool } from '../test/support/tools.ts';

/** The environment of a process in which each sync takes this many milliseconds longer. Needs Linux and `cc`. */
export function slowDisk(delay: number): NodeJS.ProcessEnv {
  const library = join(scratchDirectory(), 'slow-disk.so');
  runTool('cc', ['-shared', '-fPIC', `-DDELAY_MS=${delay}`, '-o', library, join(ROOT, 'bench/slow-disk.c')]);
  return { LD_PRELOAD: library };
}
