import { distance } from 'fastest-levenshtein';
import { quote } from '../errors.ts';
import type { Level } from './declare.ts';
import { findOption, isComposite, LEVELS, levelsWith, lookupKey, NESTED_PREFIX, optionsAt } from './levels.ts';

/** Options of other clients that have no counterpart here, with what to do about each. */
const UNSUPPORTED: readonly (readonly [RegExp, string])[] = [
  [/cert|keyStore|trustStore/i, 'name files with jms.trustStore and jms.keyStore, or use the tls option of connect()'],
  [/sslProtocol$/i, 'choose TLS versions with socket.enabledProtocols, and give certificates in the tls option'],
  [/^(jms\.brokerURL|services|discoveryURI)$/i, 'it would replace the address; write that address in its place'],
];

/** The candidate that the text is most likely a typo of, if any is close. */
export function nearest(text: string, candidates: Iterable<string>): string | undefined {
  let best: string | undefined;
  let least = Math.max(2, Math.floor(text.length / 4)) + 1;
  for (const candidate of candidates) {
    const edits = distance(text.toLowerCase(), candidate.toLowerCase());
    if (edits < least && edits < text.length) [best, least] = [candidate, edits];
  }
  return best;
}

function lastPart(name: string): string {
  return name.slice(name.lastIndexOf('.') + 1);
}

/** The valid name closest to a wrong one: the same but for its prefix, or else a few letters away. */
function suggest(written: string, levels: readonly Level[]): string | undefined {
  const key = lookupKey(written);
  const spellings = new Map(levels.flatMap((level: Level) => [...optionsAt(level)]));
  const keys = [...spellings.keys()];
  const match = keys.find((other: string) => lastPart(other) === lastPart(key)) ?? nearest(key, keys);
  return match && spellings.get(match)?.name;
}

/** Says why a level does not take an option, and what the user probably meant. */
export function explainUnknown(written: string, level: Level, place: string = LEVELS[level].place): string {
  const option = `option ${quote(written)}`;
  const prefix = isComposite(level) ? NESTED_PREFIX.exec(written)?.[0] : undefined;
  if (prefix !== undefined) {
    const meant = suggest(written.slice(prefix.length), ['socket']);
    const advice = meant ? `did you mean ${prefix}${meant}?` : `${prefix}* takes the options of ${LEVELS.socket.place}`;
    return `unknown ${option}; ${advice}`;
  }

  const [home] = levelsWith(written);
  if (home !== undefined) {
    const misplaced = `${option} belongs on ${LEVELS[home].place}, not on ${place}`;
    const nested = findOption(level, `nested.${written}`);
    if (nested) return `${misplaced}; write ${nested.name} to set it for every address`;
    if (level === 'listener' || !isComposite(home)) return misplaced;
    return `${misplaced}; write it after the closing parenthesis`;
  }

  const unsupported = UNSUPPORTED.find(([pattern]: readonly [RegExp, string]) => pattern.test(written));
  if (unsupported) return `${option} is not supported: ${unsupported[1]}`;

  const forMembers = isComposite(level) ? suggest(written, ['socket']) : undefined;
  const meant =
    suggest(written, level === 'listener' ? [level] : [level, 'client']) ?? (forMembers && `nested.${forMembers}`);
  return `unknown ${option} on ${place}${meant ? `; did you mean ${meant}?` : ''}`;
}
