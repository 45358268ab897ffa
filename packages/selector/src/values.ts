// Values and operators as ActiveMQ has them. Where it departs from the JMS specification, so does this file.
import { inferJavaValue, JavaValue } from '@steadywire/openwire';

/** Null is "unknown". An object other than a JavaValue (bytes, a list, a map) equals itself and nothing else. */
export type Value = null | boolean | string | JavaValue | object;
/** The operators that compute. */
export type ArithmeticOperator = '+' | '-' | '*' | '/' | '%';
/** The operators that compare by order. */
export type OrderOperator = '<' | '<=' | '>' | '>=';

/** Thrown for operands of the wrong type, after which the selector does not match. Made once, as it can be frequent. */
export const MISMATCH = new TypeError('The operands do not suit the operator');

const MAX_JOINED_LENGTH = 65_535;

/** Gives a plain number the Java type that it would have on the wire. */
export function toValue(found: unknown): Value {
  return typeof found === 'number' || typeof found === 'bigint' ? inferJavaValue(found) : ((found ?? null) as Value);
}

/** Whether a value is of one of Java's numeric types. */
export function isNumber(value: Value): value is JavaValue {
  return value instanceof JavaValue && value.type !== 'char';
}

function isReal({ type }: JavaValue): boolean {
  return type === 'float' || type === 'double';
}

function isOpaque(value: Value): boolean {
  return value !== null && typeof value === 'object' && !(value instanceof JavaValue);
}

function sign<T>(left: T, right: T): number {
  return left < right ? -1 : Number(left > right);
}

/** Java's total order: NaN is the greatest and equals itself, and -0 is below 0. */
function compareReals(left: number, right: number): number {
  if (Object.is(left, right)) return 0;
  if (Number.isNaN(left) || Number.isNaN(right)) return Number.isNaN(left) ? 1 : -1;
  return left === right ? sign(1 / left, 1 / right) : sign(left, right);
}

/** Below, at or above zero; NaN, which fails every comparison, for types that cannot be compared. */
function compare(left: Value, right: Value): number {
  if (!(left instanceof JavaValue && right instanceof JavaValue)) {
    return typeof left === typeof right && typeof left !== 'object' ? sign(left, right) : Number.NaN;
  }
  if (left.type !== right.type) {
    if (left.type === 'double' && right.type === 'float') throw MISMATCH;
    // A byte or a short is widened only when it stands on the left.
    const narrowRight = right.type === 'byte' || (right.type === 'short' && left.type !== 'byte');
    if (narrowRight || left.type === 'char' || right.type === 'char') return Number.NaN;
  }
  if (!isReal(left) && !isReal(right)) return sign(left.value, right.value);
  if (left.type === 'double' || right.type === 'double') return compareReals(toDouble(left), toDouble(right));
  return compareReals(Math.fround(toDouble(left)), Math.fround(toDouble(right)));
}

function toDouble({ type, value }: JavaValue): number {
  return type === 'float' ? Math.fround(Number(value)) : Number(value);
}

/** `=`. Two nulls are equal, and a null makes the result unknown only from the left. */
export function isEqual(left: Value, right: Value): boolean | null {
  if (left === right) return true;
  return left === null ? null : compare(left, right) === 0;
}

/** `<`, `<=`, `>` and `>=`. The right side is not evaluated when the left is null. */
export function isOrdered(operator: OrderOperator, left: Value, evaluateRight: () => Value): boolean | null {
  if (left === null) return null;
  const right = evaluateRight();
  if (isOpaque(left) || isOpaque(right)) throw MISMATCH;
  if (right === null) return null;
  const order = compare(left, right);
  if (order === 0) return operator.endsWith('=');
  return operator.startsWith('<') ? order < 0 : order > 0;
}

function wrapped(type: 'int' | 'long', value: bigint): JavaValue {
  return new JavaValue(type, type === 'int' ? Number(BigInt.asIntN(32, value)) : BigInt.asIntN(64, value));
}

/** Unary minus. */
export function negate(value: Value): Value {
  if (!isNumber(value)) return null;
  if (isReal(value)) return new JavaValue(value.type, -value.value);
  if (value.type !== 'int' && value.type !== 'long') throw MISMATCH;
  return wrapped(value.type, -BigInt(value.value));
}

/** The fewest digits that name a float or a double, laid out as Java does. */
function formatReal(real: JavaValue): string {
  let value = toDouble(real);
  if (!Number.isFinite(value)) return String(value);
  if (value === 0) return Object.is(value, -0) ? '-0.0' : '0.0';
  if (real.type === 'float') {
    let digits = 1;
    while (Math.fround(Number(value.toPrecision(digits))) !== value) digits++;
    value = Number(value.toPrecision(digits));
  }
  const plain = Math.abs(value) >= 1e-3 && Math.abs(value) < 1e7;
  const [digits = '', exponent] = (plain ? String(value) : value.toExponential()).split('e');
  return (digits.includes('.') ? digits : `${digits}.0`) + (plain ? '' : `E${Number(exponent)}`);
}

function textOf(value: Value): string {
  if (!(value instanceof JavaValue)) return String(value);
  return isReal(value) ? formatReal(value) : String(value.value);
}

function join(left: string, right: Value): string {
  if (isOpaque(right)) throw MISMATCH;
  const text = textOf(right);
  if (left.length + text.length > MAX_JOINED_LENGTH) throw MISMATCH;
  return left + text;
}

/** Integers wrap around, `/` and `%` always give a double, and `+` appends anything to a string. */
export function calculate(operator: ArithmeticOperator, left: Value, right: Value): Value {
  if (operator === '+' && typeof left === 'string') return join(left, right);
  if (!isNumber(left) || !isNumber(right)) throw MISMATCH;
  if (operator === '/' || operator === '%' || isReal(left) || isReal(right)) {
    const [a, b] = [toDouble(left), toDouble(right)];
    return new JavaValue('double', { '+': a + b, '-': a - b, '*': a * b, '/': a / b, '%': a % b }[operator]);
  }
  const [a, b] = [BigInt(left.value), BigInt(right.value)];
  const type = left.type === 'long' || right.type === 'long' ? 'long' : 'int';
  return wrapped(type, operator === '*' ? a * b : operator === '+' ? a + b : a - b);
}
