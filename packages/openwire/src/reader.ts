import { SteadywireError } from '@steadywire/errors';
import { decodeUtf8 } from './modified-utf8.ts';
import { decodeShortText, MAX_CACHED_LENGTH } from './short-text.ts';

/** How deep commands, maps and lists may nest. */
export const MAX_DEPTH = 32;

export function malformed(reason: string): SteadywireError {
  return new SteadywireError('PROTOCOL_ERROR', `Malformed OpenWire data: ${reason}`);
}

/** Reads big-endian values in place. Every length is checked against the bytes left before anything is allocated. */
export class Reader {
  readonly buffer: Buffer;
  position: number;
  end: number;
  #depth = 0;

  constructor(buffer: Buffer, position: number = 0, end: number = buffer.length) {
    this.buffer = buffer;
    this.position = position;
    this.end = end;
  }

  get remaining(): number {
    return this.end - this.position;
  }

  /** Steps over `length` bytes and returns where they start. */
  skip(length: number): number {
    const start = this.position;
    if (length < 0 || length > this.end - start) {
      throw malformed(`a field of ${length} bytes where ${this.remaining} are left`);
    }
    this.position = start + length;
    return start;
  }

  /** Checks a count of items, each of which takes a byte at least. */
  count(count: number): number {
    if (count < 0 || count > this.remaining) throw malformed(`${count} items in ${this.remaining} bytes`);
    return count;
  }

  descend(): void {
    if (++this.#depth > MAX_DEPTH) throw malformed(`nested more than ${MAX_DEPTH} deep`);
  }

  ascend(): void {
    this.#depth--;
  }

  uint8(): number {
    return this.buffer[this.skip(1)] as number;
  }

  boolean(): boolean {
    return this.uint8() !== 0;
  }

  int8(): number {
    return (this.uint8() << 24) >> 24;
  }

  uint16(): number {
    return (this.uint8() << 8) | this.uint8();
  }

  int16(): number {
    return (this.uint16() << 16) >> 16;
  }

  int32(): number {
    const { buffer } = this;
    const at = this.skip(4);
    return (
      ((buffer[at] as number) << 24) |
      ((buffer[at + 1] as number) << 16) |
      ((buffer[at + 2] as number) << 8) |
      (buffer[at + 3] as number)
    );
  }

  /** The nearest number. */
  int64(): number {
    const high = this.int32();
    const low = this.int32() >>> 0;
    return high === 0 ? low : high * 2 ** 32 + low;
  }

  /** A number where that is exact, and a bigint beyond. */
  exactInt64(): number | bigint {
    const nearest = this.int64();
    return Number.isSafeInteger(nearest) ? nearest : this.buffer.readBigInt64BE(this.position - 8);
  }

  float32(): number {
    return this.buffer.readFloatBE(this.skip(4));
  }

  float64(): number {
    return this.buffer.readDoubleBE(this.skip(8));
  }

  /** A view, not a copy. */
  bytes(length: number): Buffer {
    return this.buffer.subarray(this.skip(length), this.position);
  }

  text(byteLength: number): string {
    return decodeUtf8(this.buffer, this.skip(byteLength), this.position);
  }

  shortText(): string {
    const length = this.uint16();
    return length > MAX_CACHED_LENGTH
      ? this.text(length)
      : decodeShortText(this.buffer, this.skip(length), this.position);
  }
}
