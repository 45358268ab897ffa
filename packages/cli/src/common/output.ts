import { createWriteStream, fstatSync } from 'node:fs';
import type { Writable } from 'node:stream';
import { Exit, Failure } from './failure.ts';
import type { Progress } from './progress.ts';

const STDOUT = 1;

/** Text, to be written as UTF-8, or exact bytes. */
export type Piece = string | Uint8Array;

/** Standard output, for data that must be known to have been written. */
export class Output {
  // For a file, process.stdout takes a short write, as on a full disk, for a whole one.
  readonly #stream: Writable = fstatSync(STDOUT).isFile()
    ? createWriteStream('', { fd: STDOUT, autoClose: false })
    : process.stdout;
  readonly #progress: Pick<Progress, 'erase'>;

  constructor(progress: Pick<Progress, 'erase'>) {
    this.#progress = progress;
    // Each write's callback gets the error too.
    this.#stream.on('error', () => {});
  }

  /** Resolves when the operating system has all the pieces. */
  write(pieces: readonly Piece[]): Promise<void> {
    const chunk = pieces.every((piece) => typeof piece === 'string')
      ? pieces.join('')
      : Buffer.concat(pieces.map((piece) => (typeof piece === 'string' ? Buffer.from(piece) : piece)));
    if (process.stdout.isTTY) this.#progress.erase();
    return new Promise((resolve, reject) => {
      this.#stream.write(chunk, (error?: NodeJS.ErrnoException | null) => {
        if (!error) resolve();
        else if (error.code === 'EPIPE' || error.code === 'ECONNRESET') reject(new Failure(Exit.brokenPipe, ''));
        else reject(new Failure(Exit.failed, `The output cannot be written: ${error.message}`));
      });
    });
  }
}
