// Java's modified UTF-8 differs from the standard in two places: NUL is C0 80, and a character beyond
// U+FFFF is two 3-byte surrogates. Text with neither, which is nearly all text, goes through Node's own codec.

const NUL_OR_SURROGATE = /[\0\ud800-\udfff]/;
const SURROGATE = /[\ud800-\udfff]/;

/** Encodes text, leaving `headroom` unwritten bytes before it for the caller's length prefix. */
export function encodeModifiedUtf8(text: string, headroom: number = 0): Buffer {
  const standardLength = Buffer.byteLength(text);
  const isAscii = standardLength === text.length;
  if (isAscii ? text.includes('\0') : NUL_OR_SURROGATE.test(text)) return encodeByCodeUnit(text, headroom);
  const bytes = Buffer.allocUnsafe(headroom + standardLength);
  bytes.write(text, headroom, isAscii ? 'latin1' : 'utf8');
  return bytes;
}

/** Standard UTF-8, unless that would lose a lone surrogate. */
export function encodeStandardUtf8(text: string): Buffer {
  return SURROGATE.test(text) && !text.isWellFormed() ? encodeByCodeUnit(text, 0) : Buffer.from(text);
}

function encodeByCodeUnit(text: string, headroom: number): Buffer {
  const bytes = Buffer.allocUnsafe(headroom + Buffer.byteLength(text) * 2);
  let end = headroom;
  for (let index = 0; index < text.length; index++) {
    const unit = text.charCodeAt(index);
    if (unit > 0 && unit < 0x80) {
      bytes[end++] = unit;
      continue;
    }
    if (unit < 0x800) {
      bytes[end++] = 0xc0 | (unit >> 6);
    } else {
      bytes[end++] = 0xe0 | (unit >> 12);
      bytes[end++] = 0x80 | ((unit >> 6) & 0x3f);
    }
    bytes[end++] = 0x80 | (unit & 0x3f);
  }
  return bytes.subarray(0, end);
}

/** Decodes both modified and standard UTF-8, since Java writes the first and other clients the second. */
export function decodeUtf8(bytes: Buffer, start: number, end: number): string {
  const standard = bytes.toString('utf8', start, end);
  if (!standard.includes('\ufffd')) return standard;

  let text = '';
  let copiedTo = start;
  for (let at = start; at < end - 1; at++) {
    const isNul = bytes[at] === 0xc0 && bytes[at + 1] === 0x80;
    const isSurrogate = bytes[at] === 0xed && at + 2 < end && (bytes.readUInt16BE(at + 1) & 0xe0c0) === 0xa080;
    if (!isNul && !isSurrogate) continue;
    if (at > copiedTo) text += bytes.toString('utf8', copiedTo, at);
    const unit = isNul ? 0 : 0xd000 | ((bytes.readUInt8(at + 1) & 0x3f) << 6) | (bytes.readUInt8(at + 2) & 0x3f);
    text += String.fromCharCode(unit);
    copiedTo = at + (isNul ? 2 : 3);
  }
  return text + bytes.toString('utf8', copiedTo, end);
}
