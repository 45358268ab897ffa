import { types } from 'node:util';

/** Below this, pooling saves nothing. */
const MIN_POOLED = 32 * 1024;
const MAX_FREE_BYTES = 64 * 1024 * 1024;
/** Each doubling of the size has 2 ** this many capacities, so that at most a sixteenth of a block is unused. */
const STEP_BITS = 4;

interface FreeBlocks {
  readonly byCapacity: Map<number, ArrayBufferLike[]>;
  bytes: number;
}

/**
 * Memory for the copies of large bodies. A fresh buffer costs a page fault for each 4 KiB, and V8 answers a stream of
 * them with full collections. A copy belongs to its send until `recycle`; one that is never recycled is just garbage.
 */
export class BodyPool {
  /** Held weakly, so that a client which has stopped sending large bodies gives the memory back. */
  #free: WeakRef<FreeBlocks> | undefined;

  /** Undefined for a body that is not bytes, or not of a size to pool. */
  copy(bytes: unknown): Buffer | undefined {
    if (!types.isUint8Array(bytes) || bytes.length < MIN_POOLED || bytes.length > MAX_FREE_BYTES) return undefined;
    const step = 1 << (31 - Math.clz32(bytes.length) - STEP_BITS);
    const capacity = Math.ceil(bytes.length / step) * step;
    const free = this.#free?.deref();
    const block = free?.byCapacity.get(capacity)?.pop();
    if (free && block) free.bytes -= capacity;
    const copy = Buffer.from(block ?? Buffer.allocUnsafeSlow(capacity).buffer, 0, bytes.length);
    copy.set(bytes);
    return copy;
  }

  /** Takes back a result of `copy`, which nothing may read from now on. */
  recycle({ buffer: block }: Buffer): void {
    let free = this.#free?.deref();
    // Starting again also drops the blocks of sizes that are no longer sent.
    if (!free || free.bytes + block.byteLength > MAX_FREE_BYTES) {
      free = { byCapacity: new Map(), bytes: 0 };
      this.#free = new WeakRef(free);
    }
    const blocks = free.byCapacity.get(block.byteLength);
    if (blocks) blocks.push(block);
    else free.byCapacity.set(block.byteLength, [block]);
    free.bytes += block.byteLength;
  }
}
