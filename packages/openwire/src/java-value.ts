import { SteadywireError } from '@steadywire/errors';

/** The Java primitive types that JavaScript cannot tell apart. */
export type JavaType = 'byte' | 'char' | 'short' | 'int' | 'long' | 'float' | 'double';

/** A value together with the Java type that it has on the wire. Make one with `java.int(7)` and the like. */
export class JavaValue {
  /** The Java type. */
  readonly type: JavaType;
  /** A string for `char`; for `long`, a bigint beyond 2^53; otherwise a number. */
  readonly value: number | bigint | string;

  constructor(type: JavaType, value: number | bigint | string) {
    this.type = type;
    this.value = value;
  }
}

function checked(type: JavaType, value: number | bigint | string, fits: boolean): JavaValue {
  if (!fits) throw new SteadywireError('INVALID_ARGUMENT', `${String(value)} is not a Java ${type}`);
  return new JavaValue(type, value);
}

function isInteger(value: number, bits: number): boolean {
  return Number.isInteger(value) && value >= -(2 ** (bits - 1)) && value < 2 ** (bits - 1);
}

/** Chooses the Java type of a property, or of a value in a map, stream or object body. */
export const java = {
  /** An 8-bit integer. */
  byte: (value: number): JavaValue => checked('byte', value, isInteger(value, 8)),
  /** A 16-bit integer. */
  short: (value: number): JavaValue => checked('short', value, isInteger(value, 16)),
  /** A 32-bit integer. */
  int: (value: number): JavaValue => checked('int', value, isInteger(value, 32)),
  /** A 64-bit integer. Beyond 2^53, pass a bigint. */
  long: (value: number | bigint): JavaValue =>
    checked(
      'long',
      value,
      typeof value === 'bigint' ? BigInt.asIntN(64, value) === value : Number.isSafeInteger(value),
    ),
  /** A 32-bit floating-point number. */
  float: (value: number): JavaValue => checked('float', value, typeof value === 'number'),
  /** A 64-bit floating-point number, even if the value is whole. */
  double: (value: number): JavaValue => checked('double', value, typeof value === 'number'),
  /** One UTF-16 code unit. */
  char: (value: string): JavaValue => checked('char', value, typeof value === 'string' && value.length === 1),
};

/** The type that a plain number gets: the narrowest of int, long and double that holds it exactly. */
export function inferJavaValue(value: number | bigint): JavaValue {
  if (typeof value === 'bigint') return java.long(value);
  if (!Number.isSafeInteger(value) || Object.is(value, -0)) return new JavaValue('double', value);
  return new JavaValue((value | 0) === value ? 'int' : 'long', value);
}
