import { SteadywireError } from '@steadywire/errors';
import { encodeModifiedUtf8 } from './modified-utf8.ts';

/** The format allows 65,535 bytes, but a Java peer that uses tight encoding fails from 32,767. */
const MAX_SHORT_TEXT_BYTES = 32_766;

const MAX_INT64 = 2n ** 63n - 1n;

/** Throws unless the text fits a header, a name or a map key. */
export function checkShortText(text: string, what: string): void {
  if (text.length * 3 > MAX_SHORT_TEXT_BYTES && encodeModifiedUtf8(text).length > MAX_SHORT_TEXT_BYTES) {
    throw new SteadywireError('INVALID_ARGUMENT', `${what} is longer than ${MAX_SHORT_TEXT_BYTES} bytes`);
  }
}

/** Appends big-endian values to a buffer that grows as needed. */
export class Writer {
  buffer: Buffer;
  position = 0;

  constructor(capacity: number = 256) {
    this.buffer = Buffer.allocUnsafe(capacity);
  }

  /** A view of what has been written. */
  get written(): Buffer {
    return this.buffer.subarray(0, this.position);
  }

  /** How many bytes have been written. */
  get length(): number {
    return this.position;
  }

  /** Takes back what was written from a position on. */
  rewind(position: number): void {
    this.position = position;
  }

  /** Makes room for `length` bytes and returns where they start. Read `buffer` only afterwards: it may be replaced. */
  claim(length: number): number {
    const start = this.position;
    this.position = start + length;
    if (this.position > this.buffer.length) this.#grow(start);
    return start;
  }

  #grow(used: number): void {
    // The margin spares a second copy for the fields that follow a large body.
    const larger = Buffer.allocUnsafe(Math.max(this.buffer.length * 2, this.position + 1024));
    this.buffer.copy(larger, 0, 0, used);
    this.buffer = larger;
  }

  int8(value: number): void {
    const at = this.claim(1);
    this.buffer[at] = value;
  }

  boolean(value: boolean): void {
    this.int8(value ? 1 : 0);
  }

  int16(value: number): void {
    this.int8(value >> 8);
    this.int8(value);
  }

  int32(value: number): void {
    const at = this.claim(4);
    const { buffer } = this;
    buffer[at] = value >> 24;
    buffer[at + 1] = value >> 16;
    buffer[at + 2] = value >> 8;
    buffer[at + 3] = value;
  }

  int64(value: number | bigint): void {
    if (typeof value === 'number' && value < 2 ** 63) {
      this.int32(Math.floor(value / 2 ** 32));
      this.int32(value | 0);
      return;
    }
    // Long.MAX_VALUE rounds up to 2^63 as a number, and must not wrap on its way back.
    const at = this.claim(8);
    this.buffer.writeBigInt64BE(typeof value === 'number' ? MAX_INT64 : value, at);
  }

  float32(value: number): void {
    const at = this.claim(4);
    this.buffer.writeFloatBE(value, at);
  }

  float64(value: number): void {
    const at = this.claim(8);
    this.buffer.writeDoubleBE(value, at);
  }

  bytes(bytes: Uint8Array): void {
    const at = this.claim(bytes.length);
    this.buffer.set(bytes, at);
  }

  /** Appends a body, which may be large and must not change afterwards, so that a subclass can avoid the copy. */
  block(bytes: Buffer): void {
    this.bytes(bytes);
  }

  /** A 16-bit length, then the text. */
  shortText(text: string, encode: (text: string) => Buffer = encodeModifiedUtf8): void {
    if (text.length <= 64 && this.#shortAscii(text)) return;
    const bytes = encode(text);
    if (bytes.length > 0xffff) throw new SteadywireError('INVALID_ARGUMENT', 'A header is longer than 65535 bytes');
    this.int16(bytes.length);
    this.bytes(bytes);
  }

  // For a few characters, a loop costs less than a call into Node's encoder.
  #shortAscii(text: string): boolean {
    const start = this.position;
    this.int16(text.length);
    const at = this.claim(text.length);
    const { buffer } = this;
    for (let index = 0; index < text.length; index++) {
      const unit = text.charCodeAt(index);
      if (unit === 0 || unit > 0x7f) {
        this.position = start;
        return false;
      }
      buffer[at + index] = unit;
    }
    return true;
  }
}
