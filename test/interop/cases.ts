// Each case is one value as this client writes and reads it (`ours`), and as the Java peer does (`theirs`).
import { randomBytes } from 'node:crypto';
import { gzipSync } from 'node:zlib';
import { java } from 'steadywire';
import { typed } from '../support/index.ts';

export const AWKWARD = 'é € 😀 \0 end';

const number = (type, value) => ({
  ours: java[type](value),
  theirs: typed(type, type === 'long' ? String(value) : value),
});
const plain = (type, value) => ({ ours: value, theirs: typed(type, value) });
const side = (name, values) => Object.entries(values).map(([key, value]) => [key, value[name]]);

/** What JMS allows as a property. Java's own properties and map values cannot hold emoji or NUL. */
const SCALARS = {
  yes: plain('boolean', true),
  no: plain('boolean', false),
  byte: number('byte', -128),
  short: number('short', -32768),
  int: number('int', -(2 ** 31)),
  smallLong: number('long', 7),
  pastSafe: number('long', 2n ** 53n + 1n),
  longMax: number('long', 2n ** 63n - 1n),
  longMin: number('long', -(2n ** 63n)),
  float: number('float', Math.fround(0.1)),
  wholeDouble: number('double', 2),
  negativeZero: number('double', -0),
  nan: number('double', Number.NaN),
  infinity: number('float', Number.NEGATIVE_INFINITY),
  empty: plain('string', ''),
  string: plain('string', 'é €'),
  bigString: plain('string', '€'.repeat(9000)),
};
const NULL = plain('null', null);
const VALUES = { ...SCALARS, char: number('char', 'ß'), bytes: plain('bytes', Buffer.of(0, 255)), null: NULL };

export const PROPERTIES = {
  ours: Object.fromEntries(side('ours', SCALARS)),
  theirs: Object.fromEntries(side('theirs', SCALARS)),
};

const text = (value) => ({ sent: value, read: value, theirs: { type: 'text', value } });
const bytes = (value) => ({ sent: value, read: value, theirs: { type: 'bytes', value } });
const object = ({ ours, theirs }) => ({
  sent: java.object(ours),
  read: ours,
  theirs: { type: 'object', value: theirs },
});

function map(values) {
  const entries = new Map(side('ours', values));
  return { sent: entries, read: entries, theirs: { type: 'map', value: Object.fromEntries(side('theirs', values)) } };
}

function stream(values) {
  const read = values.map(({ ours }) => ours);
  return { sent: java.stream(read), read, theirs: { type: 'stream', value: values.map(({ theirs }) => theirs) } };
}

const nested = map({ int: SCALARS.int, string: SCALARS.string });

export const BODIES = {
  'no body': { sent: java.empty(), read: null, theirs: { type: 'none' } },
  'a null text': { ...text(null), sent: java.empty('text') },
  'an empty text': text(''),
  'a text with emoji and NUL': text(AWKWARD),
  'a text beyond 64 KiB': text('€'.repeat(22_000)),
  'no bytes': bytes(Buffer.of()),
  'every byte': bytes(Buffer.from(Array.from({ length: 256 }, (_, byte) => byte))),
  'bytes that look like text': bytes(Buffer.from('{"a":1}')),
  "the application's own gzip": bytes(gzipSync('left alone')),
  'an empty map': map({}),
  'a map of every type': map({ ...VALUES, 'é €': SCALARS.yes }),
  'a nested map and list': map({
    map: { ours: nested.read, theirs: nested.theirs },
    list: { ours: [SCALARS.short.ours], theirs: typed('list', [SCALARS.short.theirs]) },
  }),
  'an empty stream': stream([]),
  'a stream of every type': stream([...Object.values(VALUES), plain('string', AWKWARD)]),
  'a null object': object(NULL),
  'an object string with emoji and NUL': object(plain('string', AWKWARD)),
  'an object string beyond 64 KiB': object(plain('string', '€'.repeat(22_000))),
  ...Object.fromEntries(
    ['yes', 'byte', 'short', 'int', 'longMin', 'float', 'wholeDouble', 'char'].map((name) => [
      `a boxed ${VALUES[name].theirs.type}`,
      object(VALUES[name]),
    ]),
  ),
};

const LARGE = 20_000_000;
// A block that repeats within zlib's window, so that compressing is quick, at a length that shows any shift.
const largeBytes = () => Buffer.alloc(LARGE, randomBytes(10_007));
const largeText = () => `${largeBytes().toString('base64', 0, LARGE * 0.75)}é`;

export const LARGE_BODIES = {
  text: () => text(largeText()),
  bytes: () => bytes(largeBytes()),
  map: () => map({ bytes: plain('bytes', largeBytes()) }),
  stream: () => stream([plain('bytes', largeBytes())]),
  object: () => object(plain('string', largeText())),
};

/** A received message's body, in the form of a case's `read`. */
export function bodyOf(message) {
  if (message.bodyType === 'none' || (message.bodyType === 'text' && !message.hasBody)) return null;
  return message[message.bodyType]({ typed: true });
}
