import { ConsumerInfo, checkShortText, type Destination, isComposite, isTopic } from '@steadywire/openwire';
import * as z from 'zod/mini';
import { duration, invalidArgument, MAX_INT32 } from '../checks.ts';
import type { Connection } from '../connection.ts';
import type { DestinationOptions, Target } from '../destination.ts';
import { flag, integer, name, object, optionsCheck, type Shape, text, waitShape } from '../schemas.ts';
import type { WaitOptions } from '../wait.ts';
import type { WindowSettings } from './prefetch-window.ts';
import type { RateLimit } from './rate-limiter.ts';
import type { RedeliveryOptions } from './redelivery.ts';

/** Which messages a consumer gets, and how. */
export interface SubscriptionOptions {
  /** A JMS selector. Build it with the `selector` template if it holds users' values. */
  readonly selector?: string | undefined;
  /** How many unacknowledged messages the broker sends ahead; with 0, each is fetched when wanted. Unset, it adapts. */
  readonly prefetch?: number | undefined;
  /** The name of a durable subscription to a topic. It belongs to the client's `clientId`. */
  readonly durable?: string | undefined;
  /** Whether this consumer, while it lives, is the only one that gets the queue's messages. */
  readonly exclusive?: boolean | undefined;
  /** From 0 to 127. A queue prefers its consumers of highest priority while they have room. */
  readonly priority?: number | undefined;
  /** Whether to skip what this client itself sends to the topic. */
  readonly noLocal?: boolean | undefined;
  /** Whether to ask for the past messages that the broker has kept of the topic. */
  readonly retroactive?: boolean | undefined;
  /** What happens after a handler throws, or after `nack()`. */
  readonly redelivery?: RedeliveryOptions | undefined;
}

/** The options of `consume`. `timeout` and `signal` bound the wait for the broker to accept the consumer. */
export interface ConsumeOptions extends SubscriptionOptions, WaitOptions {
  /** How many handlers run at once. Default 1, which keeps the order. Order within a message group is always kept. */
  readonly concurrency?: number | undefined;
  /**
   * - `auto`, the default: a message is acknowledged when its handler returns.
   * - `manual`: only by `message.ack()`, which may come after the handler has returned.
   * - `transacted`: the handler gets a transaction that holds the acknowledgement, and commits when it returns.
   */
  readonly ack?: 'auto' | 'manual' | 'transacted' | undefined;
  /** Milliseconds after which a handler counts as failed, and its `message.signal` aborts. By default there is no limit. */
  readonly handlerTimeout?: number | undefined;
  /** How many messages this consumer may start in a period. */
  readonly rateLimit?: RateLimit | undefined;
  /** Whether to wait and probe, at no cost in redeliveries, when different messages fail one after another. */
  readonly circuitBreaker?: boolean | undefined;
}

/** The options of `consumeBatch`. `concurrency` and `handlerTimeout` count batches, and `rateLimit` messages. */
export interface BatchOptions extends ConsumeOptions {
  /** The most messages in a batch. Default 100. */
  readonly size?: number | undefined;
  /** Milliseconds that a free handler waits for a batch to fill, from its first message. Default 100. */
  readonly wait?: number | undefined;
}

/** The options of `receive` and `messages`. `timeout` is how long to wait for the next message. */
export interface ReceiveOptions extends SubscriptionOptions, WaitOptions {}

/** What can be given both in code and in a destination. */
const sharedShape = () => ({
  selector: text(),
  prefetch: integer(0, MAX_INT32),
  exclusive: flag(),
  priority: integer(-128, 127),
  noLocal: flag(),
  retroactive: flag(),
});

const receiveShape = (): Shape<ReceiveOptions> => ({
  ...waitShape(),
  ...sharedShape(),
  durable: name('a subscription name'),
  redelivery: object(),
});

export const checkReceiveOptions = optionsCheck(receiveShape);

const consumeShape = (): Shape<ConsumeOptions> => ({
  ...receiveShape(),
  concurrency: integer(1, MAX_INT32),
  ack: z.enum(['auto', 'manual', 'transacted'], "'auto' or 'manual' or 'transacted'"),
  handlerTimeout: integer(1, MAX_INT32),
  rateLimit: z.custom(isRateLimit, `{ count, per }, with integers from 1 to ${MAX_INT32}`),
  circuitBreaker: flag(),
});

function isRateLimit(value: unknown): boolean {
  const { count, per, ...others } = Object(value);
  const isPositive = (number: number): boolean => Number.isInteger(number) && number >= 1 && number <= MAX_INT32;
  return isPositive(count) && isPositive(per) && Object.keys(others).length === 0;
}

