import type { Message } from '@steadywire/openwire';

const counted = new WeakSet<Message>();

/** For a dialect whose broker counts a lost connection as a delivery of all that was prefetched, up to a limit. */
export function markCountedReturn(message: Message): void {
  counted.add(message);
}

/**
 * Whether the message has been back to a broker that will dead-letter it after so many returns, handled or not. Such a
 * broker puts each message back in its place, so a consumer need not take them all at once to keep their order.
 */
export function isCountedReturn(message: Message): boolean {
  return message.redeliveryCounter > 0 && counted.has(message);
}
