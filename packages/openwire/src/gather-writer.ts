import { Writer } from './writer.ts';

/** Below this, a copy costs less than a piece of its own in a socket's write. */
const MIN_BORROWED = 16 * 1024;

/** A writer that refers to large bodies instead of copying them, for a socket that takes its data in pieces. */
export class GatherWriter extends Writer {
  #borrowed: { readonly position: number; readonly bytes: Buffer }[] = [];
  #borrowedLength = 0;

  override get length(): number {
    return this.position + this.#borrowedLength;
  }

  override block(bytes: Buffer): void {
    if (bytes.length < MIN_BORROWED) {
      this.bytes(bytes);
    } else {
      this.#borrowed.push({ position: this.position, bytes });
      this.#borrowedLength += bytes.length;
    }
  }

  override rewind(position: number): void {
    super.rewind(position);
    if (this.#borrowedLength === 0) return;
    this.#borrowed = this.#borrowed.filter((block) => block.position <= position);
    this.#borrowedLength = this.#borrowed.reduce((sum, { bytes }) => sum + bytes.length, 0);
  }

  /** All that has been written, in order. */
  pieces(): Buffer[] {
    const pieces: Buffer[] = [];
    let start = 0;
    for (const { position, bytes } of this.#borrowed) {
      pieces.push(this.buffer.subarray(start, position), bytes);
      start = position;
    }
    pieces.push(this.buffer.subarray(start, this.position));
    return pieces;
  }
}
