// A message's content: the text form, and compression of any form.
import { SteadywireError } from '@steadywire/errors';
import type { BodyType, Message } from './commands.ts';
import { encodeModifiedUtf8 } from './modified-utf8.ts';
import { Reader } from './reader.ts';

const LENGTH_BYTES = 4;
/** Java's buffer for a body starts at about half of this, and at most doubles the body's size as it grows. */
const JAVA_INITIAL_BUFFER = 2048;

// Loaded on first use, to keep it out of every program's start-up.
const zlib = (): typeof import('node:zlib') => process.getBuiltinModule('node:zlib');

/** A 32-bit length, then modified UTF-8. */
export function encodeText(text: string): Buffer {
  const content = encodeModifiedUtf8(text, LENGTH_BYTES);
  content.writeInt32BE(content.length - LENGTH_BYTES);
  return content;
}

/** Null for a null string. */
export function decodeText(content: Buffer): string | null {
  const reader = new Reader(content);
  const length = reader.int32();
  return length === -1 ? null : reader.text(length);
}

/** Compresses content as ActiveMQ does: zlib over all of it, after the original length in the case of bytes. */
export function deflateContent(bodyType: BodyType, content: Buffer): Buffer {
  const deflated = zlib().deflateSync(content);
  if (bodyType !== 'bytes') return deflated;
  const prefixed = Buffer.concat([Buffer.alloc(LENGTH_BYTES), deflated]);
  prefixed.writeInt32BE(content.length);
  return prefixed;
}

/** A message's content, inflated if need be to at most `maxSize` bytes. The length that it claims is not trusted. */
export function inflateContent({ bodyType, compressed, content }: Message, maxSize: number): Buffer | null {
  if (!compressed || !content?.length) return content;
  try {
    if (bodyType === 'bytes') return inflateBytes(new Reader(content), maxSize);
    // Artemis leaves out the end of these two streams. A text's own length still shows if any of it is missing.
    const { Z_SYNC_FLUSH, Z_FINISH } = zlib().constants;
    const finishFlush = bodyType === 'text' || bodyType === 'none' ? Z_SYNC_FLUSH : Z_FINISH;
    return zlib().inflateSync(content, { maxOutputLength: maxSize, finishFlush });
  } catch (cause) {
    const reason =
      cause instanceof RangeError ? `inflates to more than ${maxSize} bytes (jms.maxInflatedSize)` : 'is damaged';
    throw new SteadywireError('INVALID_BODY', `The compressed body ${reason}`, { cause });
  }
}

/** Java deflates the whole of the buffer that it wrote into, so only the prefix says where the body ends. */
function inflateBytes(reader: Reader, maxSize: number): Buffer {
  const length = reader.int32();
  if (length > maxSize) throw new RangeError(`The body claims ${length} bytes`);
  const maxOutputLength = maxSize * 2 + JAVA_INITIAL_BUFFER;
  return new Reader(zlib().inflateSync(reader.bytes(reader.remaining), { maxOutputLength })).bytes(length);
}
