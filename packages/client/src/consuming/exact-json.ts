/** 2^53 has 16 digits. */
const LONG_DIGITS = /\d{16}/;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

/** As JSON.parse, but an integer beyond 2^53, such as a Java long, is a bigint where that would round it. */
export function parseExact(text: string): unknown {
  const value: unknown = JSON.parse(text);
  if (!LONG_DIGITS.test(text)) return value;
  // Node 20 shows a reviver no source text, so a second parse keeps the digits as strings.
  const quoted = text.replace(STRING_OR_NUMBER, (token) => (isUnsafeInteger(token) ? `"${token}"` : token));
  return quoted.length === text.length ? value : withBigints(value, JSON.parse(quoted));
}

function isUnsafeInteger(token: string): boolean {
  return /^-?\d{16,}$/.test(token) && !Number.isSafeInteger(Number(token));
}

function withBigints(value: unknown, quoted: unknown): unknown {
  if (typeof value === 'number' && typeof quoted === 'string') return BigInt(quoted);
  if (typeof value !== 'object' || value === null) return value;
  const members = value as Record<string, unknown>;
  for (const [key, twin] of Object.entries(quoted as object)) members[key] = withBigints(members[key], twin);
  return value;
}
