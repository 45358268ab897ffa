import { Readable } from 'node:stream';
import { encodeStream, java, type TypedPrimitive } from '@steadywire/openwire';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { readRecord } from '../src/records/read.ts';
import { valueFromJson, valueToJson } from '../src/records/values.ts';
import { split, withoutEmptyEnd } from '../src/send/split.ts';

describe('typed values in JSON', () => {
  const { value } = fc.letrec<{ value: TypedPrimitive }>((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      fc.oneof(fc.constant(null), fc.boolean(), fc.string()),
      fc.integer({ min: -128, max: 127 }).chain((n) => fc.constantFrom(java.byte(n), java.int(n), java.long(n))),
      fc.bigInt({ min: -(2n ** 63n), max: 2n ** 63n - 1n }).map(java.long),
      fc.oneof(fc.double().map(java.double), fc.float().map(java.float), fc.integer().map(java.double)),
      fc.constantFrom(' ', '7', '\ud83d').map(java.char),
      fc.uint8Array(),
      fc.array(tie('value'), { maxLength: 3 }),
      fc
        .array(fc.tuple(fc.constantFrom('map', 'long', '__proto__'), tie('value')), { maxLength: 3 })
        .map((entries) => new Map(entries)),
    ),
  }));

  it('come back as the same bytes on the wire', () => {
    const property = fc.property(value, (original) => {
      const copy = valueFromJson(JSON.parse(JSON.stringify(valueToJson(original))));
      expect(encodeStream([copy])).toEqual(encodeStream([original]));
    });
    fc.assert(property, { seed: 1, numRuns: 500 });
  });
});

describe('a record', () => {
  it.each([
    ['{"sku":7}', /Unrecognized key.*without it/],
    ['{}', /"body" is missing/],
    ['{"body":"","priority":"7"}', /"priority"/],
    ['{"body":"not base64!","bodyType":"bytes"}', /not base64/],
    ['{"body":"","properties":{"id":9007199254740993}}', /too large to read exactly/],
    ['{"body":"","properties":{"n":{"byte":300}}}', /not a Java byte/],
    ['{"body":"","properties":{"n":{"a":1,"b":2}}}', /must name one type/],
    [`{"bodyType":"stream","body":${'['.repeat(50)}${']'.repeat(50)}}`, /nest at most/],
  ])('%s is refused', (line, cause) => {
    expect(() => readRecord(line, () => {})).toThrow(cause);
  });

  it('that has expired stays so, and is reported', () => {
    let reports = 0;
    expect(readRecord('{"body":"","expiration":1}', () => reports++).options.ttl).toBe(1);
    expect(reports).toBe(1);
  });
});

describe('split', () => {
  async function piecesOf(chunks: Iterable<Buffer>) {
    const pieces = [];
    for await (const some of withoutEmptyEnd(split(Readable.from(chunks), 10))) pieces.push(...some.map(String));
    return pieces;
  }

  it('gives the same lines wherever the input is cut', async () => {
    const input = Buffer.from('é\r\n\n😀 b\nlast\n\r\n\n');
    for (let cut = 0; cut <= input.length; cut++) {
      expect(await piecesOf([input.subarray(0, cut), input.subarray(cut)])).toEqual([
        'é\r\n',
        '\n',
        '😀 b\n',
        'last\n',
      ]);
    }
  });

  it('refuses a line that never ends', async () => {
    await expect(piecesOf(Array(300).fill(Buffer.alloc(2 ** 20)))).rejects.toThrow('limit of 256 MiB');
  });
});
