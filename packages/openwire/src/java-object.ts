// Java's serialization of a string or a boxed primitive: a fixed preamble that describes the class, then the value.
// We compare whole preambles and parse none, so no other class is ever interpreted.
import { inferJavaValue, type JavaType, JavaValue } from './java-value.ts';
import { encodeModifiedUtf8 } from './modified-utf8.ts';
import { Reader } from './reader.ts';
import { SCALARS } from './scalars.ts';
import { Writer } from './writer.ts';

/** What an ObjectMessage can hold without Java. */
export type JavaObject = null | boolean | number | bigint | string | JavaValue;

const STREAM_HEADER = Buffer.from('aced0005', 'hex');
const Code = { null: 0x70, class: 0x72, object: 0x73, string: 0x74, endOfClass: 0x78, longString: 0x7c } as const;
const SERIALIZABLE = 0x02;

type JavaClass = readonly [name: string, serialVersionUid: string, valueTypeCode?: string];

const NUMBER: JavaClass = ['Number', '86ac951d0b94e08b'];
/** Each box, followed by its serializable superclass. */
const BOXES: Record<JavaType | 'boolean', readonly JavaClass[]> = {
  boolean: [['Boolean', 'cd207280d59cfaee', 'Z']],
  char: [['Character', '348b47d96b1a2678', 'C']],
  byte: [['Byte', '9c4e6084ee50f51c', 'B'], NUMBER],
  short: [['Short', '684d37133460da52', 'S'], NUMBER],
  int: [['Integer', '12e2a0a4f7818738', 'I'], NUMBER],
  long: [['Long', '3b8be490cc8f23df', 'J'], NUMBER],
  float: [['Float', 'daedc9a2db3cf0ec', 'F'], NUMBER],
  double: [['Double', '80b3c24a296bfb04', 'D'], NUMBER],
};

function startStream(code: number): Writer {
  const writer = new Writer();
  writer.bytes(STREAM_HEADER);
  writer.int8(code);
  return writer;
}

function startBox(type: keyof typeof BOXES): Writer {
  const writer = startStream(Code.object);
  for (const [name, serialVersionUid, valueTypeCode] of BOXES[type]) {
    writer.int8(Code.class);
    writer.shortText(`java.lang.${name}`);
    writer.bytes(Buffer.from(serialVersionUid, 'hex'));
    writer.int8(SERIALIZABLE);
    writer.int16(valueTypeCode ? 1 : 0);
    if (valueTypeCode) {
      writer.int8(valueTypeCode.charCodeAt(0));
      writer.shortText('value');
    }
    writer.int8(Code.endOfClass);
  }
  writer.int8(Code.null);
  return writer;
}

export function encodeJavaObject(object: NonNullable<JavaObject>): Buffer {
  if (typeof object === 'string') {
    const text = encodeModifiedUtf8(object);
    const isLong = text.length > 0xffff;
    const writer = startStream(isLong ? Code.longString : Code.string);
    if (isLong) writer.int64(text.length);
    else writer.int16(text.length);
    writer.bytes(text);
    return writer.written;
  }
  if (typeof object === 'boolean') {
    const writer = startBox('boolean');
    writer.boolean(object);
    return writer.written;
  }
  const { type, value } = object instanceof JavaValue ? object : inferJavaValue(object);
  const writer = startBox(type);
  SCALARS[type].write(writer, value);
  return writer.written;
}

type Form = readonly [preamble: Buffer, read: (reader: Reader) => JavaObject];
let forms: Form[] | undefined;

function knownForms(): Form[] {
  return [
    [startStream(Code.null).written, () => null],
    [startStream(Code.string).written, (reader) => reader.shortText()],
    [startStream(Code.longString).written, (reader) => reader.text(reader.int64())],
    [startBox('boolean').written, (reader) => reader.boolean()],
    ...(Object.keys(SCALARS) as JavaType[]).map(
      (type): Form => [startBox(type).written, (reader) => new JavaValue(type, SCALARS[type].read(reader))],
    ),
  ];
}

/** The string or boxed primitive that the bytes hold, or undefined if they hold any other class. */
export function decodeJavaObject(bytes: Buffer): JavaObject | undefined {
  forms ??= knownForms();
  const form = forms.find(([preamble]) => preamble.equals(bytes.subarray(0, preamble.length)));
  return form?.[1](new Reader(bytes, form[0].length));
}
