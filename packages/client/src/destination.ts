import { printable, SteadywireError } from '@steadywire/errors';
import { checkShortText, type Destination, formatDestination } from '@steadywire/openwire';

/** What `name?consumer.exclusive=true` and its like can set. */
export interface DestinationOptions {
  prefetch?: number;
  maximumPendingMessageLimit?: number;
  priority?: number;
  noLocal?: boolean;
  dispatchAsync?: boolean;
  retroactive?: boolean;
  exclusive?: boolean;
  selector?: string;
}

export interface Target {
  readonly destination: Destination;
  /** The same for every spelling of one destination. */
  readonly key: string;
  readonly options: DestinationOptions;
}

type Parser = (value: string) => unknown;
const toInteger: Parser = (value) => (/^-?\d{1,9}$/.test(value) ? Number(value) : undefined);
const toFlag: Parser = (value) => (/^(true|false)$/i.test(value) ? value.toLowerCase() === 'true' : undefined);

const OPTIONS = new Map<string, readonly [keyof DestinationOptions, Parser]>([
  ['consumer.prefetchSize', ['prefetch', toInteger]],
  ['consumer.maximumPendingMessageLimit', ['maximumPendingMessageLimit', toInteger]],
  ['consumer.priority', ['priority', toInteger]],
  ['consumer.noLocal', ['noLocal', toFlag]],
  ['consumer.dispatchAsync', ['dispatchAsync', toFlag]],
  ['consumer.retroactive', ['retroactive', toFlag]],
  ['consumer.exclusive', ['exclusive', toFlag]],
  ['consumer.selector', ['selector', String]],
]);

const PREFIX = /^(?:((?:temp-)?(?:queue|topic)):\/\/|\/(queue|topic)\/)/i;
// Camel writes topic:prices. Taken for a queue's name, it would be confirmed and reach no subscriber.
const MISTYPED_PREFIX =
  /^(?:[\w-]+:\/|\/temp-(?:queue|topic)\/|(?:jms:|activemq:)?(?:temp[-:]?)?(?:queue|topic)\s*(?::|\/\/))/i;

const MAX_CACHED = 1024;
const cache = new Map<string, Target>();

/** Reads `name`, `queue://name`, `topic://name`, `/queue/name`, `/topic/name`, or a list of them, with options. */
export function parseDestination(text: string): Target {
  let target = cache.get(text);
  if (!target) {
    target = parse(text);
    if (cache.size >= MAX_CACHED) cache.clear();
    cache.set(text, target);
  }
  return target;
}

function parse(text: string): Target {
  if (typeof text !== 'string') throw new SteadywireError('INVALID_DESTINATION', 'A destination must be a string');
  checkShortText(text, 'A destination');
  const [names = '', ...query] = text.split('?');
  const [firstName = '', ...otherNames] = names.split(',');
  const first = parseName(firstName, 'queue', text);
  // In a list, a name without a prefix is of the first one's kind.
  const others = otherNames.map((name) => parseName(name, first.kind, text));
  const members = others.map((other) => (other.kind === first.kind ? other.name : formatDestination(other)));
  const destination: Destination = { kind: first.kind, name: [first.name, ...members].join() };
  return { destination, key: formatDestination(destination), options: parseOptions(query.join('?'), text) };
}

function parseName(written: string, defaultKind: Destination['kind'], text: string): Destination {
  const trimmed = written.trim();
  const prefix = PREFIX.exec(trimmed);
  if (!prefix && MISTYPED_PREFIX.test(trimmed))
    throw invalid(text, 'start it with queue:// or topic://, or give a bare name');
  const name = trimmed.slice(prefix?.[0].length).trim();
  if (name === '') throw invalid(text, 'a name is empty');
  const kind = (prefix?.[1] ?? prefix?.[2])?.toLowerCase() as Destination['kind'] | undefined;
  return { kind: kind ?? defaultKind, name };
}

function parseOptions(query: string, text: string): DestinationOptions {
  const entries = [...new URLSearchParams(query.replaceAll('&amp;', '&'))].map(([name, written]) => {
    const [option, parser] = OPTIONS.get(name.trim()) ?? [];
    if (!parser) throw invalid(text, `"${name}" is not one of ${[...OPTIONS.keys()].join(', ')}`);
    const value = parser(written.trim());
    if (value === undefined) throw invalid(text, `"${written}" is not a value for ${name}`);
    return [option, value];
  });
  return Object.fromEntries(entries);
}

function invalid(text: string, reason: string): SteadywireError {
  return new SteadywireError('INVALID_DESTINATION', printable(`Invalid destination "${text}": ${reason}`));
}
