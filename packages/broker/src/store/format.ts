// The frame of a journal file. docs/broker-store.md describes the whole format.
//   file     "SWJOURNL", version (4), first message id (8), CRC-32 of those (4), records
//   record   own offset (4), length (4), CRC-32 of the entries (4), CRC-32 of those three (4), entries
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
