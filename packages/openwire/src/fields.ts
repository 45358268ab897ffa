// The kinds of field in OpenWire's loose encoding. A nullable one starts with a presence byte.
import { malformed, type Reader } from './reader.ts';
import { Writer } from './writer.ts';

/** Reads and writes one value. */
export interface Field<T> {
  read(reader: Reader): T;
  write(writer: Writer, value: T): void;
}

/** A field that `create` fills in when it is left out. */
export interface OptionalField<T> extends Field<T> {
  readonly initial: T;
}

/** A Java exception. The class name is only ever text. */
export interface Throwable {
  readonly className: string | null;
  readonly message: string | null;
}

export const boolean: OptionalField<boolean> = {
  initial: false,
  read: (reader) => reader.boolean(),
  write: (writer, value) => writer.boolean(value),
};

export const byte: OptionalField<number> = {
  initial: 0,
  read: (reader) => reader.int8(),
  write: (writer, value) => writer.int8(value),
};

export const int: OptionalField<number> = {
  initial: 0,
  read: (reader) => reader.int32(),
  write: (writer, value) => writer.int32(value),
};

/** A time or a counter, as the nearest number. */
export const long: OptionalField<number> = {
  initial: 0,
  read: (reader) => reader.int64(),
  write: (writer, value) => writer.int64(value),
};

/** Part of an id, which must go back to the peer exactly as it came. */
export const exactLong: Field<number | bigint> = {
  read: (reader) => reader.exactInt64(),
  write: long.write,
};

export function nullable<T>(field: Field<T>): OptionalField<T | null> {
  return {
    initial: null,
    read: (reader) => (reader.boolean() ? field.read(reader) : null),
    write(writer, value) {
      writer.boolean(value !== null);
      if (value !== null) field.write(writer, value);
    },
  };
}

/** A field that the format allows to be null, though it then means nothing. */
export function required<T>(field: Field<T | null>): Field<T> {
  return {
    read(reader) {
      const value = field.read(reader);
      if (value === null) throw malformed('a required field is null');
      return value;
    },
    write: field.write,
  };
}

export const string: OptionalField<string | null> = nullable({
  read: (reader) => reader.shortText(),
  write: (writer, value) => writer.shortText(value),
});

/** Reads as a view of the frame, which keeps the frame's whole chunk alive: copy it to keep it long. */
export const bytes: OptionalField<Buffer | null> = nullable({
  read: (reader) => reader.bytes(reader.int32()),
  write(writer, value) {
    writer.int32(value.length);
    writer.block(value);
  },
});

export const throwable: OptionalField<Throwable | null> = nullable({
  read: (reader) => ({ className: string.read(reader), message: string.read(reader) }),
  write(writer, value) {
    string.write(writer, value.className);
    string.write(writer, value.message);
  },
});

export function array<T>(item: Field<T>): OptionalField<readonly T[] | null> {
  return nullable<readonly T[]>({
    read: (reader) => Array.from({ length: reader.count(reader.int16()) }, () => item.read(reader)),
    write(writer, items) {
      writer.int16(items.length);
      for (const value of items) item.write(writer, value);
    },
  });
}

/** Fixed bytes that identify the protocol. */
export function magic(text: string): OptionalField<string> {
  return {
    initial: text,
    read(reader) {
      if (reader.text(text.length) !== text) throw malformed(`the handshake does not start with "${text}"`);
      return text;
    },
    write: (writer) => writer.bytes(Buffer.from(text)),
  };
}

/**
 * For an immutable value that tends to be the same from one frame to the next, such as an id or a destination.
 * The last one is remembered with its bytes, so that the same value is neither decoded nor encoded again.
 */
export function cachingLast<T>(field: Field<T>): Field<T> {
  let lastRead: T | undefined;
  const lastReadBytes = new Writer();
  let lastWritten: T | undefined;
  let lastWrittenBytes: Buffer | undefined;

  return {
    read(reader) {
      if (lastRead !== undefined && startsWith(reader, lastReadBytes)) {
        reader.position += lastReadBytes.position;
        return lastRead;
      }
      const start = reader.position;
      lastRead = field.read(reader);
      lastReadBytes.position = 0;
      for (let at = start; at < reader.position; at++) lastReadBytes.int8(reader.buffer[at] as number);
      return lastRead;
    },
    write(writer, value) {
      if (value === lastWritten && lastWrittenBytes) return writer.bytes(lastWrittenBytes);
      const start = writer.position;
      field.write(writer, value);
      // A value's bytes are cached only when it comes twice in a row, so that changing values cost no copy.
      lastWrittenBytes =
        value === lastWritten ? Buffer.from(writer.buffer.subarray(start, writer.position)) : undefined;
      lastWritten = value;
    },
  };
}

function startsWith({ buffer, position, remaining }: Reader, { buffer: prefix, position: length }: Writer): boolean {
  if (length > remaining) return false;
  for (let index = length - 1; index >= 0; index--) {
    if (buffer[position + index] !== prefix[index]) return false;
  }
  return true;
}
