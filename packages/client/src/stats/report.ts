// What every source of statistics gives, and how that becomes the result of `stats`.
import { covers, type Destination, formatDestination, isPattern } from '@steadywire/openwire';
import { parseDestination } from '../destination.ts';
import type { DestinationStats, SubscriptionStats } from './types.ts';

const QUALIFIED = /^((?:temp-)?(?:queue|topic)):\/\/(.*)$/s;
const ADVISORY = 'ActiveMQ.Advisory';

/** A subscription, with the destination, pattern or composite that it reads. */
export interface Subscriber {
  readonly destination: Destination;
  readonly stats: SubscriptionStats;
}

/** What one broker says of itself. It may hold more than was asked for. */
export interface Report {
  readonly destinations: readonly DestinationStats[];
  readonly subscribers?: readonly Subscriber[] | undefined;
}

export interface Query {
  readonly patterns: readonly Destination[];
  readonly consumers: boolean;
}

/** Reads a name as a broker writes it. Unlike a user's, it may hold any character. */
export function qualified(text: string, otherwise: Destination['kind'] = 'queue'): Destination {
  const [, kind = otherwise, name = text] = QUALIFIED.exec(text) ?? [];
  return { kind, name } as Destination;
}

function membersOf({ kind, name }: Destination): Destination[] {
  return name.split(',').map((member) => qualified(member.trim(), kind));
}

export function parseQuery(pattern: string, consumers: boolean): Query {
  return { patterns: membersOf(parseDestination(pattern).destination), consumers };
}

/** A number from a broker, which may write it as text. */
export function count(value: unknown): number | null {
  const number = value === null || value === undefined || value === '' ? Number.NaN : Number(value);
  return Number.isFinite(number) ? number : null;
}

export function label(value: unknown): string | null {
  return typeof value === 'string' && value !== '' ? value : null;
}

/** Finds the subscriptions that read a destination, by its name or by a pattern. */
export function indexSubscribers(subscribers: readonly Subscriber[]): (name: string) => SubscriptionStats[] {
  const byName = new Map<string, SubscriptionStats[]>();
  const wildcards: Subscriber[] = [];
  for (const { destination: composite, stats } of subscribers) {
    for (const destination of membersOf(composite)) {
      const name = formatDestination(destination);
      if (isPattern(destination)) wildcards.push({ destination, stats });
      else if (!byName.get(name)?.push(stats)) byName.set(name, [stats]);
    }
  }
  return (name) => {
    const destination = qualified(name);
    const matching = wildcards.filter((each) => covers(each.destination, destination)).map(({ stats }) => stats);
    return [...new Set([...(byName.get(name) ?? []), ...matching])];
  };
}

/** Advisory topics outnumber the rest, so only a pattern that names them shows them. */
function isWanted(destination: Destination, patterns: readonly Destination[]): boolean {
  const isAdvisory = destination.kind === 'topic' && destination.name.startsWith(ADVISORY);
  return patterns.some((pattern) => covers(pattern, destination) && (!isAdvisory || pattern.name.startsWith(ADVISORY)));
}

/** The destinations that were asked for, each once, in the order of their names. */
export function select({ destinations, subscribers = [] }: Report, { patterns, consumers }: Query): DestinationStats[] {
  const wanted = destinations.filter(({ destination }) => isWanted(qualified(destination), patterns));
  const rows = [...new Map(wanted.map((row) => [`${row.destination}\0${row.broker}`, row]))]
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([, row]) => row);
  if (!consumers) return rows;
  const subscriptionsOf = indexSubscribers(subscribers);
  return rows.map((row) => ({ ...row, subscriptions: subscriptionsOf(row.destination) }));
}
