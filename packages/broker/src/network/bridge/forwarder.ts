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
import type { DemandSubscription, PendingAck } from './subscription.ts';

const MAX_REMEMBERED = 20_000;
/** More than all the headers that a message can have. */
const MAX_HEADER_BYTES = 1024 * 1024;

/** One message being forwarded, and the subscriptions that wait for its confirmation. */
interface Forward {
  /** Empty once the remote broker has responded. */
  readonly pendingAcks: PendingAck[];
  /** For a topic's message, its key in `#recent`. */
  readonly key: string | undefined;
  /** How many bridges it had crossed before this one. */
  readonly hops: number;
}

export interface ForwarderOptions {
  readonly ownId: BrokerId;
  readonly producerId: ProducerId;
  readonly alwaysSyncSend: boolean;
  readonly maxFrameSize: number;
  /** Gives a message its command id, and writes it to the remote broker. */
  send(message: Message): void;
  warn(what: string, cause: unknown): void;
}

/** Sends messages to the remote broker, and acknowledges each one here once it has been confirmed there. */
export class Forwarder {
  readonly #options: ForwarderOptions;
  readonly #unconfirmed = new Map<number, Forward>();
  /** The remote broker gives a topic's message to all of its subscribers, so one copy is sent however many want it. */
  readonly #recent = new Map<string, Forward>();

  constructor(options: ForwarderOptions) {
    this.#options = options;
  }

  /** False for a dead letter that cannot cross: to reject it once more would delete it. */
  accepts(message: Message): boolean {
    return !isDeadLetter(message) || !this.#isTooLarge(this.#outbound(message));
  }

  /** Called from within a dispatch, so any acknowledgement waits until that is over. */
  forward(subscription: DemandSubscription, message: Message): void {
    const { messageId, destination } = message;
    const pendingAck = subscription.take(messageId, destination);
    const key = isTopic(destination) ? `${formatSequenceId(messageId)} ${destination.name}` : undefined;
    const hops = message.brokerPath?.length ?? 0;
    const earlier = key === undefined ? undefined : this.#recent.get(key);
    // A copy that came by a shorter route has more hops left, and may reach brokers that the earlier one could not.
    if (!earlier || hops < earlier.hops) this.#send(this.#outbound(message), { pendingAcks: [pendingAck], key, hops });
    else if (earlier.pendingAcks.length > 0) earlier.pendingAcks.push(pendingAck);
    else process.nextTick(() => subscription.acknowledge(pendingAck));
  }

  /** Acknowledges a message that is not to cross after all. */
  skip(subscription: DemandSubscription, { messageId, destination }: Message): void {
    const pendingAck = subscription.take(messageId, destination);
    process.nextTick(() => subscription.acknowledge(pendingAck));
  }

  /** Handles the remote broker's response to a command. */
  settle(commandId: number, refusal: Throwable | null): void {
    const forward = this.#unconfirmed.get(commandId);
    if (!forward) return;
    this.#unconfirmed.delete(commandId);
    if (refusal) this.#refused(forward, refusal);
    else this.#acknowledge(forward);
  }

  #send(message: Message, forward: Forward): void {
    const { maxFrameSize, send, warn } = this.#options;
    try {
      if (this.#isTooLarge(message)) {
        throw new Error(`it is larger than the link's wireFormat.maxFrameSize, ${maxFrameSize}`);
      }
      send(message);
    } catch (error) {
      // The message can never be forwarded, and would block all that follow it.
      warn(`cannot forward a message of ${formatDestination(message.destination)}, and rejects it`, error);
      const cause = { className: 'java.io.IOException', message: `Not forwarded: ${messageOf(error)}` };
      process.nextTick(() => this.#acknowledge(forward, cause));
      return;
    }
    const { key } = forward;
    if (key !== undefined && this.#recent.set(key, forward).size > MAX_REMEMBERED) forgetOlderHalf(this.#recent);
    if (message.responseRequired) this.#unconfirmed.set(message.commandId, forward);
    else process.nextTick(() => this.#acknowledge(forward));
  }

  #isTooLarge(message: Message): boolean {
    const { maxFrameSize } = this.#options;
    return sizeOf(message) + MAX_HEADER_BYTES > maxFrameSize && encodeFrame(message).length > maxFrameSize;
  }

  /** The message keeps its id, by which the remote broker detects a duplicate. */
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

  #acknowledge({ pendingAcks }: Forward, poisonCause?: Throwable): void {
    for (const pendingAck of pendingAcks.splice(0)) pendingAck.subscription.acknowledge(pendingAck, poisonCause);
  }

  #refused(forward: Forward, refusal: Throwable): void {
    const error = toBrokerError(refusal);
    const { destination } = forward.pendingAcks[0] as PendingAck;
    if (forward.key !== undefined) this.#recent.delete(forward.key);
    // A reply whose requester has left can never be delivered, so it is not retried.
    if (isTemporary(destination) && error.code === 'INVALID_DESTINATION') {
      this.#acknowledge(forward, refusal);
      return;
    }
    this.#options.warn(`was refused a send to ${formatDestination(destination)}`, error);
    for (const { subscription } of forward.pendingAcks.splice(0)) subscription.retryLater();
  }
}
