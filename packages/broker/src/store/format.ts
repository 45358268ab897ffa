// The store's format, version 1. What a released broker has stored must open in every later release.
//
// Files, which only their owner may read:
//   FIRST-LAST.journal   Records. The two ten-digit numbers are equal until compaction merges files. Together the files
//                        cover every number from 1. The journal moves on to a new file every 16 MiB.
//   journal.draft        A journal file that is being written, and is renamed once it is synced.
//   journal.lock         The kernel's lock, and journal.reserve, ballast for a full disk. Neither needs a backup.
// A file whose numbers lie within another's is left over from an interrupted compaction. The next start deletes it,
// along with any draft.
//
// Integers are big-endian, checksums are CRC-32, and sizes are in bytes.
//   file     "SWJOURNL", version (4), first message id (8), checksum of those (4), records
//   record   own offset (4), length of the entries (4), their checksum (4), checksum of those three (4), entries
// A record holds all the writes that share one sync, and is synced before the next is begun. So only the last record of
// the newest file can be torn; it was never confirmed, and is dropped. Every other file ends with a record that has no
// entries, and a clean stop appends one too.
//
// An entry is a tag byte and its fields. A block is a length (4) and that many bytes. A name is a block of JSON. An
// owner is a queue or a durable subscription.
//   1 owners     name: an array of owners
//                The owners that the record's next entries refer to.
//   2 add        id (8), priority (1), expiry (8), delivery time (8), size (4), checksum (4), bytes
//                A message that those owners hold. Ids rise through the journal.
//   3 remove     id (8)
//                Those owners let go of the message. It goes with its last owner.
//   4 keep       id (8)
//                The message has no owners but those. Compaction writes this in place of removals.
//   5 declare    name, block
//                An owner's record, such as a subscription's topic and selector.
//   6 drop       name
//                Deletes an owner's record, and its hold on every earlier message.
//   7 sequence   name, sequence (8)
//                A producer's sequence has reached this number.
import { crc32 } from 'node:zlib';
import { Reader, Writer } from '@steadywire/openwire';
import { damaged, storeFailed } from './errors.ts';

const MAGIC = Buffer.from('SWJOURNL');
const VERSION = 1;

/** Where a file's first record starts. */
export const FILE_HEADER_BYTES = 24;
/** Where a record's first entry starts. */
export const RECORD_HEADER_BYTES = 16;

/** The CRC-32 of part of a buffer, as a signed integer. */
export function checksum(bytes: Uint8Array, start: number = 0, end: number = bytes.length): number {
  return start === end ? 0 : crc32(bytes.subarray(start, end)) | 0;
}

/** The start of a file whose messages have ids from `firstId` on. */
export function encodeFileHeader(firstId: number): Buffer {
  const writer = new Writer(FILE_HEADER_BYTES);
  writer.bytes(MAGIC);
  writer.int32(VERSION);
  writer.int64(firstId);
  writer.int32(checksum(writer.written));
  return writer.written;
}

/** Checks a file's header, and returns its first message id. */
export function decodeFileHeader(path: string, file: Buffer): number {
  if (file.length < FILE_HEADER_BYTES || !MAGIC.equals(file.subarray(0, MAGIC.length))) {
    throw damaged(path, 0, 'it does not start like a journal file');
  }
  const reader = new Reader(file, MAGIC.length);
  const version = reader.int32();
  if (version > VERSION) {
    throw storeFailed(`The journal file ${path} has format ${version}; this release reads only format ${VERSION}`);
  }
  const firstId = reader.int64();
  if (checksum(file, 0, reader.position) !== reader.int32()) throw damaged(path, 0, 'its header fails its checksum');
  return firstId;
}

/** Fills in the header that `record` has left room for. */
export function frameRecord(record: Buffer, offset: number): Buffer {
  record.writeInt32BE(offset, 0);
  record.writeInt32BE(record.length - RECORD_HEADER_BYTES, 4);
  record.writeInt32BE(checksum(record, RECORD_HEADER_BYTES), 8);
  record.writeInt32BE(checksum(record, 0, 12), 12);
  return record;
}

/** A record with no entries. It ends every finished file, and shows that the record before it was written whole. */
export function encodeSeal(offset: number): Buffer {
  return frameRecord(Buffer.alloc(RECORD_HEADER_BYTES), offset);
}

function hasHeaderAt(file: Buffer, offset: number): boolean {
  return (
    offset + RECORD_HEADER_BYTES <= file.length &&
    file.readInt32BE(offset) === offset &&
    file.readInt32BE(offset + 12) === checksum(file, offset, offset + 12)
  );
}

/**
 * The record at an offset, or undefined if it is torn. Each record is synced before the next is begun,
 * so one that fails its checks is torn if it is the last, and damaged if anything was written after it.
 */
export function recordAt(path: string, file: Buffer, offset: number): Buffer | undefined {
  if (!hasHeaderAt(file, offset)) {
    for (let later = offset + RECORD_HEADER_BYTES; later < file.length; later++) {
      if (hasHeaderAt(file, later)) throw damaged(path, offset, "a record's header fails its checksum");
    }
    return undefined;
  }
  const end = offset + RECORD_HEADER_BYTES + file.readUInt32BE(offset + 4);
  if (end > file.length) return undefined;
  if (file.readInt32BE(offset + 8) === checksum(file, offset + RECORD_HEADER_BYTES, end)) {
    return file.subarray(offset, end);
  }
  if (end < file.length) throw damaged(path, offset, 'a record fails its checksum');
  return undefined;
}
