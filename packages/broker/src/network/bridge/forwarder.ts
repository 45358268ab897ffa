import { messageOf } from '@steadywire/errors';
import {
  type BrokerId,
  encodeFrame,
  formatDestination,
  formatSequenceId,
  isTemporary,
  isTopic,
  Message,
  type ProducerId,
  sizeOf,
  type Throwable,
} from '@steadywire/openwire';
import { toBrokerError } from '@steadywire/transports';
import { forgetOlderHalf } from '../../collections.ts';
import { isDeadLetter } from '../../routing/dead-letters.ts';
import type { Receipt, Subscription } from './subscription.ts';

const MAX_REMEMBERED = 20_000;
/** More than all the headers that a message can have. */
const MAX_HEADER_BYTES = 1024 * 1024;

/** One message on its way, and the subscriptions that wait to hear of it. */
interface Crossing {
  /** Empty once it has been answered. */
  readonly receipts: Receipt[];
  /** What a topic's message is remembered under. */
  readonly key: string | undefined;
  /** How many bridges it had crossed before this one. */
  readonly hops: number;
}

export interface ForwarderOptions {
  readonly ownId: BrokerId;
  readonly producerId: ProducerId;
  readonly alwaysSyncSend: boolean;
  readonly maxFrameSize: number;
  /** Numbers a message and writes it to the far broker. */
  send(message: Message): void;
  warn(what: string, cause: unknown): void;
}

/** Sends messages to the far broker, and acknowledges each one here once it has been confirmed there. */
export class Forwarder {
  readonly #options: ForwarderOptions;
  readonly #unconfirmed = new Map<number, Crossing>();
  /** The far broker gives a topic's message to all of its subscribers, so one copy crosses however many want it. */
  readonly #recent = new Map<string, Crossing>();

  constructor(options: ForwarderOptions) {
    this.#options = options;
  }

  /** False for a dead letter that cannot cross: to reject it once more would delete it. */
  accepts(message: Message): boolean {
    return !isDeadLetter(message) || !this.#isTooLarge(this.#outbound(message));
  }

  /** Called from within a dispatch, so any acknowledgement waits until that is over. */
  forward(subscription: Subscription, message: Message): void {
    const { messageId, destination } = message;
    const receipt = subscription.take(messageId, destination);
    const key = isTopic(destination) ? `${formatSequenceId(messageId)} ${destination.name}` : undefined;
    const hops = message.brokerPath?.length ?? 0;
    const earlier = key === undefined ? undefined : this.#recent.get(key);
    // A copy that came by a shorter route has more hops left, and may reach brokers that the earlier one could not.
    if (!earlier || hops < earlier.hops) this.#send(this.#outbound(message), { receipts: [receipt], key, hops });
    else if (earlier.receipts.length > 0) earlier.receipts.push(receipt);
    else process.nextTick(() => subscription.acknowledge(receipt));
  }

  /** Acknowledges a message that is not to cross after all. */
  skip(subscription: Subscription, { messageId, destination }: Message): void {
    const receipt = subscription.take(messageId, destination);
    process.nextTick(() => subscription.acknowledge(receipt));
  }

  /** Takes the far broker's answer to a command. */
  settle(commandId: number, refusal: Throwable | null): void {
    const crossing = this.#unconfirmed.get(commandId);
    if (!crossing) return;
    this.#unconfirmed.delete(commandId);
    if (refusal) this.#refused(crossing, refusal);
    else this.#acknowledge(crossing);
  }

  #send(message: Message, crossing: Crossing): void {
    const { maxFrameSize, send, warn } = this.#options;
    try {
      if (this.#isTooLarge(message)) {
        throw new Error(`it is larger than the link's wireFormat.maxFrameSize, ${maxFrameSize}`);
      }
      send(message);
    } catch (error) {
      // It could never cross, and would hold up all that follows it.
      warn(`cannot forward a message of ${formatDestination(message.destination)}, and rejects it`, error);
      const cause = { className: 'java.io.IOException', message: `Not forwarded: ${messageOf(error)}` };
      process.nextTick(() => this.#acknowledge(crossing, cause));
      return;
    }
    const { key } = crossing;
    if (key !== undefined && this.#recent.set(key, crossing).size > MAX_REMEMBERED) forgetOlderHalf(this.#recent);
    if (message.responseRequired) this.#unconfirmed.set(message.commandId, crossing);
    else process.nextTick(() => this.#acknowledge(crossing));
  }

  #isTooLarge(message: Message): boolean {
    const { maxFrameSize } = this.#options;
    return sizeOf(message) + MAX_HEADER_BYTES > maxFrameSize && encodeFrame(message).length > maxFrameSize;
  }

  /** The message keeps its id, by which the far broker knows a repeat. */
  #outbound(message: Message): Message {
    const { ownId, producerId, alwaysSyncSend } = this.#options;
    const copy = Message.create(message.bodyType, message);
    copy.producerId = producerId;
    copy.brokerPath = [...(message.brokerPath ?? []), ownId];
    copy.originalTransactionId ??= message.transactionId;
    copy.transactionId = null;
    copy.groupFirstForConsumer = false;
    copy.responseRequired = message.persistent || alwaysSyncSend;
    return copy;
  }

  #acknowledge({ receipts }: Crossing, poisonCause?: Throwable): void {
    for (const receipt of receipts.splice(0)) receipt.subscription.acknowledge(receipt, poisonCause);
  }

  #refused(crossing: Crossing, refusal: Throwable): void {
    const error = toBrokerError(refusal);
    const { destination } = crossing.receipts[0] as Receipt;
    if (crossing.key !== undefined) this.#recent.delete(crossing.key);
    // A reply whose requester has left.
    if (isTemporary(destination) && error.code === 'INVALID_DESTINATION') {
      this.#acknowledge(crossing, refusal);
      return;
    }
    this.#options.warn(`was refused a send to ${formatDestination(destination)}`, error);
    for (const { subscription } of crossing.receipts.splice(0)) subscription.keep();
  }
}
