import {
  type Destination,
  formatDestination,
  isTemporary,
  isTopic,
  type Message,
  type ProducerId,
} from '@steadywire/openwire';
import { forgetOlderHalf } from '../collections.ts';
import type { Queue } from '../delivery/queue.ts';
import type { Destinations } from '../routing/destinations.ts';
import { membersOf } from '../routing/patterns.ts';
import type { PolicyFor } from '../routing/policies.ts';
import type { Topic } from '../routing/topic.ts';
import type { User } from '../security.ts';
import type { NewMessage, Store } from '../store/index.ts';
import { auditKey, originalProducerOf, type ProducerAudit, type SequenceRanges } from './producer-audit.ts';

const MAX_EXCHANGES = 1024;

export interface ExchangeParts {
  readonly destinations: Destinations;
  readonly policyFor: PolicyFor;
  readonly audit: ProducerAudit;
  readonly store: Pick<Store, 'highestSequence'>;
}

/** The highest sequence that the store keeps for an exchange, which stands for every lower one too. */
interface HighWaterMark {
  /** Its name in the store. */
  readonly id: string;
  /** Everything up to this was stored before the link began, perhaps by an earlier broker. */
  readonly storedUpTo: number;
}

function isSameProducer(a: ProducerId, b: ProducerId): boolean {
  return a.value === b.value && a.sessionId === b.sessionId && a.connectionId === b.connectionId;
}

/**
 * The messages of one producer to one destination over one link: their target destinations, and which are duplicates.
 * The producer is the one in the message's first id, which may differ from the one that carries it in the command.
 */
export class ProducerExchange {
  /** The names of the destinations. A send stays behind any blocked send to one of them. */
  readonly names: readonly string[];
  /** The sequences accepted since the broker started. Undefined if `enableAudit` is off. */
  readonly accepted: SequenceRanges | undefined;
  /** The sequences that were in the store when the broker started. */
  readonly #recovered: SequenceRanges | undefined;
  /** For a topic's messages from another broker, the sequences accepted over a route of any length. */
  readonly #acceptedByAnyRoute: SequenceRanges | undefined;
  readonly #destinations: Destinations;
  readonly #user: User;
  readonly #members: readonly Destination[];
  /** A transaction's sends reach the store later than plain ones, so each kind has a mark of its own. */
  readonly #marks: { readonly plain: HighWaterMark; readonly transacted: HighWaterMark };
  #targets: readonly (Queue | Topic)[] = [];
  /** `Destinations.version` when `#targets` was looked up. */
  #version = -1;

  constructor(parts: ExchangeParts, user: User, key: string, message: Message, isReconnect: boolean) {
    const { destinations, policyFor, audit, store } = parts;
    const { destination, brokerPath, messageId } = message;
    this.#destinations = destinations;
    this.#user = user;
    this.#members = membersOf(destination);
    for (const member of this.#members) user.check('write', member);
    this.names = this.#members.map(formatDestination);
    if (this.#members.some((member) => policyFor(member).enableAudit)) {
      this.accepted = audit.acceptedFor(key);
      this.#recovered = audit.recoveredFor(message);
      if (brokerPath && isTopic(destination)) {
        this.#acceptedByAnyRoute = audit.acceptedFor(
          auditKey(originalProducerOf(messageId), destination, 'any', user.name),
        );
      }
    }
    const markOf = (id: string): HighWaterMark => ({ id, storedUpTo: isReconnect ? store.highestSequence(id) : -1 });
    this.#marks = { plain: markOf(key), transacted: markOf(`transacted ${key}`) };
  }

  /** The destinations, created if need be. Throws if one cannot be. */
  get targets(): readonly (Queue | Topic)[] {
    const destinations = this.#destinations;
    if (this.#version !== destinations.version) {
      this.#targets = this.#members.map((member) => destinations.open(member, this.#user));
      this.#version = destinations.version;
    }
    return this.#targets;
  }

