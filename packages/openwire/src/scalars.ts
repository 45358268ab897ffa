import type { Field } from './fields.ts';
import type { JavaType, JavaValue } from './java-value.ts';

/** How Java writes each primitive type, in tagged values and serialized objects alike. */
export const SCALARS: Record<JavaType, Field<JavaValue['value']>> = {
  byte: { read: (reader) => reader.int8(), write: (writer, value: number) => writer.int8(value) },
  short: { read: (reader) => reader.int16(), write: (writer, value: number) => writer.int16(value) },
  int: { read: (reader) => reader.int32(), write: (writer, value: number) => writer.int32(value) },
  long: { read: (reader) => reader.exactInt64(), write: (writer, value: number | bigint) => writer.int64(value) },
  float: { read: (reader) => reader.float32(), write: (writer, value: number) => writer.float32(value) },
  double: { read: (reader) => reader.float64(), write: (writer, value: number) => writer.float64(value) },
  char: {
    read: (reader) => String.fromCharCode(reader.uint16()),
    write: (writer, value: string) => writer.int16(value.charCodeAt(0)),
  },
};
