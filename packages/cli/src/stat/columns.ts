import type { DestinationStats, SubscriptionStats } from '@steadywire/client';
import type { Column } from '../common/table.ts';

export const HOW_TO_GET_DEPTHS =
  "Depths are unknown. Add <statisticsBrokerPlugin/> to the broker's <plugins> and let this user write to ActiveMQ.Statistics.>, or give --jolokia";

export const figure = (value: number | null): string => (value === null ? '?' : String(value));

export function deepestFirst(a: DestinationStats, b: DestinationStats): number {
  return (b.depth ?? 0) - (a.depth ?? 0);
}

/** The broker has a column only where there are several. */
export function nameColumns(rows: readonly DestinationStats[]): Column<DestinationStats>[] {
  const hasSeveral = rows.some(({ broker }) => broker !== rows[0]?.broker);
  return [
    {
      title: 'DESTINATION',
      text: ({ destination }) => destination.replace(/^queue:\/\//, ''),
      isLeft: true,
      isElastic: true,
    },
    ...(hasSeveral ? [{ title: 'BROKER', text: ({ broker }: DestinationStats) => broker, isLeft: true }] : []),
    { title: 'DEPTH', text: ({ depth }) => figure(depth) },
  ];
}

export const FIGURE_COLUMNS: Column<DestinationStats>[] = [
  { title: 'CONSUMERS', text: ({ consumers }) => figure(consumers) },
  { title: 'IN-FLIGHT', text: ({ inFlight }) => figure(inFlight), dropOrder: 1 },
  { title: 'ENQUEUED', text: ({ enqueued }) => figure(enqueued), dropOrder: 2 },
  { title: 'DEQUEUED', text: ({ dequeued }) => figure(dequeued), dropOrder: 3 },
  { title: 'EXPIRED', text: ({ expired }) => figure(expired), dropOrder: 4 },
];

/** One line about a consumer, with whatever the broker tells. */
export function describeSubscription({ clientId, durable, active, user, address, ...rest }: SubscriptionStats): string {
  const { depth, inFlight, prefetch, selector } = rest;
  const facts = Object.entries({ durable, user, from: address, depth, 'in flight': inFlight, prefetch, selector });
  const known = facts.flatMap(([name, value]) => (value === null ? [] : `${name} ${value}`));
  return [clientId ?? (active ? 'a client' : []), active ? [] : 'offline', known].flat().join(', ');
}
