import {
  type Destination,
  formatDestination,
  formatId,
  isTopic,
  type Message,
  type ProducerId,
} from '@steadywire/openwire';
import { forgetOlderHalf } from '../collections.ts';
import type { Core } from '../core.ts';
import type { Queue } from '../delivery/queue.ts';
import { membersOf } from '../routing/patterns.ts';
import type { Topic } from '../routing/topic.ts';
import type { User } from '../security.ts';
import type { NewMessage } from '../store/index.ts';
import type { Sequences } from './replays.ts';

const MAX_STREAMS = 1024;

/** The name under which the store keeps a stream's highest sequence. */
interface Mark {
  readonly id: string;
  /** Everything up to this was stored before the link began, perhaps by an earlier broker. */
  readonly storedUpTo: number;
}

/** What one producer sends to one destination over one link, and what has been worked out about it. */
export class Stream {
  /** The names of the destinations, which tell whose order it shares. */
  readonly names: readonly string[];
  /** Undefined if replays are not to be suppressed. */
  readonly taken: Sequences | undefined;
  /** What has come by any route, if this is a topic's stream from another broker. */
  readonly #arrived: Sequences | undefined;
  readonly #core: Core;
  readonly #user: User;
  readonly #members: readonly Destination[];
  /** A transaction's sends reach the store later than plain ones, so each kind has a mark of its own. */
  readonly #marks: { readonly plain: Mark; readonly transacted: Mark };
  #targets: readonly (Queue | Topic)[] = [];
  /** Of the broker's destinations, when `#targets` was worked out. */
  #version = -1;

  constructor(core: Core, user: User, key: string, message: Message, isReconnect: boolean) {
    const { destination, brokerPath, messageId } = message;
    this.#core = core;
    this.#user = user;
    this.#members = membersOf(destination);
    for (const member of this.#members) user.check('write', member);
    this.names = this.#members.map(formatDestination);
    const isAudited = this.#members.some((member) => core.policyFor(member).enableAudit);
    this.taken = isAudited ? core.replays.takenFrom(key) : undefined;
    const mayEcho = isAudited && brokerPath && isTopic(destination);
    this.#arrived = mayEcho ? core.replays.takenFrom(keyOf(messageId.producerId, destination, 'any', user)) : undefined;
    const markOf = (id: string): Mark => ({ id, storedUpTo: isReconnect ? core.store.highestSequence(id) : -1 });
    this.#marks = { plain: markOf(key), transacted: markOf(`transacted ${key}`) };
  }

  /** The destinations, created if need be. Throws if one cannot be. */
  get targets(): readonly (Queue | Topic)[] {
    const { destinations } = this.#core;
    if (this.#version !== destinations.version) {
      this.#targets = this.#members.map((member) => destinations.open(member, this.#user));
      this.#version = destinations.version;
    }
    return this.#targets;
  }

  isReplay(message: Message): boolean {
    const sequence = message.messageId.producerSequenceId;
    if (typeof sequence !== 'number') return false;
    return this.taken?.has(sequence) || (sequence >= 0 && sequence <= (this.#markOf(message)?.storedUpTo ?? -1));
  }

  /** Whether a mesh has already brought this message by a route of another length. */
  isEcho({ messageId: { producerSequenceId: sequence } }: Message): boolean {
    return typeof sequence === 'number' && !!this.#arrived?.has(sequence);
  }

  /** Notes that a message has been taken, or that it was not after all. */
  remember(message: Message, change: 'add' | 'delete'): void {
    const sequence = message.messageId.producerSequenceId;
    if (typeof sequence !== 'number') return;
    this.taken?.[change](sequence);
    this.#arrived?.[change](sequence);
  }

  /** What tells the store that this message, and every earlier one of its kind, has been taken. */
  markFor(message: Message): NewMessage['producer'] {
    const sequence = message.messageId.producerSequenceId;
    const mark = this.#markOf(message);
    return mark && typeof sequence === 'number' ? { id: mark.id, sequence } : undefined;
  }

  /** Messages from other brokers can arrive out of order, so no highest sequence sums them up. */
  #markOf({ persistent, transactionId, brokerPath }: Message): Mark | undefined {
    if (!persistent || brokerPath) return undefined;
    return transactionId ? this.#marks.transacted : this.#marks.plain;
  }
}

/** With the user in the key, nobody can spend another's sequences. With the hops, a message may come back. */
function keyOf(producerId: ProducerId, destination: Destination, hops: number | 'any', user: User): string {
  return `${formatId(producerId)}\n${formatDestination(destination)}\n${hops}\n${user.name ?? ''}`;
}

/** The streams of one client. */
export class Streams {
  readonly #core: Core;
  readonly #user: User;
  readonly #isReconnect: boolean;
  readonly #byKey = new Map<string, Stream>();
  #last: { producerId: ProducerId; destination: Destination; hops: number; stream: Stream } | undefined;

  constructor(core: Core, user: User, isReconnect: boolean) {
    this.#core = core;
    this.#user = user;
    this.#isReconnect = isReconnect;
  }

  /** Replays follow the end of a link, so that is when its streams must be remembered, however old they are. */
  close(): void {
    for (const [key, { taken }] of this.#byKey) if (taken) this.#core.replays.keep(key, taken);
  }

  /** Throws if the user may not send the message. */
  of(message: Message): Stream {
    const { destination } = message;
    const { producerId } = message.messageId;
    const hops = message.brokerPath?.length ?? 0;
    const last = this.#last;
    if (last?.producerId === producerId && last.destination === destination && last.hops === hops) return last.stream;
    const key = keyOf(producerId, destination, hops, this.#user);
    let stream = this.#byKey.get(key);
    if (!stream) {
      stream = new Stream(this.#core, this.#user, key, message, this.#isReconnect);
      if (this.#byKey.set(key, stream).size > MAX_STREAMS) forgetOlderHalf(this.#byKey);
    }
    this.#last = { producerId, destination, hops, stream };
    return stream;
  }
}
