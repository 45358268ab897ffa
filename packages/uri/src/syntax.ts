import { invalid, quote } from './errors.ts';

/** The most characters that a connection string may have. */
export const MAX_URI_LENGTH = 16_384;

/** How deep composites may nest. */
export const MAX_URI_DEPTH = 8;

const QUOTED = /^(["'`])(.*)\1$|^[“‘](.*)[”’]$/s;
const PLACEHOLDER = /[$#]\{[^{}]*\}|\{\{[^{}]*\}\}/;
const ADDRESS_PLACEHOLDER = new RegExp(`${PLACEHOLDER.source}|\\$\\w+|<[^<>]*>|\\{[^{}]*\\}|%[A-Z_]{3,}%`);

/** Removes what a string picks up from the XML, `.properties` file, shell or web page that it was copied from. */
export function normalise(text: string): string {
  if (text === undefined) throw invalid('it is undefined; if it comes from the environment, set that variable');
  if (typeof text !== 'string') throw invalid(`expected text, not ${text === null ? 'null' : typeof text}`);
  if (text.length > MAX_URI_LENGTH) throw invalid(`it is longer than the limit of ${MAX_URI_LENGTH} characters`);
  const clean = text
    .replace(/[\u200b\u2060\ufeff]/g, '')
    .trim()
    .replace(QUOTED, '$2$3')
    .replace(/\\\r?\n\s*/g, '')
    .replace(/\\([:=?&()])/g, '$1')
    .replace(/&(amp;|#0*38;|#x0*26;)+/gi, '&')
    .trim()
    .replace(/^activemq:\s*(?!\/\/)/i, '');
  if (clean === '') throw invalid('it is empty');
  return clean;
}

/** Refuses a template variable that was never filled in. Option values may hold `$` and `<`, so fewer forms count. */
export function refusePlaceholder(text: string, where: 'address' | 'value'): void {
  const found = (where === 'address' ? ADDRESS_PLACEHOLDER : PLACEHOLDER).exec(text);
  if (found) throw invalid(`the placeholder ${quote(found[0])} was never filled in`);
}

/** The text before and after the first separator; the second is undefined if there is none. */
export function cut(text: string, separator: string): [string, string | undefined] {
  const at = text.indexOf(separator);
  return at < 0 ? [text.trim(), undefined] : [text.slice(0, at).trim(), text.slice(at + separator.length).trim()];
}

/** Undoes percent-encoding. Unlike in an HTML form, `+` stays `+`. */
export function decode(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    throw invalid(`${quote(text)} is not valid percent-encoding; write a percent sign as %25`);
  }
}

/** The positions of a character outside all parentheses, which must pair up. */
function outermost(text: string, wanted: ',' | ')'): number[] {
  const positions: number[] = [];
  let depth = 0;
  for (const { 0: character, index } of text.matchAll(/[(),]/g)) {
    if (character === '(') depth++;
    if (character === ')' && --depth < 0) throw invalid('a closing parenthesis has no opening one');
    if (character === wanted && depth === 0) positions.push(index);
  }
  if (depth > 0) throw invalid('an opening parenthesis is never closed');
  return positions;
}

/** Refuses text whose parentheses do not pair up. */
export function checkParentheses(text: string): void {
  outermost(text, ')');
}

/** Splits `(inside)after`, or gives undefined for text that opens with no parenthesis. */
export function splitGroup(text: string): { inside: string; after: string } | undefined {
  if (!text.startsWith('(')) return undefined;
  const [end = text.length] = outermost(text, ')');
  return { inside: text.slice(1, end).trim(), after: text.slice(end + 1).trim() };
}

/** Whether what follows a comma is the next item of the list that a member's last option holds. */
function continuesList(member: string, next: string): boolean {
  const lastOption = member.slice(Math.max(member.lastIndexOf('?'), member.lastIndexOf('&')) + 1);
  const [item] = cut(next, '&');
  if (/^[\s\w.]*enabled(Protocols|CipherSuites)\s*=/i.test(lastOption)) return /^[\w.-]+$/.test(item);
  return /^[\s\w.]*priorityURIs\s*=.*:\/\//i.test(lastOption);
}

/** Splits a composite's list at its commas. Empty entries are dropped. */
export function splitMembers(list: string, isParenthesised: boolean): string[] {
  const members: string[] = [];
  let start = 0;
  for (const end of [...outermost(list, ','), list.length]) {
    const piece = list.slice(start, end).trim();
    start = end + 1;
    if (piece === '') continue;
    const previous = members.at(-1);
    // In parentheses, an address after priorityURIs is one more of them only if that member lists it.
    const isOwnMember = isParenthesised && piece.includes('://') && !previous?.includes(cut(piece, '&')[0]);
    if (previous !== undefined && !isOwnMember && continuesList(previous, piece))
      members[members.length - 1] += `,${piece}`;
    else members.push(piece);
  }
  return members;
}
