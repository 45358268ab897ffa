import { notHeld, storeClosed } from './errors.ts';
import { Sequences } from './sequences.ts';
import type { Change, NewMessage, Store, StoredMessage } from './store.ts';

interface Held extends StoredMessage {
  owners: readonly string[];
  readonly bytes: Buffer;
}

/** A store that ends with its process. */
export class MemoryStore implements Store {
  bytes = 0;
  readonly declared = new Map<string, Uint8Array>();
  readonly #messages = new Map<number, Held>();
  readonly #sequences = new Sequences();
  #nextId = 1;
  #closed = false;

  messages(): Iterable<StoredMessage> {
    return this.#messages.values();
  }

  async write(changes: readonly Change[]): Promise<StoredMessage[]> {
    if (this.#closed) throw storeClosed();
    const added: StoredMessage[] = [];
    for (const change of changes) {
      if (change.type === 'add') added.push(this.#add(change.message));
      else if (change.type === 'remove') this.#release(this.#messages.get(change.message.id), change.owner);
      else if (change.type === 'declare') this.declared.set(change.owner, Buffer.from(change.bytes));
      else this.#drop(change.owner);
    }
    return added;
  }

  read({ id }: StoredMessage): Buffer {
    if (this.#closed) throw storeClosed();
    const held = this.#messages.get(id);
    if (!held) throw notHeld(id);
    return held.bytes;
  }

  highestSequence(producerId: string): number {
    return this.#sequences.get(producerId);
  }

  async close(): Promise<void> {
    this.#closed = true;
  }

  #add({ bytes, owners, priority, expiresAt, deliverAt, producer }: NewMessage): Held {
    // Copied, because a view would keep alive the whole chunk that it arrived in.
    const copy = Buffer.from(bytes);
    const held = { id: this.#nextId++, owners, priority, expiresAt, deliverAt, size: copy.length, bytes: copy };
    if (producer) this.#sequences.raise(producer.id, producer.sequence);
    if (owners.length > 0) {
      this.#messages.set(held.id, held);
      this.bytes += held.size;
    }
    return held;
  }

  #release(held: Held | undefined, owner: string): void {
    if (!held?.owners.includes(owner)) return;
    held.owners = held.owners.filter((other: string) => other !== owner);
    if (held.owners.length > 0) return;
    this.#messages.delete(held.id);
    this.bytes -= held.size;
  }

  #drop(owner: string): void {
    this.declared.delete(owner);
    for (const held of this.#messages.values()) this.#release(held, owner);
  }
}
