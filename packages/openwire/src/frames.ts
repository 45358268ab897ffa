// A frame is a 32-bit size that does not count itself, a type code, and the fields of that type.
import { SteadywireError } from '@steadywire/errors';
import { COMMAND_LAYOUTS, type Frame } from './commands.ts';
import { keepFreedMemory } from './freed-memory.ts';
import { oneOf } from './layout.ts';
import { malformed, Reader } from './reader.ts';
import { Writer } from './writer.ts';

const SIZE_BYTES = 4;
const NULL_COMMAND = 0;
/** The most that is allocated for a frame on its size prefix alone. The buffer grows as the bytes arrive. */
const MAX_RESERVED = 16 * 1024 * 1024;
/** Below this, a copy costs less than a read for one frame alone. */
const MIN_GAP_FRAME = 32 * 1024;

const anyFrame = oneOf(() => COMMAND_LAYOUTS);

/** Appends one frame. If that fails, or the frame is over `maxFrameSize`, it throws and appends nothing. */
export function writeFrame(writer: Writer, frame: Frame, maxFrameSize: number = Number.POSITIVE_INFINITY): void {
  const start = writer.claim(SIZE_BYTES);
  const lengthBefore = writer.length;
  try {
    anyFrame.write(writer, frame);
    const size = writer.length - lengthBefore;
    if (size > maxFrameSize) {
      const reason = `it takes ${size} bytes, and wireFormat.maxFrameSize allows ${maxFrameSize} on this connection`;
      throw new SteadywireError('MESSAGE_TOO_LARGE', reason);
    }
    writer.buffer.writeInt32BE(size, start);
  } catch (error) {
    writer.rewind(start);
    throw error;
  }
}

/** One frame, in a buffer of its own. */
export function encodeFrame(frame: Frame): Buffer {
  const writer = new Writer();
  writeFrame(writer, frame);
  return writer.written;
}

/** The reverse of `encodeFrame`. */
export function decodeFrame(bytes: Buffer): Frame {
  const reader = new Reader(bytes);
  if (reader.int32() !== reader.remaining) throw malformed('the size prefix does not match the frame');
  return readFrame(reader);
}

function readFrame(reader: Reader): Frame {
  const frame = anyFrame.read(reader);
  if (reader.remaining > 0) throw malformed(`${reader.remaining} bytes left over after a ${frame.kind}`);
  return frame;
}

function comesNextIn({ buffer, position }: Writer, piece: Buffer): boolean {
  return piece.buffer === buffer.buffer && piece.byteOffset === buffer.byteOffset + position;
}

/** Turns a stream of chunks into frames. Whole frames are parsed in place; only a split one is copied, once. */
export class FrameDecoder {
  /** May change between frames, as it does once a peer has logged in. */
  maxFrameSize: number;
  readonly #onFrame: (frame: Frame) => void;
  #split: Writer | undefined;
  /** How long the split frame is, or its size prefix while even that is incomplete. */
  #wantedLength = 0;

  constructor(maxFrameSize: number, onFrame: (frame: Frame) => void) {
    this.maxFrameSize = maxFrameSize;
    this.#onFrame = onFrame;
  }

  /** Whether the stream would be truncated if it ended here. */
  get isMidFrame(): boolean {
    return this.#split !== undefined;
  }

  /** The room for the rest of a large frame that has begun. A chunk that was read into its start needs no copying. */
  get gap(): Buffer | undefined {
    const split = this.#split;
    if (!split || this.#wantedLength < MIN_GAP_FRAME || split.length === split.buffer.length) return undefined;
    return split.buffer.subarray(split.length, this.#wantedLength);
  }

  /** Frames keep views of `chunk`, so it must not be reused. After a throw the stream is beyond repair. */
  push(chunk: Buffer): void {
    let start = 0;
    for (let split = this.#split; split; split = this.#split) {
      const piece = chunk.subarray(start, start + this.#wantedLength - split.length);
      start += piece.length;
      if (comesNextIn(split, piece)) split.claim(piece.length);
      else split.bytes(piece);
      if (split.length < this.#wantedLength) return;
      this.#split = undefined;
      this.#readFrames(split.written, 0);
    }
    this.#readFrames(chunk, start);
  }

  #readFrames(bytes: Buffer, from: number): void {
    const reader = new Reader(bytes);
    for (let start = from; start < bytes.length; start = reader.end) {
      const length = bytes.length - start < SIZE_BYTES ? SIZE_BYTES : SIZE_BYTES + this.#sizeAt(bytes, start);
      if (start + length > bytes.length) {
        if (length >= MIN_GAP_FRAME) keepFreedMemory();
        this.#split = new Writer(Math.min(length, MAX_RESERVED));
        this.#split.bytes(bytes.subarray(start));
        this.#wantedLength = length;
        return;
      }
      reader.position = start + SIZE_BYTES;
      reader.end = start + length;
      const isNullCommand = reader.remaining === 1 && bytes[reader.position] === NULL_COMMAND;
      if (!isNullCommand) this.#onFrame(readFrame(reader));
    }
  }

  #sizeAt(bytes: Buffer, start: number): number {
    const size = bytes.readInt32BE(start);
    if (size < 1 || size > this.maxFrameSize) {
      throw malformed(`a frame of ${size} bytes, where the limit is ${this.maxFrameSize}`);
    }
    return size;
  }
}
