import { Socket, type SocketConstructorOpts, type TcpNetConnectOpts } from 'node:net';

const SLAB_SIZE = 64 * 1024;
/** Enough to learn the size of the next frame, with little to copy if that one is large too. */
const PEEK_SIZE = 1024;

/**
 * A TCP socket that reads a large frame straight into the frame's own buffer. An ordinary socket would allocate each
 * byte a second time, and collecting those chunks costs more than all the rest of receiving.
 */
export class FrameSocket extends Socket {
  /** Set by whoever decodes the chunks: where the next bytes belong, if that is known. */
  findGap: (() => Buffer | undefined) | undefined;
  /** The part that no chunk has used yet. Chunks are never overwritten, since frames keep views of them. */
  #slab = Buffer.alloc(0);
  #isInGap = false;

  constructor(options: TcpNetConnectOpts) {
    const onread = {
      buffer: (): Buffer => this.#nextBuffer(),
      callback: (length: number, buffer: Buffer): boolean => this.#onRead(buffer.subarray(0, length)),
    };
    super({ ...options, onread } as SocketConstructorOpts);
  }

  #nextBuffer(): Buffer {
    const wasInGap = this.#isInGap;
    // Chunks that still wait in the stream belong at the start of the gap.
    const gap = this.readableLength === 0 ? this.findGap?.() : undefined;
    this.#isInGap = gap !== undefined;
    if (gap) return gap;
    if (this.#slab.length < PEEK_SIZE) this.#slab = Buffer.allocUnsafe(SLAB_SIZE);
    return wasInGap ? this.#slab.subarray(0, PEEK_SIZE) : this.#slab;
  }

  #onRead(chunk: Buffer): boolean {
    if (!this.#isInGap) this.#slab = this.#slab.subarray(chunk.length);
    return this.push(chunk);
  }
}
