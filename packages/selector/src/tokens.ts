import { printable, SteadywireError } from '@steadywire/errors';

/** A word, literal or symbol. A keyword counts as a symbol, and is in upper case. */
export interface Token {
  readonly kind: 'symbol' | 'name' | 'string' | 'integer' | 'real' | 'end';
  readonly text: string;
  readonly position: number;
}

const KEYWORD = /^(?:not|and|or|between|like|escape|in|is|true|false|null|xpath|xquery)$/i;
const BLANK = /[ \t\n\r\f]+|\/\*.*?\*\//sy;
const LINE_COMMENT = /--[^\n\r]*/y;
const PATTERNS: readonly (readonly [Token['kind'], RegExp])[] = [
  ['name', /[a-z_$][\w$]*/iy],
  ['string', /'(?:[^']|'')*'/y],
  ['real', /(?:\d+\.\d*|\.\d+)(?:e[+-]?\d+)?|\d+e[+-]?\d+/iy],
  ['integer', /0x[\da-f]+|[1-9]\d*l?|0[0-7]*(?!\d)/iy],
  ['symbol', /<>|<=|>=|\/(?!\*)|[=<>(),+*%-]/y],
];

const HINTS: Readonly<Record<string, string>> = {
  "'": 'a string is not closed',
  '/': 'a comment is not closed',
  '"': 'strings take single quotes',
  '!': 'write <> for "not equal"',
  '0': 'a number with a leading 0 is octal',
};

/** The error for a fault at an offset in a selector. */
export function invalidSelector(reason: string, position: number): SteadywireError {
  return new SteadywireError('INVALID_SELECTOR', `Invalid selector at character ${position + 1}: ${printable(reason)}`);
}

function matchAt(pattern: RegExp, source: string, position: number): string | undefined {
  pattern.lastIndex = position;
  return pattern.exec(source)?.[0];
}

function tokenAt(source: string, position: number): Token {
  for (const [kind, pattern] of PATTERNS) {
    const text = matchAt(pattern, source, position);
    if (text === undefined) continue;
    return KEYWORD.test(text) ? { kind: 'symbol', text: text.toUpperCase(), position } : { kind, text, position };
  }
  const [character = ''] = source.slice(position, position + 2);
  throw invalidSelector(HINTS[character] ?? `unexpected "${character}"`, position);
}

/** Splits a selector into tokens, leaving out blanks and comments. */
export function tokenize(source: string): Token[] {
  // `--` starts a comment only if a line break ends it. Otherwise it is two minus signs.
  const lastLineBreak = Math.max(source.lastIndexOf('\n'), source.lastIndexOf('\r'));
  const tokens: Token[] = [];
  for (let position = 0; position < source.length; ) {
    const comment = position < lastLineBreak ? matchAt(LINE_COMMENT, source, position) : undefined;
    const skipped = comment ?? matchAt(BLANK, source, position);
    if (skipped !== undefined) {
      position += skipped.length;
      continue;
    }
    const token = tokenAt(source, position);
    tokens.push(token);
    position += token.text.length;
  }
  return tokens;
}