export const checkConsumeOptions = optionsCheck(consumeShape);

export const checkBatchOptions = optionsCheck<BatchOptions>(() => ({
  ...consumeShape(),
  size: integer(1, MAX_INT32),
  wait: z.custom(duration.test, duration.expected),
}));

const checkDestinationOptions = optionsCheck<DestinationOptions>(() => ({
  ...sharedShape(),
  maximumPendingMessageLimit: integer(-1, MAX_INT32),
  dispatchAsync: flag(),
}));

/** Options in code win over those in the destination, and those over the connection string's. */
export function consumerInfo(
  connection: Connection,
  target: Target,
  given: ConsumeOptions,
  browser: boolean,
  capacity: number,
): ConsumerInfo {
  const { destination, options: written } = target;
  const settings = connection.options;
  checkDestinationOptions(written);
  const selector = (given.selector ?? written.selector)?.trim() || undefined;
  checkShortText(selector ?? '', 'A selector');
  if (given.durable !== undefined && destination.kind !== 'topic') {
    throw invalidArgument(
      `A durable subscription needs a topic, such as topic://${destination.name}; a queue keeps its messages anyway`,
    );
  }

  const usualPrefetch = settings[prefetchOption(destination, browser, given.durable !== undefined)];
  // Handlers beyond the prefetch would never have work. Zero is kept: it fetches for each free handler.
  const defaultPrefetch = usualPrefetch === 0 ? 0 : Math.min(MAX_INT32, Math.max(usualPrefetch, capacity));
  return ConsumerInfo.create({
    responseRequired: true,
    consumerId: connection.identity.newConsumerId(),
    destination,
    browser,
    selector,
    subscriptionName: given.durable,
    // ActiveMQ advertises this as it is given, and bridges tell durable subscribers apart by it.
    clientId: given.durable === undefined ? null : connection.clientId,
    // A browser is never pulled.
    prefetchSize: Math.max(given.prefetch ?? written.prefetch ?? defaultPrefetch, browser ? 1 : 0),
    maximumPendingMessageLimit:
      written.maximumPendingMessageLimit ?? settings['jms.prefetchPolicy.maximumPendingMessageLimit'],
    dispatchAsync: written.dispatchAsync ?? settings['jms.dispatchAsync'],
    noLocal: given.noLocal ?? written.noLocal,
    exclusive: !browser && (given.exclusive ?? written.exclusive ?? settings['jms.exclusiveConsumer']),
    retroactive: given.retroactive ?? written.retroactive ?? settings['jms.useRetroactiveConsumer'],
    priority: given.priority ?? written.priority,
  });
}

/** How a consumer's prefetch adapts. It does not if anyone gave a number. `uriOptions` are the connection string's. */
export function windowSettings(
  { destination, browser, subscriptionName, exclusive, priority, prefetchSize }: ConsumerInfo,
  target: Target,
  { prefetch, rateLimit }: ConsumeOptions,
  uriOptions: Readonly<Record<string, unknown>>,
  capacity: number,
): WindowSettings | undefined {
  const names = ['jms.prefetchPolicy.all', prefetchOption(destination, browser, Boolean(subscriptionName))];
  if (browser || (prefetch ?? target.options.prefetch) !== undefined || names.some((name) => name in uriOptions))
    return undefined;
  if (!isResizable(destination)) return undefined;
  // Only what has been prefetched can be put in order of priority.
  const ranks = priority !== 0 || uriOptions['jms.messagePrioritySupported'] === true;
  const isEager = ranks || (isTopic(destination) && !subscriptionName);
  const mode = isEager ? 'eager' : destination.kind === 'queue' && !exclusive ? 'paced' : 'bounded';
  const minInterval = rateLimit ? rateLimit.per / rateLimit.count : 0;
  return { mode, capacity: Math.min(capacity, prefetchSize), ceiling: prefetchSize, minInterval };
}

/** A resize makes ActiveMQ 5 create a destination of that very name, and wakes none of those that it stands for. */
export function isResizable(destination: Destination): boolean {
  return !isComposite(destination) && !/[*>]/.test(destination.name);
}

function prefetchOption(destination: Destination, isBrowser: boolean, isDurable: boolean) {
  const role = isBrowser ? 'queueBrowser' : isDurable ? 'durableTopic' : isTopic(destination) ? 'topic' : 'queue';
  return `jms.prefetchPolicy.${role}Prefetch` as const;
}
