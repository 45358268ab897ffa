import { SteadywireError } from '@steadywire/errors';
import {
  type Destination,
  formatDestination,
  formatId,
  isComposite,
  isTemporary,
  type Message,
} from '@steadywire/openwire';

/** Beyond this many, the oldest route is forgotten, and that reply goes to the primary. */
const MAX_REPLY_ROUTES = 20_000;

/** The kind of each part of a destination. */
export function kindsOf(destination: Destination): string[] {
  if (!isComposite(destination)) return [destination.kind];
  return destination.name.split(',').map((part) => /^\s*([a-z-]+):\/\//.exec(part)?.[1] ?? destination.kind);
}

/** Whether a message goes to every member or to one. An error means to none. */
export function routeOf({ destination, replyTo }: Message, fanOutQueues: boolean): 'all' | 'one' | SteadywireError {
  const isFanned = (kind: string): boolean => kind === 'topic' || (kind === 'queue' && fanOutQueues);
  const kinds = kindsOf(destination);
  if (!kinds.some(isFanned)) return 'one';
  if (!kinds.every(isFanned)) {
    const reason = 'only a part of this composite destination would be fanned out; send to each part by itself';
    return new SteadywireError('UNSUPPORTED', reason);
  }
  if (!replyTo || !isTemporary(replyTo)) return 'all';
  const reason = 'a fanned-out message cannot have a temporary replyTo, since every broker would serve the request';
  return new SteadywireError('UNSUPPORTED', reason);
}

/** Remembers the member that each request came by, since its sender may be connected to that broker alone. */
export class ReplyRoutes {
  readonly #members = new Map<string, string>();

  noteRequest({ replyTo, correlationId, messageId }: Message, member: string): void {
    if (!replyTo) return;
    const key = keyOf(replyTo, correlationId ?? formatId(messageId));
    this.#members.delete(key);
    this.#members.set(key, member);
    if (this.#members.size > MAX_REPLY_ROUTES) this.#members.delete(this.#members.keys().next().value as string);
  }

  /** The name of the member for a message, if it is a reply. */
  find({ destination, correlationId }: Message): string | undefined {
    return this.#members.size > 0 ? this.#members.get(keyOf(destination, correlationId)) : undefined;
  }
}

/** A temporary destination has one owner, while requesters on different brokers may share a named one. */
function keyOf(destination: Destination, correlationId: string | null): string {
  return `${formatDestination(destination)} ${isTemporary(destination) ? '' : correlationId}`;
}
