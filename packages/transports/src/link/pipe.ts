import { Duplex } from 'node:stream';

/** One end of an in-process pipe. Like a socket, it copies what it is given, delivers it later, and pushes back. */
class PipeEnd extends Duplex {
  other!: PipeEnd;
  #releaseWriter: (() => void) | undefined;

  override _write(chunk: Buffer, _encoding: BufferEncoding, done: () => void): void {
    const copy = Buffer.from(chunk);
    // A turn of the event loop, so that two busy ends cannot starve timers and sockets.
    setImmediate(() => {
      if (this.other.push(copy)) done();
      else this.other.#releaseWriter = done;
    });
  }

  override _read(): void {
    const release = this.#releaseWriter;
    this.#releaseWriter = undefined;
    release?.();
  }

  override _final(done: () => void): void {
    this.other.push(null);
    done();
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    setImmediate(() => this.other.destroy());
    done(error);
  }
}

/** Two streams joined back to back, for a client and a broker in one process. */
export function createPipe(): [Duplex, Duplex] {
  const [a, b] = [new PipeEnd(), new PipeEnd()];
  a.other = b;
  b.other = a;
  return [a, b];
}
