import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import * as wire from '../src/index.ts';
import { map, SEEDED, scalar, text, value } from './arbitraries.ts';

const roundTrips = (arbitrary, thereAndBack) =>
  fc.assert(
    fc.property(arbitrary, (original) => {
      expect(thereAndBack(original)).toEqual(original);
    }),
    SEEDED,
  );

describe('text', () => {
  it('round-trips', () => roundTrips(text, (each) => wire.decodeText(wire.encodeText(each))));

  it('is written in modified UTF-8', () => {
    expect(wire.encodeText('a\0😀').toString('hex')).toBe('0000000961c080eda0bdedb880');
  });

  it('is read in standard UTF-8 too', () => {
    expect(wire.decodeText(Buffer.from('000000066100f09f9880', 'hex'))).toBe('a\0😀');
  });
});

describe('tagged values', () => {
  it('round-trip in maps', () => roundTrips(map, (each) => wire.decodeMap(wire.encodeMap(each), true)));

  it('round-trip in streams', () =>
    roundTrips(fc.array(value), (each) => wire.decodeStream(wire.encodeStream(each), true)));

  it('give plain numbers the narrowest exact type', () => {
    const typed = wire.decodeStream(wire.encodeStream([7, 2 ** 31, 0.5, 2 ** 60, 7n]), true);
    expect(typed.map(({ type }) => type)).toEqual(['int', 'long', 'double', 'double', 'long']);
  });

  it('keep longs beyond 2^53 exact', () => {
    expect(wire.decodeStream(wire.encodeStream([2n ** 53n + 1n, 5n]), false)).toEqual([2n ** 53n + 1n, 5]);
  });

  it('keep long strings whole', () => {
    const long = new Map([['k', '€😀\0'.repeat(20_000)]]);
    expect(wire.decodeMap(wire.encodeMap(long))).toEqual(long);
  });

  it.each([
    ['an integer out of range', () => wire.java.short(40_000)],
    ['a bigint out of range', () => wire.encodeStream([2n ** 63n])],
    ['a Date', () => wire.encodeStream([new Date()])],
    ['a key that is not a string', () => wire.encodeMap(new Map([[1, 1]]))],
    ['a key that Java cannot carry', () => wire.encodeMap([['k'.repeat(32_767), 1]])],
  ])('refuse %s', (_, encode) => {
    expect(encode).toThrow(expect.objectContaining({ code: 'INVALID_ARGUMENT' }));
  });

  it('refuse endless nesting, in both directions', () => {
    const cycle = [];
    cycle.push(cycle);
    expect(() => wire.encodeStream(cycle)).toThrow(/at most 32 deep/);
    expect(() => wire.decodeStream(Buffer.from('0c00000001'.repeat(100), 'hex'), false)).toThrow(/more than 32 deep/);
  });

  it('refuse a count that the bytes cannot hold', () => {
    expect(() => wire.decodeMap(Buffer.from('7fffffff', 'hex'))).toThrow(/2147483647 items in 0 bytes/);
  });
});

describe('serialized objects', () => {
  it('round-trip', () =>
    roundTrips(fc.oneof(scalar, text, fc.boolean(), fc.constant('x'.repeat(70_000))), (each) =>
      wire.decodeJavaObject(wire.encodeJavaObject(each)),
    ));

  it('of other classes are left alone', () => {
    const date = 'aced00057372000e6a6176612e7574696c2e44617465686a81014b59741903000078707708000000000000000078';
    expect(wire.decodeJavaObject(Buffer.from(date, 'hex'))).toBeUndefined();
  });
});

describe('compression', () => {
  const content = Buffer.alloc(10_000, 'x');
  const compressed = (bodyType) => ({ bodyType, compressed: true, content: wire.deflateContent(bodyType, content) });

  it.each(['bytes', 'text'])('round-trips %s', (bodyType) => {
    expect(wire.inflateContent(compressed(bodyType), 10_000)).toEqual(content);
  });

  it('stops at the cap', () => {
    expect(() => wire.inflateContent(compressed('bytes'), 9_999)).toThrow(/more than 9999 bytes/);
  });
});