  /** Creates the destinations with the sender's rights. ActiveMQ schedules even for a temporary one that is missing. */
  prepareToSchedule(): void {
    for (const member of this.#members) if (!isTemporary(member)) this.#destinations.open(member, this.#user);
  }

  isDuplicate(message: Message): boolean {
    const sequence = message.messageId.producerSequenceId;
    if (typeof sequence !== 'number') return false;
    if (this.accepted?.has(sequence) || this.#recovered?.has(sequence)) return true;
    return sequence >= 0 && sequence <= this.#storedUpTo(message);
  }

  /** Whether a network of brokers has already brought this message by a route of another length. */
  hasComeByAnotherRoute({ messageId: { producerSequenceId: sequence } }: Message): boolean {
    return typeof sequence === 'number' && !!this.#acceptedByAnyRoute?.has(sequence);
  }

  /** Records that a message has been accepted, or undoes that after a failed write. */
  record(message: Message, change: 'add' | 'delete'): void {
    const sequence = message.messageId.producerSequenceId;
    if (typeof sequence !== 'number') return;
    this.accepted?.[change](sequence);
    this.#acceptedByAnyRoute?.[change](sequence);
  }

  /** Tells the store that this message, and every earlier one of its kind, has been accepted. */
  markFor(message: Message): NewMessage['producer'] {
    const sequence = message.messageId.producerSequenceId;
    const mark = this.#markOf(message);
    return mark && typeof sequence === 'number' ? { id: mark.id, sequence } : undefined;
  }

  /** Messages from other brokers can arrive out of order, so they have no mark. */
  #markOf({ persistent, transactionId, brokerPath }: Message): HighWaterMark | undefined {
    if (!persistent || brokerPath) return undefined;
    return transactionId ? this.#marks.transacted : this.#marks.plain;
  }

  /**
   * ActiveMQ looks the mark up by the command's `producerId`, so a message that another producer carries is not checked.
   * A resend under a new id is checked whoever carries it: the client distrusts ActiveMQ's mark because a send to several
   * queues is not atomic there, and here it is.
   */
  #storedUpTo(message: Message): number {
    const { producerId, messageId } = message;
    const mark = this.#markOf(message);
    if (!mark) return -1;
    const hasNewId = originalProducerOf(messageId) !== messageId.producerId;
    if (!hasNewId && !isSameProducer(producerId, messageId.producerId)) return -1;
    // Group commit resends the messages of a transaction as plain sends.
    return Math.max(mark.storedUpTo, this.#marks.transacted.storedUpTo);
  }
}

/**
 * The producer exchanges of one connection. Each message goes to its own destination, even if its producer named another.
 * ActiveMQ sends all the messages of such a producer where the first went.
 */
export class ProducerExchanges {
  readonly #parts: ExchangeParts;
  readonly #user: User;
  readonly #isReconnect: boolean;
  readonly #byKey = new Map<string, ProducerExchange>();
  #last: { producerId: ProducerId; destination: Destination; hops: number; exchange: ProducerExchange } | undefined;

  constructor(parts: ExchangeParts, user: User, isReconnect: boolean) {
    this.#parts = parts;
    this.#user = user;
    this.#isReconnect = isReconnect;
  }

  /** Resends follow a lost link, so its exchanges become the audit's most recent, however long ago they began. */
  close(): void {
    for (const [key, { accepted }] of this.#byKey) if (accepted) this.#parts.audit.keep(key, accepted);
  }

  /** Throws if the user may not send the message. */
  of(message: Message): ProducerExchange {
    const { destination } = message;
    const producerId = originalProducerOf(message.messageId);
    const hops = message.brokerPath?.length ?? 0;
    const last = this.#last;
    if (last?.producerId === producerId && last.destination === destination && last.hops === hops) return last.exchange;
    const key = auditKey(producerId, destination, hops, this.#user.name);
    let exchange = this.#byKey.get(key);
    if (!exchange) {
      exchange = new ProducerExchange(this.#parts, this.#user, key, message, this.#isReconnect);
      if (this.#byKey.set(key, exchange).size > MAX_EXCHANGES) forgetOlderHalf(this.#byKey);
    }
    this.#last = { producerId, destination, hops, exchange };
    return exchange;
  }
}
