import { closeSync, openSync, readSync } from 'node:fs';
import { join } from 'node:path';
import { damaged } from './errors.ts';
import { checksum } from './format.ts';
import { type Entry, fileNameOf, type Segment } from './segment.ts';

const WINDOW_BYTES = 64 * 1024;
const WINDOWS = 16;

/** A stretch of a segment that has been read ahead. */
interface Window {
  readonly segment: Segment;
  readonly start: number;
  readonly end: number;
  readonly buffer: Buffer;
}

/** Fills a buffer from a file, and returns how much there was. */
export function readInto(buffer: Buffer, path: string, position: number): number {
  const fd = openSync(path, 'r');
  try {
    let filled = 0;
    for (let count = -1; count !== 0 && filled < buffer.length; filled += count) {
      count = readSync(fd, buffer, filled, buffer.length - filled, position + filled);
    }
    return filled;
  } finally {
    closeSync(fd);
  }
}

/** Reads messages back. It reads ahead in several places at once, since each queue drains at its own place. */
export class BodyReader {
  readonly #directory: string;
  /** Newest first. */
  #windows: Window[] = [];

  constructor(directory: string) {
    this.#directory = directory;
  }

  read(segment: Segment, { offset, size }: Entry): Buffer {
    const length = 4 + size;
    const stored = length > WINDOW_BYTES ? this.#direct(segment, offset, length) : this.#ahead(segment, offset, length);
    if (stored.readInt32BE(0) !== checksum(stored, 4)) {
      throw damaged(this.#pathOf(segment), offset, 'a message fails its checksum');
    }
    return stored.subarray(4);
  }

  /** Drops the read-ahead buffers, whose segments compaction may have replaced. */
  forget(): void {
    this.#windows = [];
  }

  #pathOf(segment: Segment): string {
    return join(this.#directory, fileNameOf(segment));
  }

  #direct(segment: Segment, offset: number, length: number, buffer: Buffer = Buffer.allocUnsafe(length)): Buffer {
    const filled = readInto(buffer.subarray(0, length), this.#pathOf(segment), offset);
    if (filled < length) throw damaged(this.#pathOf(segment), offset + filled, 'it has been cut short');
    return buffer;
  }

  #ahead(segment: Segment, offset: number, length: number): Buffer {
    let window = this.#windows.find(
      (open: Window) => open.segment === segment && open.start <= offset && offset + length <= open.end,
    );
    if (!window) {
      const oldest = this.#windows.length === WINDOWS ? this.#windows.pop() : undefined;
      const end = Math.min(offset + WINDOW_BYTES, segment.size);
      const buffer = this.#direct(segment, offset, end - offset, oldest?.buffer ?? Buffer.allocUnsafe(WINDOW_BYTES));
      window = { segment, start: offset, end, buffer };
      this.#windows.unshift(window);
    }
    return Buffer.from(window.buffer.subarray(offset - window.start, offset - window.start + length));
  }
}
