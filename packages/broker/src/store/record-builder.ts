import { Writer } from '@steadywire/openwire';
import { checksum, frameRecord, RECORD_HEADER_BYTES } from './format.ts';
import type { Change, NewMessage } from './store.ts';

/** The first byte of each kind of entry. `add`, `remove` and `keep` refer to the record's latest `owners`. */
export const Tag = { owners: 1, add: 2, remove: 3, keep: 4, declare: 5, drop: 6, sequence: 7 } as const;

/** The size of an `add` entry, less the message. */
export const ADD_BYTES = 34;
/** The size of a `remove` or `keep` entry. */
export const REMOVE_BYTES = 9;

/** Encodes the entries of one record. */
export class RecordBuilder {
  readonly #writer: Writer;
  readonly #offset: number;
  readonly #sequences = new Map<string, number>();
  #owners: readonly string[] | undefined;

  /** `offset` is where in its file the record will lie, and `capacity` a guess at its size. */
  constructor(offset: number, capacity: number) {
    this.#offset = offset;
    this.#writer = new Writer(capacity + 1024);
    this.#writer.claim(RECORD_HEADER_BYTES);
  }

  /** Encodes a change. `nextId` is asked for the id of a new message. */
  change(change: Change, nextId: () => number): void {
    if (change.type === 'add') this.add(nextId(), change.message, change.message.bytes);
    else if (change.type === 'remove') this.#refer(Tag.remove, change.message.id, [change.owner]);
    else if (change.type === 'declare') this.declare(change.owner, change.bytes);
    else this.drop(change.owner);
  }

  /** Returns the offset in the file of the message's checksum, which its bytes follow. */
  add(id: number, message: Omit<NewMessage, 'bytes'>, bytes: Uint8Array): number {
    const writer = this.#writer;
    this.#refer(Tag.add, id, message.owners);
    writer.int8(message.priority);
    writer.int64(message.expiresAt);
    writer.int64(message.deliverAt);
    writer.int32(bytes.length);
    const offset = this.#offset + writer.position;
    writer.int32(checksum(bytes));
    writer.bytes(bytes);
    if (message.producer) this.sequence(message.producer.id, message.producer.sequence);
    return offset;
  }

  /** Says that a message has no owners but these. */
  keep(id: number, owners: readonly string[]): void {
    this.#refer(Tag.keep, id, owners);
  }

  declare(owner: string, bytes: Uint8Array): void {
    this.#named(Tag.declare, owner);
    this.#block(bytes);
  }

  drop(owner: string): void {
    this.#named(Tag.drop, owner);
  }

  sequence(producerId: string, sequence: number): void {
    this.#sequences.set(producerId, Math.max(sequence, this.#sequences.get(producerId) ?? sequence));
  }

  finish(): Buffer {
    for (const [producerId, sequence] of this.#sequences) {
      this.#named(Tag.sequence, producerId);
      this.#writer.int64(sequence);
    }
    return frameRecord(this.#writer.written, this.#offset);
  }

  #refer(tag: number, id: number, owners: readonly string[]): void {
    const latest = this.#owners;
    if (latest?.length !== owners.length || owners.some((owner: string, index: number) => owner !== latest[index])) {
      this.#named(Tag.owners, owners);
      this.#owners = owners;
    }
    this.#writer.int8(tag);
    this.#writer.int64(id);
  }

  // JSON, unlike bare UTF-8, keeps every string exact, even one with half a surrogate pair.
  #named(tag: number, names: string | readonly string[]): void {
    this.#writer.int8(tag);
    this.#block(Buffer.from(JSON.stringify(names)));
  }

  #block(bytes: Uint8Array): void {
    this.#writer.int32(bytes.length);
    this.#writer.bytes(bytes);
  }
}
