import { isSocketScheme } from './address.ts';
import { invalid, quote } from './errors.ts';
import { nearest } from './options/unknown.ts';
import { cut, refusePlaceholder } from './syntax.ts';

const COMPOSITES = ['failover', 'static', 'masterslave', 'discovery', 'fanout'];
const SCHEMES = ['tcp', 'ssl', 'nio', 'nio+ssl', 'auto', ...COMPOSITES, 'multicast', 'dns', 'dns+srv', 'vm', 'peer'];
const OTHER_PROTOCOL = /^(amqp|stomp|mqtt|ws|http|udp)s?(\+|$)/;

/** One part of a string, cut after its scheme. */
export interface Part {
  /** In lower case. */
  readonly scheme: string;
  /** What follows the colon and the slashes. */
  readonly rest: string;
  readonly hasSlashes: boolean;
}

/** Cuts the scheme off a part of a string. */
export function splitScheme(text: string): Part {
  const match = /^([a-z][a-z\d+.-]*)\s*:\s*(\/\/)?/i.exec(text);
  const [whole = '', scheme = '', slashes] = match ?? [];
  const rest = text.slice(whole.length).trim();
  const isHostAndPort = !slashes && /^\d+($|[,/?])/.test(rest) && scheme !== 'vm';
  if (match && !isHostAndPort) return { scheme: scheme.toLowerCase(), rest, hasSlashes: slashes !== undefined };

  const [address] = cut(text, '?');
  const [word] = cut(address, '(');
  refusePlaceholder(address, 'address');
  if (COMPOSITES.includes(word.toLowerCase())) throw invalid(`a colon is missing; write ${word}:(...)`);
  if (word === '') throw invalid('a list has no scheme; write failover:(...)');
  if (/^[\w.]+=/.test(word))
    throw invalid(`${quote(cut(word, '=')[0])} stands where an address should; options follow ? and are joined by &`);
  throw invalid(`${quote(address)} has no scheme; write an address as in tcp://host:61616`);
}

/** Says why a scheme is not taken, and what the user probably meant. */
export function explainScheme(scheme: string): string {
  if (OTHER_PROTOCOL.test(scheme)) {
    return `the scheme ${quote(scheme)} is not supported; use the broker's OpenWire address, such as tcp://host:61616 or ssl://host:61617`;
  }
  const meant = /^(tls|tcps)$/.test(scheme) ? 'ssl' : nearest(scheme, SCHEMES);
  return `unknown scheme ${quote(scheme)}; ${meant ? `did you mean ${meant}?` : `the schemes are ${SCHEMES.join(', ')}`}`;
}

/** Refuses a second address after one that is no composite. */
export function refuseBareList(text: string): void {
  for (const [, separator = '', scheme = ''] of text.matchAll(/([,;])\s*([a-z+]+):\/\//gi)) {
    if (!isSocketScheme(scheme.toLowerCase())) continue;
    throw invalid(`${quote(separator)} joins several addresses; write failover:(a,b), with commas between them`);
  }
}
