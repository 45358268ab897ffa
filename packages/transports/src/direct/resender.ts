import { formatId, Message, MessageId, type ProducerId } from '@steadywire/openwire';
import type { Identity } from '../identity.ts';
import type { PendingSend } from '../sending/pending-send.ts';
import type { ResendPlan } from './dialect.ts';

/** Carries out resend plans on one connection. */
export class Resender {
  readonly #identity: Identity;
  /** One new producer for each old one: the broker's audits remember only so many. */
  readonly #successors = new Map<ProducerId, ProducerId>();

  constructor(identity: Identity) {
    this.#identity = identity;
  }

  /** Readies a send for its next writing. Returns the producer whose stored sequence it is to be checked against. */
  prepare(send: PendingSend, { checksSequence, hasNewId }: ResendPlan): ProducerId | undefined {
    const { message } = send;
    const { producerId, producerSequenceId } = message.messageId;
    // The broker's audits and index go by producer and sequence, while JMSMessageID shows the text. The text also tells
    // a consumer to look for the first copy.
    const messageId = MessageId.create({
      producerId: hasNewId ? this.#successorOf(producerId) : producerId,
      producerSequenceId,
      textView: formatId(message.messageId),
    });
    send.message = Message.create(message.bodyType, { ...message, messageId });
    return checksSequence ? producerId : undefined;
  }

  #successorOf(producerId: ProducerId): ProducerId {
    const successor = this.#successors.get(producerId) ?? this.#identity.newProducerId();
    this.#successors.set(producerId, successor);
    return successor;
  }
}
