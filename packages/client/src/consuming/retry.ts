import type { SendError } from '@steadywire/errors';
import { type Destination, formatDestination, isMultiTarget } from '@steadywire/openwire';
import type { Delivery } from './delivery.ts';
import { formatRetryCount, RETRY_PROPERTY } from './retry-count.ts';

/** How long the broker gets to take the copy, before the message waits in this client after all. */
const SEND_TIMEOUT = 30_000;
/** On a last-value queue, a copy with this key would replace a newer message. A key of the queue's own does not show. */
const LAST_VALUE_KEY = Buffer.from('_AMQ_LVQ_NAME');

/** The options of `message.retry`. */
export interface RetryOptions {
  /** Milliseconds until the next try. By default, what the redelivery policy says. */
  readonly delay?: number | undefined;
}

interface CopyOptions {
  readonly delay: number;
  readonly timeout: number;
  readonly properties: Record<string, string>;
}

/** Sends a copy of the message that is being retried. */
export type SendCopy = (destination: string, options: CopyOptions) => Promise<unknown>;

/**
 * Has the broker schedule a copy, and acknowledges the message once that is confirmed. A transaction would be less
 * safe: ActiveMQ writes to its scheduler only after the commit, so a crash between the two would lose the message.
 * Where no copy can be scheduled, the message waits in this client. Returns an unexpected failure of the send.
 */
export async function retryLater(
  delivery: Delivery,
  queue: Destination,
  given: number | undefined,
  sendCopy: SendCopy,
): Promise<SendError | undefined> {
  const policyDelay = delivery.useTry('retry() was called');
  if (policyDelay === undefined) return undefined;
  const delay = given ?? policyDelay;
  const mayReplace = delivery.message?.marshalledProperties?.includes(LAST_VALUE_KEY);
  // Another consumer may have a stale message already.
  if (!leadsBack(queue, delivery) || mayReplace || delivery.isStale) {
    delivery.postpone(delay);
    return undefined;
  }
  delivery.beginRescheduling();
  const properties = { [RETRY_PROPERTY]: formatRetryCount(delivery.failures, queue.name) };
  const dueAt = performance.now() + delay;
  try {
    await sendCopy(formatDestination(queue), { delay: Math.max(1, delay), timeout: SEND_TIMEOUT, properties });
  } catch (thrown) {
    const error = thrown as SendError;
    delivery.postpone(Math.max(0, dueAt - performance.now()));
    return error.code === 'UNSUPPORTED' || error.code === 'CLOSED' ? undefined : error;
  }
  delivery.acknowledge();
  return undefined;
}

/**
 * Whether a copy to the message's destination would reach the queue that it came from, and no other. One to a topic
 * reaches every subscriber. On Artemis a message names its address, which for a virtual topic, a wildcard or
 * `address::queue` is not the queue that was read: there a copy would be lost, or go to others.
 */
function leadsBack(destination: Destination, { source }: Delivery): boolean {
  return destination.kind === 'queue' && !isMultiTarget(destination) && destination.name === source?.name;
}
