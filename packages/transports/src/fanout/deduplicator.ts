import * as wire from '@steadywire/openwire';
import { CONSUMED, type Copy, type Verdict } from './member-consumer.ts';
import { SequenceSet } from './sequence-set.ts';

/** Beyond this many, the oldest rejection is forgotten, and a further copy of its message is simply acknowledged. */
const MAX_REJECTIONS = 20_000;

/** One of the client's consumers. */
export interface Receiver {
  /** Among whom a copy counts as a duplicate: all consumers of one queue, but only one subscription to a topic. */
  readonly scope: string;
  /** The messages that it has yet to dispatch to the client, oldest first. */
  readonly waiting: Set<OpenMessage>;
  /** Called when it has a new message, or a copy to acknowledge. */
  wake(): void;
}

/** A message that some member has dispatched, and that the client has not acknowledged. */
export interface OpenMessage {
  readonly key: string;
  readonly stream: string;
  readonly sequence: number;
  /** The first copy's. The bodies of the others are dropped. */
  readonly dispatch: wire.MessageDispatch;
  /** Empty if the client has the message, and every member that dispatched it is lost. */
  readonly copies: Map<Copy, Receiver>;
  receiver: Receiver;
  /** Its place among the dispatches to the client. Absent while it waits. */
  number: number | undefined;
}

/** A poison or expired acknowledgement, and the one copy that carries it. */
interface Rejection {
  readonly verdict: Verdict;
  copy: Copy | undefined;
}

/** Matches the members' copies of each message. The first is dispatched, and all are acknowledged when the client does. */
export class Deduplicator {
  readonly #open = new Map<string, OpenMessage>();
  readonly #settled = new SequenceSet();
  readonly #rejections = new Map<string, Rejection>();

  find({ key }: Copy): OpenMessage | undefined {
    return this.#open.get(key);
  }

  add(receiver: Receiver, member: string, dispatch: wire.MessageDispatch, message: wire.Message): Copy {
    const { messageId, brokerInTime } = message;
    const [stream, sequence] = identify(receiver.scope, message, dispatch.destination);
    const key = `${sequence} ${stream}`;
    const copy: Copy = { member, messageId, brokerInTime, key, verdict: undefined };
    let open = this.#open.get(key);
    if (!open && this.#settled.has(stream, sequence)) copy.verdict = this.#verdictOnLate(copy);
    if (copy.verdict) return copy;
    if (!open) {
      open = { key, stream, sequence, dispatch, copies: new Map(), receiver, number: undefined };
      this.#open.set(key, open);
      receiver.waiting.add(open);
    }
    open.copies.set(copy, receiver);
    return copy;
  }

  /** Only one copy is rejected, so that the message is dead-lettered once. */
  settle({ key, stream, sequence, copies }: OpenMessage, verdict: Verdict): void {
    this.#open.delete(key);
    this.#settled.add(stream, sequence);
    this.#rejections.delete(key);
    const [first] = copies.keys();
    for (const [copy, receiver] of copies) {
      copy.verdict = copy === first ? verdict : CONSUMED;
      receiver.wake();
    }
    if (verdict !== CONSUMED) this.#rejections.set(key, { verdict, copy: first });
    if (this.#rejections.size > MAX_REJECTIONS) this.#rejections.delete(this.#rejections.keys().next().value as string);
  }

  /** The broker has taken these copies back. */
  remove(copies: readonly Copy[]): void {
    for (const copy of copies) {
      const open = this.find(copy);
      if (open?.copies.delete(copy) && open.number === undefined) this.requeue(open);
    }
  }

  /** Leaves a message that the client does not have with a consumer that has a copy, or else forgets it. */
  requeue(open: OpenMessage): void {
    const receivers = [...open.copies.values()];
    open.number = undefined;
    if (receivers.includes(open.receiver)) return;
    open.receiver.waiting.delete(open);
    const [next] = receivers;
    if (!next) {
      this.#open.delete(open.key);
      return;
    }
    open.receiver = next;
    next.waiting.add(open);
    next.wake();
  }

  /** For a copy of a settled message. Undefined if it is to be delivered after all. */
  #verdictOnLate(copy: Copy): Verdict | undefined {
    const rejection = this.#rejections.get(copy.key);
    if (!rejection) return CONSUMED;
    rejection.copy ??= copy;
    if (rejection.copy.member !== copy.member) return CONSUMED;
    // With the same time the rejection was lost. With a later one this is the redeliveryPlugin's retry, which keeps the id.
    return rejection.copy.brokerInTime === copy.brokerInTime ? rejection.verdict : undefined;
  }
}

/** A stream and a place in it, which are the same for every broker's copy of a message, and for a resend. */
function identify(
  scope: string,
  message: wire.Message,
  source: wire.Destination | null,
): [stream: string, sequence: number] {
  const { messageId, originalDestination: origin, brokerInTime } = message;
  const suffix = `:${messageId.producerSequenceId}`;
  const id = wire.formatOriginalId(messageId);
  // What an operator moved is meant to be seen again.
  const movedAt = wire.wasMoved(message) ? brokerInTime : 0;
  const name = wire.placeOf(message, source);
  const place = `${scope} ${name.length} ${name} ${origin?.name} ${movedAt}`;
  const sequence = Number(messageId.producerSequenceId);
  return Number.isSafeInteger(sequence) ? [`${id.slice(0, -suffix.length)} ${place}`, sequence] : [`${id} ${place}`, 0];
}
