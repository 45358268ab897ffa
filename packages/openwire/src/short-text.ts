import { decodeUtf8 } from './modified-utf8.ts';

export const MAX_CACHED_LENGTH = 48;

const SLOTS = 2048;
const recent: string[] = new Array(SLOTS).fill('');

/**
 * Property names, map keys and many values repeat from message to message. Finding the string again costs less than
 * a call into Node's decoder, and it is then already hashed for use as a key.
 */
export function decodeShortText(bytes: Buffer, start: number, end: number): string {
  let hash = 0;
  for (let at = start; at < end; at++) hash = (Math.imul(hash, 31) + (bytes[at] as number)) | 0;
  const slot = hash & (SLOTS - 1);
  const known = recent[slot] as string;
  if (isAsciiOf(known, bytes, start, end)) return known;
  const text = decodeUtf8(bytes, start, end);
  recent[slot] = text;
  return text;
}

function isAsciiOf(text: string, bytes: Buffer, start: number, end: number): boolean {
  if (text.length !== end - start) return false;
  for (let index = 0; index < text.length; index++) {
    const unit = text.charCodeAt(index);
    if (unit > 0x7f || unit !== bytes[start + index]) return false;
  }
  return true;
}
