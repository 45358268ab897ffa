import { type Message, sizeOf } from '@steadywire/openwire';
import type { DestinationPolicy } from '../config/index.ts';
import type { NewMessage, StoredMessage } from '../store/index.ts';

/** A message that lives in memory alone. */
export class TransientMessage {
  /** Undefined once its last container has released it. */
  message: Message | undefined;
  referenceCount = 0;
  readonly size: number;
  readonly priority: number;
  readonly expiresAt: number;
  readonly deliverAt: number;

  constructor(message: Message, deliverAt: number) {
    detachBuffers(message);
    this.message = message;
    this.size = memorySizeOf(message);
    this.priority = message.priority;
    this.expiresAt = message.expiration;
    this.deliverAt = deliverAt;
  }
}

function lengthOf(text: string | null | undefined): number {
  return text?.length ?? 0;
}

/** What a message counts for in memory. The size that producers' windows go by leaves out the headers. */
export function memorySizeOf(message: Message): number {
  const { correlationId, type, groupId, userId, replyTo } = message;
  const headers = lengthOf(correlationId) + lengthOf(type) + lengthOf(groupId) + lengthOf(userId);
  return sizeOf(message) + headers + lengthOf(replyTo?.name);
}

/** Copies a message's bytes if they are views of a large network chunk, which they would keep alive uncounted. */
export function detachBuffers(message: Message): void {
  message.content = detached(message.content);
  message.marshalledProperties = detached(message.marshalledProperties);
}

function detached(bytes: Buffer | null): Buffer | null {
  return bytes && bytes.buffer.byteLength > bytes.length * 2 + Buffer.poolSize ? Buffer.from(bytes) : bytes;
}

/** A handle on a message in memory or in the store. Queues keep these, and load a message to dispatch it. */
export type MessageReference = TransientMessage | StoredMessage;

/** What messages are kept in: a queue, one subscription to a topic, or the scheduler. */
export interface MessageContainer {
  /** Its name in the store, or null if it does not outlive the broker. */
  readonly owner: string | null;
  readonly policy: DestinationPolicy;
  /** Bytes in use. `MessageManager` counts a message from before it is put until it is released. */
  readonly usage: { memory: number; store: number };
  put(reference: MessageReference): void;
}

/** A message, and where it is to be kept. */
export interface MessageCopy {
  readonly message: Message;
  readonly containers: readonly MessageContainer[];
  readonly deliverAt?: number;
  /** The high-water mark that the store raises with this message. */
  producer?: NewMessage['producer'];
}

/** One message in one container. */
export interface MessageEntry {
  readonly reference: MessageReference;
  readonly container: MessageContainer;
}

export function hasExpired(expiresAt: number): boolean {
  return expiresAt > 0 && expiresAt < Date.now();
}
