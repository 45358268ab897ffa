import { SteadywireError } from '@steadywire/errors';
import { decodeFrame, type Message, Writer, writeFrame } from '@steadywire/openwire';
import type { BrokerConfig } from '../config/index.ts';
import type { Done } from '../refusal.ts';
import { type Change, diskFull, type Store, type StoredMessage } from '../store/index.ts';
import { startTimer } from '../timers.ts';
import {
  type MessageContainer,
  type MessageCopy,
  type MessageEntry,
  type MessageReference,
  TransientMessage,
} from './reference.ts';
import { SystemUsage } from './system-usage.ts';

const MAX_SCRATCH_BYTES = 256 * 1024;
const RETRY_DELAY = 1000;

/** Changes to what the broker holds, made all together or not at all. */
export interface MessageUpdate {
  readonly add?: readonly MessageCopy[];
  readonly remove?: readonly MessageEntry[];
  /** Whether it must wait for earlier updates, even if it needs no disk itself. */
  readonly isOrdered?: boolean;
}

/** The containers that keep one message in memory, or those that keep `size` bytes of it in the store. */
interface Addition {
  readonly containers: readonly MessageContainer[];
  readonly transient: TransientMessage | undefined;
  readonly size: number;
}

/** Adds messages to containers and removes them, keeping the store and the usage counts in step. */
export class MessageManager {
  readonly systemUsage: SystemUsage;
  readonly #store: Store;
  readonly #hasDisk: boolean;
  readonly #onFailure: (error: unknown) => void;
  #scratch = new Writer();
  #writesUnderWay = 0;
  /** Set once a read has failed. No later message may overtake that one, and it must stay for the next start. */
  #isUnreadable = false;
  /** Removals that have not been written yet, or that a full disk refused. They go ahead of the next write. */
  #pendingRemovals: Change[] = [];
  #retry: NodeJS.Timeout | undefined;
  /** How often a full disk has refused even a removal. */
  #refusedRemovals = 0;

  /** `onFailure` is called if the store can no longer be trusted. No pending callback is called after that. */
  constructor(config: BrokerConfig, store: Store, onFailure: (error: unknown) => void) {
    this.systemUsage = new SystemUsage(config.limits, store);
    this.#store = store;
    this.#hasDisk = config.dataDir !== undefined;
    this.#onFailure = onFailure;
  }

