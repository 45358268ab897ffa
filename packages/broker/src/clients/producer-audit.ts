// A client that reconnects resends whatever was not confirmed. A resend may be dropped only if the first copy was
// really accepted, so the broker remembers exactly which sequences it accepted, and not merely the highest.
// Across a restart it has only the ids of the newest stored messages (restore.ts) and, for a client that says it is
// reconnecting, the highest persistent sequence under each key. That sequence omits a connection's sends after a
// refusal, and its transactions that overlap or follow a rollback. Any other resend is stored twice.
import {
  type Destination,
  formatDestination,
  formatId,
  type Message,
  type MessageId,
  OWN_ID_PREFIX,
  ProducerId,
} from '@steadywire/openwire';
import { forgetOlderHalf, getOrAdd } from '../collections.ts';

const MAX_KEYS = 4096;
const MAX_RANGES = 1024;

/** A set of sequence numbers, kept as ranges. Past `MAX_RANGES`, the lowest are forgotten. */
export class SequenceRanges {
  /** In rising order. */
  readonly #ranges: { first: number; last: number }[] = [];

  has(sequence: number): boolean {
    return (this.#ranges[this.#indexFor(sequence)]?.last ?? Number.NaN) >= sequence;
  }

  add(sequence: number): void {
    const index = this.#indexFor(sequence);
    const range = this.#ranges[index];
    if (range && range.last >= sequence) return;
    if (range?.last === sequence - 1) range.last = sequence;
    else this.#ranges.splice(index + 1, 0, { first: sequence, last: sequence });
    if (this.#ranges.length > MAX_RANGES) this.#ranges.splice(0, MAX_RANGES / 4);
  }

  delete(sequence: number): void {
    const index = this.#indexFor(sequence);
    const range = this.#ranges[index];
    if (!range || range.last < sequence) return;
    const parts = [
      { first: range.first, last: sequence - 1 },
      { first: sequence + 1, last: range.last },
    ];
    this.#ranges.splice(index, 1, ...parts.filter(({ first, last }) => first <= last));
  }

  /** The index of the last range that starts at or before a sequence, or -1. It is nearly always the final range. */
  #indexFor(sequence: number): number {
    let index = this.#ranges.length - 1;
    while (index >= 0 && (this.#ranges[index]?.first as number) > sequence) index--;
    return index;
  }
}

/**
 * The producer under which a message was first sent. Steadywire's client may resend it under a new producer with the
 * same sequence, and the first id as its text. Any other text was chosen by an application, and says nothing.
 */
export function originalProducerOf({ producerId, producerSequenceId, textView }: MessageId): ProducerId {
  if (!textView?.startsWith(OWN_ID_PREFIX)) return producerId;
  const [, connectionId, sessionId, value, sequence] = /^(.+):(\d{1,15}):(\d{1,15}):(\d{1,15})$/.exec(textView) ?? [];
  if (connectionId === undefined || Number(sequence) !== producerSequenceId) return producerId;
  return ProducerId.create({ connectionId, sessionId: Number(sessionId), value: Number(value) });
}

/**
 * The user is in the key, so that one user's sends never make another's look like duplicates. The hops are in it, so
 * that a message can return from another broker. The store keeps high-water marks under these keys: do not change them.
 */
export function auditKey(
  producerId: ProducerId,
  destination: Destination,
  hops: number | 'any',
  user: string | null,
): string {
  return `${formatId(producerId)}\n${formatDestination(destination)}\n${hops}\n${user ?? ''}`;
}

/** The store does not say which user sent a message. */
function recoveredKey({ messageId, brokerPath }: Message, destination: Destination): string {
  return auditKey(originalProducerOf(messageId), destination, brokerPath?.length ?? 0, null);
}

/** The message ids that each destination has accepted from the most recent producers. */
export class ProducerAudit {
  readonly #accepted = new Map<string, SequenceRanges>();
  readonly #recovered = new Map<string, SequenceRanges>();

  acceptedFor(key: string): SequenceRanges {
    const sequences = this.#accepted.get(key) ?? new SequenceRanges();
    this.keep(key, sequences);
    return sequences;
  }

  /** Makes a key the most recent, so that it is the last to be forgotten. */
  keep(key: string, sequences: SequenceRanges): void {
    this.#accepted.delete(key);
    if (this.#accepted.set(key, sequences).size > MAX_KEYS) forgetOlderHalf(this.#accepted);
  }

  /** Records a message that was in the store at the start. */
  recover(message: Message): void {
    const sequence = message.messageId.producerSequenceId;
    if (typeof sequence !== 'number') return;
    // A dead letter, and a copy made for a composite or a virtual topic, was sent to its `originalDestination`.
    for (const destination of [message.destination, message.originalDestination]) {
      if (!destination) continue;
      getOrAdd(this.#recovered, recoveredKey(message, destination), () => new SequenceRanges()).add(sequence);
    }
  }

  /** The recovered sequences of this message's producer and destination. */
  recoveredFor(message: Message): SequenceRanges | undefined {
    return this.#recovered.size > 0 ? this.#recovered.get(recoveredKey(message, message.destination)) : undefined;
  }
}
