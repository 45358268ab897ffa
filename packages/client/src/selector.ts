import { invalidArgument } from './checks.ts';

/** What `selector` can insert. An array becomes the list for `IN`. */
export type SelectorValue = string | number | bigint | boolean | readonly string[];

/**
 * Builds a JMS selector in which inserted values stay values, whatever they contain. Write no quotes around them.
 *
 * @example selector`symbol = ${symbol} AND price > ${limit} AND market IN ${markets}`
 */
export function selector(parts: TemplateStringsArray, ...values: readonly SelectorValue[]): string {
  if (!Array.isArray(parts)) throw invalidArgument('selector is a template tag: write selector`…`, without brackets');
  return values.reduce<string>((text, value, index) => {
    const isInsideQuotes = text.split("'").length % 2 === 0;
    if (isInsideQuotes)
      throw invalidArgument('A selector value must not stand inside quotes: selector`…` adds its own');
    return `${text}${literal(value)}${parts[index + 1]}`;
  }, parts[0] ?? '');
}

function literal(value: SelectorValue): string {
  if (typeof value === 'string') return `'${value.replaceAll("'", "''")}'`;
  if (typeof value === 'boolean') return value ? 'TRUE' : 'FALSE';
  if (typeof value === 'bigint' && BigInt.asIntN(64, value) === value) return signed(String(value));
  if (typeof value === 'number' && Number.isFinite(value)) {
    return signed(Number.isInteger(value) && !Number.isSafeInteger(value) ? value.toExponential() : String(value));
  }
  if (Array.isArray(value) && value.length > 0 && value.every((item) => typeof item === 'string')) {
    return `(${value.map(literal).join(', ')})`;
  }
  throw invalidArgument(
    'A selector value must be a string, a boolean, a finite number, a 64-bit bigint or a non-empty array of strings',
  );
}

/** After a minus in the text, a bare negative number would begin an SQL comment. */
function signed(number: string): string {
  return number.startsWith('-') ? `(${number})` : number;
}
