import { type Message, sizeOf } from '@steadywire/openwire';
import type { DestinationPolicy } from '../config/index.ts';
import type { NewMessage, StoredMessage } from '../store/index.ts';

/** A message that lives in memory alone. */
export class Transient {
  /** Undefined once its last holder has let it go. */
  message: Message | undefined;
  holders = 0;
  readonly size: number;
  readonly priority: number;
  readonly expiresAt: number;
  readonly deliverAt: number;

  constructor(message: Message, deliverAt: number) {
    unpin(message);
    this.message = message;
    this.size = weightOf(message);
    this.priority = message.priority;
    this.expiresAt = message.expiration;
    this.deliverAt = deliverAt;
  }
}

function lengthOf(text: string | null | undefined): number {
  return text?.length ?? 0;
}

/** What a message counts for in memory. The size that producers' windows go by leaves out the headers. */
export function weightOf(message: Message): number {
  const { correlationId, type, groupId, userId, replyTo } = message;
  const headers = lengthOf(correlationId) + lengthOf(type) + lengthOf(groupId) + lengthOf(userId);
  return sizeOf(message) + headers + lengthOf(replyTo?.name);
}

/** Readies a message to be kept: as a view of a network chunk, it would keep the whole chunk alive, uncounted. */
export function unpin(message: Message): void {
  message.content = unpinned(message.content);
  message.marshalledProperties = unpinned(message.marshalledProperties);
}

function unpinned(bytes: Buffer | null): Buffer | null {
  return bytes && bytes.buffer.byteLength > bytes.length * 2 + Buffer.poolSize ? Buffer.from(bytes) : bytes;
}

/** A handle on a message in the broker's custody. A backlog consists of these alone. */
export type Held = Transient | StoredMessage;

/** What messages are kept in: a queue, one subscription to a topic, or the schedule. */
export interface Holder {
  /** Its name in the store, or null if it does not outlive the broker. */
  readonly owner: string | null;
  readonly policy: DestinationPolicy;
  /** Kept by `Custody`, from before a message is put until it is released. */
  readonly usage: { memory: number; store: number };
  put(held: Held): void;
}

/** A message, and where it is to be kept. */
export interface Copy {
  readonly message: Message;
  readonly holders: readonly Holder[];
  readonly deliverAt?: number;
  /** Who sent it, for the store to remember. */
  producer?: NewMessage['producer'];
}

/** One holder's hold on a message. */
export interface Hold {
  readonly held: Held;
  readonly holder: Holder;
}

export function hasExpired(expiresAt: number): boolean {
  return expiresAt > 0 && expiresAt < Date.now();
}