  /** The first container that has no space for its copy, and the limit that it has reached. */
  findLimitReached(
    copies: readonly MessageCopy[],
  ): { container: MessageContainer; message: Message; limit: string } | undefined {
    for (const { message, containers } of copies) {
      for (const container of containers) {
        const limit = this.systemUsage.limitReached(container, this.#isStored(message, container));
        if (limit) return { container, message, limit };
      }
    }
    return undefined;
  }

  /** Consumers see what is added only once it is durable. Throws, with nothing changed, if it cannot be encoded. */
  update({ add = [], remove = [], isOrdered = false }: MessageUpdate, done: Done): void {
    const changes: Change[] = [];
    const additions: Addition[] = [];
    for (const copy of add) this.#prepare(copy, changes, additions);
    for (const entry of remove) this.#prepareRemoval(entry, changes);
    for (const addition of additions) this.#reserve(addition, 1);
    const finish = (error: unknown, stored: readonly StoredMessage[]): void => {
      if (error) for (const addition of additions) this.#reserve(addition, -1);
      else this.#distribute(additions, stored, remove);
      done(error);
    };
    if (changes.length > 0 || (isOrdered && this.#writesUnderWay > 0)) this.#write(changes, finish);
    else finish(undefined, []);
  }

  /** Removes a message from a container at once. The removal is written to the store a moment later. */
  release(reference: MessageReference, container: MessageContainer): void {
    this.#freeUsage({ reference, container });
    if (reference instanceof TransientMessage || this.#isUnreadable) return;
    if (this.#pendingRemovals.length === 0) process.nextTick(this.#flushRemovals);
    this.#prepareRemoval({ reference, container }, this.#pendingRemovals);
  }

  /** Puts a message that was in the store at the start into its container. */
  recover(reference: StoredMessage, container: MessageContainer): void {
    container.usage.store += reference.size;
    this.systemUsage.storedEntries++;
    container.put(reference);
  }

  /** Keeps or deletes a record about an owner. */
  record(change: Change & { type: 'declare' | 'drop' }, done: Done = () => {}): void {
    this.#write([change], (error) => {
      if (error && change.type === 'drop') this.#refusedRemovals++;
      done(error);
    });
  }

  /** Calls back once everything asked of the store so far has been done. */
  afterWrites(callback: () => void): void {
    if (this.#writesUnderWay === 0 && this.#pendingRemovals.length === 0) callback();
    else this.#write([], () => callback());
  }

  /** The same, but fails unless all that has been released or dropped so far is gone from the store. */
  afterRemovals(done: Done): void {
    const refusedRemovals = this.#refusedRemovals;
    this.afterWrites(() => done(this.#refusedRemovals > refusedRemovals ? diskFull() : undefined));
  }

  /** The message, or undefined if the container has released it or the store has failed. */
  load(reference: MessageReference, container: MessageContainer): Message | undefined {
    if (reference instanceof TransientMessage) return reference.message;
    if (this.#isUnreadable || !reference.owners.includes(container.owner as string)) return undefined;
    try {
      return decodeFrame(this.#store.read(reference)) as Message;
    } catch (error) {
      this.#isUnreadable = true;
      this.#onFailure(error);
      return undefined;
    }
  }

  /** Whether this container would keep this message in the store, and not in memory. */
  #isStored(message: Message, container: MessageContainer): boolean {
    return this.#hasDisk && message.persistent && container.owner !== null;
  }

  #prepare(copy: MessageCopy, changes: Change[], additions: Addition[]): void {
    const { message, containers, deliverAt = 0, producer } = copy;
    const onDisk = containers.filter((container) => this.#isStored(message, container));
    if (onDisk.length > 0) {
      const bytes = this.#encode(message);
      const owners = onDisk.map(({ owner }) => owner as string);
      const { priority, expiration: expiresAt } = message;
      changes.push({ type: 'add', message: { bytes, owners, priority, expiresAt, deliverAt, producer } });
      additions.push({ containers: onDisk, transient: undefined, size: bytes.length });
    }
    if (onDisk.length === containers.length) return;
    const transient = new TransientMessage(message, deliverAt);
    const inMemory =
      onDisk.length === 0 ? containers : containers.filter((container) => !this.#isStored(message, container));
    additions.push({ containers: inMemory, transient, size: transient.size });
  }

  #prepareRemoval({ reference, container }: MessageEntry, changes: Change[]): void {
    if (!(reference instanceof TransientMessage))
      changes.push({ type: 'remove', message: reference, owner: container.owner as string });
  }

  #encode(message: Message): Buffer {
    const scratch = this.#scratch;
    scratch.position = 0;
    writeFrame(scratch, message);
    if (scratch.buffer.length <= MAX_SCRATCH_BYTES) return Buffer.from(scratch.written);
    this.#scratch = new Writer();
    return scratch.written;
  }

  #reserve({ containers, transient, size }: Addition, sign: 1 | -1): void {
    if (transient) {
      transient.referenceCount = containers.length;
      this.systemUsage.memory += sign * size;
      for (const { usage } of containers) usage.memory += sign * size;
    } else {
      this.systemUsage.writing += sign * size;
      this.systemUsage.storedEntries += sign * containers.length;
      for (const { usage } of containers) usage.store += sign * size;
    }
  }

  #distribute(
    additions: readonly Addition[],
    stored: readonly StoredMessage[],
    removed: readonly MessageEntry[],
  ): void {
    for (const entry of removed) this.#freeUsage(entry);
    let index = 0;
    for (const { containers, transient, size } of additions) {
      if (!transient) this.systemUsage.writing -= size;
      const reference = transient ?? (stored[index++] as StoredMessage);
      for (const container of containers) container.put(reference);
    }
  }

  #freeUsage({ reference, container }: MessageEntry): void {
    if (reference instanceof TransientMessage) {
      container.usage.memory -= reference.size;
      if (--reference.referenceCount === 0) {
        reference.message = undefined;
        this.systemUsage.memory -= reference.size;
      }
    } else {
      container.usage.store -= reference.size;
      this.systemUsage.storedEntries--;
    }
    this.systemUsage.freed();
  }

  readonly #flushRemovals = (): void => {
    const removals = this.#pendingRemovals;
    if (removals.length === 0) return;
    this.#pendingRemovals = [];
    this.#write(removals, (error) => {
      if (!error) return;
      this.#refusedRemovals++;
      this.#pendingRemovals = this.#pendingRemovals.concat(removals);
      this.#retry = this.#retry?.refresh() ?? startTimer(RETRY_DELAY, this.#flushRemovals);
    });
  };

  #write(changes: readonly Change[], done: (error: unknown, stored: readonly StoredMessage[]) => void): void {
    this.#flushRemovals();
    this.#writesUnderWay++;
    const settle = (error: unknown, stored: readonly StoredMessage[] = []): void => {
      this.#writesUnderWay--;
      if (error && !(error instanceof SteadywireError && error.code === 'BROKER_FULL')) throw error;
      done(error, stored);
      this.systemUsage.freed();
    };
    this.#store
      .write(changes)
      .then((stored) => settle(undefined, stored), settle)
      .catch(this.#onFailure);
  }
}
