// A frame is a 32-bit size that does not count itself, a type code, and the fields of that type.
import { SteadywireError } from '@steadywire/errors';
import { COMMAND_LAYOUTS, type Frame } from './commands.ts';
import { oneOf } from './layout.ts';
import { malformed, Reader } from './reader.ts';
import { Writer } from './writer.ts';

const SIZE_BYTES = 4;
const NULL_COMMAND = 0;

const anyFrame = oneOf(() => COMMAND_LAYOUTS);

/** Appends one frame. If that fails, or the frame is over `maxFrameSize`, it throws and appends nothing. */
export function writeFrame(writer: Writer, frame: Frame, maxFrameSize: number = Number.POSITIVE_INFINITY): void {
  const start = writer.claim(SIZE_BYTES);
  try {
    anyFrame.write(writer, frame);
    const size = writer.position - start - SIZE_BYTES;
    if (size > maxFrameSize) {
      const reason = `it takes ${size} bytes, and wireFormat.maxFrameSize allows ${maxFrameSize} on this link`;
      throw new SteadywireError('MESSAGE_TOO_LARGE', reason);
    }
    writer.buffer.writeInt32BE(size, start);
  } catch (error) {
    writer.position = start;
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

/** Turns a stream of chunks into frames. Whole frames are parsed in place; only a split one is copied, once. */
export class FrameDecoder {
  /** May change between frames, as it does once a peer has logged in. */
  maxFrameSize: number;
  readonly #onFrame: (frame: Frame) => void;
  #pieces: Buffer[] = [];
  #piecesLength = 0;
  /** How long the split frame is, or its size prefix while even that is incomplete. */
  #wantedLength = 0;

  constructor(maxFrameSize: number, onFrame: (frame: Frame) => void) {
    this.maxFrameSize = maxFrameSize;
    this.#onFrame = onFrame;
  }

  /** Whether the stream would be truncated if it ended here. */
  get isMidFrame(): boolean {
    return this.#piecesLength > 0;
  }

  /** Frames keep views of `chunk`, so it must not be reused. After a throw the stream is beyond repair. */
  push(chunk: Buffer): void {
    let start = 0;
    while (this.isMidFrame && start < chunk.length) {
      const piece = chunk.subarray(start, start + this.#wantedLength - this.#piecesLength);
      start += piece.length;
      this.#pieces.push(piece);
      this.#piecesLength += piece.length;
      if (this.#piecesLength < this.#wantedLength) return;
      const joined = Buffer.concat(this.#pieces, this.#piecesLength);
      this.#pieces = [];
      this.#piecesLength = 0;
      this.#readFrames(joined, 0);
    }
    this.#readFrames(chunk, start);
  }

  #readFrames(bytes: Buffer, from: number): void {
    const reader = new Reader(bytes);
    for (let start = from; start < bytes.length; start = reader.end) {
      const length = bytes.length - start < SIZE_BYTES ? SIZE_BYTES : SIZE_BYTES + this.#sizeAt(bytes, start);
      if (start + length > bytes.length) {
        this.#pieces = [bytes.subarray(start)];
        this.#piecesLength = bytes.length - start;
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
