import { aliasesOf, PREFIX_ALIASES } from './aliases.ts';
import { CLIENT_OPTIONS } from './client.ts';
import { FAILOVER_OPTIONS, FANOUT_OPTIONS } from './composite.ts';
import type { Level, OptionTable, OptionValue, ValueType } from './declare.ts';
import { DNS_OPTIONS, MULTICAST_OPTIONS } from './discovery.ts';
import { PEER_OPTIONS, VM_OPTIONS } from './embedded.ts';
import { NO_EFFECT } from './no-effect.ts';
import { LISTEN_OPTIONS, SOCKET_OPTIONS } from './socket.ts';

/** Each level's options, and the words that point a user to it. */
export const LEVELS: Readonly<Record<Level, { readonly table: OptionTable; readonly place: string }>> = {
  socket: { table: SOCKET_OPTIONS, place: "a broker's address" },
  failover: { table: FAILOVER_OPTIONS, place: 'failover:(...)' },
  fanout: { table: FANOUT_OPTIONS, place: 'fanout:(...)' },
  multicast: { table: MULTICAST_OPTIONS, place: 'multicast://' },
  dns: { table: DNS_OPTIONS, place: 'dns://' },
  vm: { table: VM_OPTIONS, place: 'vm://' },
  peer: { table: PEER_OPTIONS, place: 'peer://' },
  client: { table: CLIENT_OPTIONS, place: "a client's string" },
  listener: { table: LISTEN_OPTIONS, place: "a broker's listener" },
};

/** The prefix by which a composite hands a socket option to its members. */
export const NESTED_PREFIX = /^(nested|discovered)\./i;

/** What a written name turns out to be. */
export interface KnownOption {
  readonly name: string;
  readonly type: ValueType<OptionValue>;
  readonly isAlias?: boolean;
  /** Why it has no effect, if it has none. */
  readonly ignored?: string;
}

const indexes = new Map<Level, Map<string, KnownOption>>();

/** A level's options, under every spelling in lower case. */
export function optionsAt(level: Level): ReadonlyMap<string, KnownOption> {
  const index = indexes.get(level) ?? buildIndex(level);
  indexes.set(level, index);
  return index;
}

function buildIndex(level: Level): Map<string, KnownOption> {
  const index = new Map<string, KnownOption>();
  const add = (known: KnownOption): void => {
    index.set(known.name.toLowerCase(), known);
    for (const alias of aliasesOf(known.name)) index.set(alias.toLowerCase(), { ...known, isAlias: true });
  };
  for (const [name, { type }] of Object.entries(LEVELS[level].table)) add({ name, type });
  for (const { levels, reason, options } of NO_EFFECT) {
    if (!levels.includes(level)) continue;
    for (const [name, type] of Object.entries(options)) add({ name, type, ignored: reason });
  }
  return index;
}

/** A written name in lower case, with the prefix of another client turned into Java's. */
export function lookupKey(written: string): string {
  return written.toLowerCase().replace(/^[a-z]+\./, (prefix: string) => PREFIX_ALIASES[prefix] ?? prefix);
}

/** Whether a level has members to hand `nested.*` to. */
export function isComposite(level: Level): boolean {
  return level === 'failover' || level === 'fanout';
}

/** Finds an option at a level, however it is spelt. */
export function findOption(level: Level, written: string): KnownOption | undefined {
  const key = lookupKey(written);
  const prefix = NESTED_PREFIX.exec(key)?.[0];
  if (prefix === undefined) return optionsAt(level).get(key);
  const inner = lookupKey(key.slice(prefix.length));
  if (level === 'client') return optionsAt(level).get(inner);
  const known = isComposite(level) ? optionsAt('socket').get(inner) : undefined;
  return known && { ...known, name: prefix + known.name };
}

/** The levels that have an option of this name. */
export function levelsWith(written: string): Level[] {
  return (Object.keys(LEVELS) as Level[]).filter((level: Level) => findOption(level, written) !== undefined);
}
