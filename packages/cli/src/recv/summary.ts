import type { Message } from '@steadywire/client';
import { printable } from '@steadywire/errors';
import { type Column, outputWidth, table } from '../common/table.ts';

const MAX_CAUSE = 200;

interface Group {
  count: number;
  readonly origin: string | null;
  readonly cause: string | null;
  /** When the oldest was sent. */
  oldest: number;
}

const COLUMNS: Column<Group>[] = [
  { title: 'COUNT', text: ({ count }) => String(count) },
  { title: 'ORIGIN', text: ({ origin }) => origin ?? '?', isLeft: true },
  {
    title: 'OLDEST',
    text: ({ oldest }) => (oldest && new Date(oldest).toJSON()?.replace(/\.\d+/, '')) || '?',
    isLeft: true,
    dropOrder: 1,
  },
  { title: 'CAUSE', text: ({ cause }) => cause ?? '?', isLeft: true, isElastic: true },
];

/** The first line of the cause, without the redelivery policy of Java's client, or the origin and time of ours. */
function causeOf(message: Message): string | null {
  let cause: unknown;
  try {
    cause = message.properties.dlqDeliveryFailureCause;
  } catch {
    return 'its properties cannot be decoded';
  }
  if (typeof cause !== 'string') return null;
  const [line = ''] = cause.replace(/^java\.lang\.Throwable: | \[from [^[]+ at [\d:.T-]+Z\]$/g, '').split('\n');
  return line
    .replace(/:\s?RedeliveryPolicy \{.*?\}/, '')
    .replace(/ Expiration:\d+/, '')
    .slice(0, MAX_CAUSE);
}

/** Dead letters, counted by origin and cause. */
export class DeadLetterSummary {
  readonly #groups = new Map<string, Group>();

  add(message: Message): void {
    const [origin, cause] = [message.originalDestination ?? null, causeOf(message)];
    // Causes that differ only in an id or a number are one, shown by the first.
    const key = JSON.stringify([origin, cause?.replace(/\b[\da-f-]*\d[\da-f-]*\b/gi, '0')]);
    const group = this.#groups.get(key) ?? { count: 0, origin, cause, oldest: message.timestamp };
    group.count++;
    group.oldest = Math.min(group.oldest, message.timestamp);
    this.#groups.set(key, group);
  }

  /** The commonest first. */
  lines(asJson: boolean): string[] {
    const groups = [...this.#groups.values()].sort((a, b) => b.count - a.count);
    if (asJson || groups.length === 0) return groups.map((group) => printable(JSON.stringify(group)));
    return table(COLUMNS, groups, outputWidth());
  }
}
