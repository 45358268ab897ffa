import { basename, dirname, join } from 'node:path';
import { invalidConfig } from './errors.ts';
import { MAX_DEPTH } from './files.ts';

/** Named values, such as the environment. */
export type Variables = Readonly<Record<string, string | undefined>>;

const MAX_LENGTH = 65_536;
const MAX_LOOKUPS = 100_000;

/** The properties that ActiveMQ's start script defines, for a configuration in this folder. */
function folders(folder: string, env: Variables): Variables {
  const home = basename(folder) === 'conf' ? dirname(folder) : folder;
  const base = env.ACTIVEMQ_BASE || home;
  return {
    'activemq.home': env.ACTIVEMQ_HOME || home,
    'activemq.base': base,
    'activemq.conf': env.ACTIVEMQ_CONF || folder,
    'activemq.data': env.ACTIVEMQ_DATA || join(base, 'data'),
  };
}

/** Where the brace that closes a placeholder stands, or -1. */
function closingBrace(text: string, start: number): number {
  for (let index = start + 2, open = 1; index < text.length; index++) {
    if (text[index] === '{') open++;
    if (text[index] === '}' && --open === 0) return index;
  }
  return -1;
}

/** Fills in `${name}` and `${name:default}`, which may nest, as Spring does. */
export class Placeholders {
  /** Whether the environment wins over properties files. */
  environmentFirst = false;
  /** A properties file that is named but absent. No default stands in for what it might have defined. */
  missingFile: string | undefined;
  /** What the properties files define. */
  readonly fromFiles = new Map<string, string>();
  readonly #given: Map<string, string | undefined>;
  readonly #environment: Map<string, string | undefined>;
  #lookups = 0;

  constructor(folder: string, env: Variables, properties: Variables) {
    this.#given = new Map(Object.entries(properties));
    this.#environment = new Map(Object.entries({ ...env, ...folders(folder, env) }));
  }

  /** `place` names the text's file and line, for errors. */
  expand(text: string, place: string): string {
    const expanded = this.#expand(text, place, 0);
    if (/^ENC\(.*\)$/s.test(expanded.trim())) throw invalidConfig(place, 'encrypted values are not supported');
    return expanded;
  }

  #expand(text: string, place: string, depth: number): string {
    if (depth > MAX_DEPTH) throw invalidConfig(place, 'a placeholder refers to itself, or nests too deep');
    let expanded = '';
    let done = 0;
    for (let start = text.indexOf('${'); start !== -1; start = text.indexOf('${', done)) {
      const end = closingBrace(text, start);
      if (end === -1) throw invalidConfig(place, 'a placeholder lacks its closing brace');
      expanded += text.slice(done, start) + this.#valueOf(text.slice(start + 2, end), place, depth + 1);
      done = end + 1;
      if (expanded.length > MAX_LENGTH || ++this.#lookups > MAX_LOOKUPS) {
        throw invalidConfig(place, 'the placeholders expand too far');
      }
    }
    return expanded + text.slice(done);
  }

  #valueOf(inside: string, place: string, depth: number): string {
    // Only a colon outside any inner placeholder starts the default.
    let colon = 0;
    while (colon < inside.length && inside[colon] !== ':') {
      colon = inside.startsWith('${', colon) ? closingBrace(inside, colon) + 1 : colon + 1;
    }
    const name = this.#expand(inside.slice(0, colon), place, depth);
    const fallback = colon < inside.length && !this.missingFile ? inside.slice(colon + 1) : undefined;
    const sources = this.environmentFirst ? [this.#environment, this.fromFiles] : [this.fromFiles, this.#environment];
    const value = this.#given.get(name) ?? sources[0]?.get(name) ?? sources[1]?.get(name) ?? fallback;
    if (value !== undefined) return this.#expand(value, place, depth);
    const why = this.missingFile ? `, and ${this.missingFile} does not exist` : '';
    throw invalidConfig(place, `no property or environment variable defines \${${name}}${why}`);
  }
}
