import { invalid, quote } from './errors.ts';
import type { Level, OptionValue } from './options/declare.ts';
import { findOption, type KnownOption, levelsWith } from './options/levels.ts';
import { explainUnknown } from './options/unknown.ts';
import { cut, decode, refusePlaceholder } from './syntax.ts';

/** Options as the parser gathers them. */
export type Options = Record<string, OptionValue>;

/** A level that a query may give options to, and the options that it has so far. */
export interface Scope {
  readonly level: Level;
  readonly options: Options;
  /** How errors name it, where several schemes share the level. */
  readonly place?: string | undefined;
}

/** One `name=value` of a query, with the value still encoded. */
export type Pair = readonly [name: string, value: string | undefined];

/** Splits a query at its ampersands. */
export function splitQuery(query: string = ''): Pair[] {
  return query
    .split('&')
    .filter((pair: string) => pair.trim() !== '')
    .map((pair: string) => cut(pair, '='));
}

/** Quotes only the start of the name: the rest may be a value, and so a password, that lacks its `=`. */
function refuseMalformedName(name: string): void {
  refusePlaceholder(name, 'address');
  const [start = ''] = /^[\w.-]*/.exec(name) ?? [];
  if (name === '') throw invalid('an option has no name');
  if (start !== name)
    throw invalid(`write each option as name=value; ${quote(name.slice(0, start.length + 1))} is no name`);
}

function readValue([written, raw]: Pair, { name, type }: KnownOption): OptionValue {
  if (raw === undefined) throw invalid(`option ${quote(written)} has no value; it takes ${type.expects}`);
  refusePlaceholder(raw, 'value');
  if (name !== 'updateURIsURL' && name !== 'priorityURIs' && name !== 'brokerConfig') {
    for (const [, separator = '', next = ''] of raw.matchAll(/([,;?\s])([\w.]+)=/g)) {
      if (levelsWith(next).length === 0) continue;
      throw invalid(`${quote(separator)} stands between ${quote(written)} and ${quote(next)}; options are joined by &`);
    }
  }
  const value = type.read(decode(raw));
  if (value === undefined) throw invalid(`option ${quote(written)} takes ${type.expects}, not ${quote(raw)}`);
  return value;
}

/**
 * Gives each option to the first of the scopes in which it works, or else to the first that tolerates it.
 * A repeated option keeps its last value, as in Java, but an alias never displaces the canonical name.
 */
export function assignOptions(pairs: readonly Pair[], scopes: readonly [Scope, ...Scope[]]): void {
  const canonical = new Set<string>();
  for (const pair of pairs) {
    refuseMalformedName(pair[0]);
    const takers = scopes.flatMap(({ level, options }: Scope) => {
      const known = findOption(level, pair[0]);
      return known ? [{ known, options }] : [];
    });
    const taker = takers.find(({ known }) => known.ignored === undefined) ?? takers[0];
    if (!taker) throw invalid(explainUnknown(pair[0], scopes[0].level, scopes[0].place));
    const { known, options } = taker;
    const value = readValue(pair, known);
    if (!known.isAlias) canonical.add(known.name);
    if (!known.isAlias || !canonical.has(known.name)) options[known.name] = value;
  }
}
