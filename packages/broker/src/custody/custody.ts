import { SteadywireError } from '@steadywire/errors';
import { decodeFrame, type Message, Writer, writeFrame } from '@steadywire/openwire';
import type { BrokerConfig } from '../config/index.ts';
import type { Done } from '../refusal.ts';
import { type Change, diskFull, type Store, type StoredMessage } from '../store/index.ts';
import { startTimer } from '../timers.ts';
import { type Copy, type Held, type Hold, type Holder, Transient } from './held.ts';
import { Space } from './space.ts';

const MAX_SCRATCH_BYTES = 256 * 1024;
const RETRY_DELAY = 1000;

/** Changes to what the broker holds, made all together or not at all. */
export interface Transfer {
  readonly add?: readonly Copy[];
  readonly remove?: readonly Hold[];
  /** Whether it must wait for earlier transfers, even if it needs no disk itself. */
  readonly isOrdered?: boolean;
}

/** Some holders of one message: those that keep it in memory, or those that keep `size` bytes of it in the store. */
interface Arrival {
  readonly holders: readonly Holder[];
  readonly transient: Transient | undefined;
  readonly size: number;
}

/** Takes messages in and lets them go, keeping the store, the holders and the count of space in step. */
export class Custody {
  readonly space: Space;
  readonly #store: Store;
  readonly #hasDisk: boolean;
  readonly #onFailure: (error: unknown) => void;
  #scratch = new Writer();
  #writesUnderWay = 0;
  /** Once a read has failed, no message may overtake that one, and it must stay for the next start. */
  #isUnreadable = false;
  /** Removals that the store has yet to be asked for, or has refused. They go ahead of the next write. */
  #owed: Change[] = [];
  #retry: NodeJS.Timeout | undefined;
  /** How often a full disk has refused even a removal. */
  #refusals = 0;

  /** `onFailure` hears of a store that can no longer be trusted. Nobody is then answered. */
  constructor(config: BrokerConfig, store: Store, onFailure: (error: unknown) => void) {
    this.space = new Space(config.limits, store);
    this.#store = store;
    this.#hasDisk = config.dataDir !== undefined;
    this.#onFailure = onFailure;
  }

  /** The first holder that has no room for its copy, and the limit that it has reached. */
  obstacleTo(copies: readonly Copy[]): { holder: Holder; message: Message; limit: string } | undefined {
    for (const { message, holders } of copies) {
      for (const holder of holders) {
        const limit = this.space.limitReached(holder, this.#isStored(message, holder));
        if (limit) return { holder, message, limit };
      }
    }
    return undefined;
  }

  /** Consumers see what is added only once it is durable. Throws, with nothing changed, if it cannot be encoded. */
  transfer({ add = [], remove = [], isOrdered = false }: Transfer, done: Done): void {
    const changes: Change[] = [];
    const arrivals: Arrival[] = [];
    for (const copy of add) this.#prepare(copy, changes, arrivals);
    for (const hold of remove) this.#prepareRemoval(hold, changes);
    for (const arrival of arrivals) this.#reserve(arrival, 1);
    const finish = (error: unknown, stored: readonly StoredMessage[]): void => {
      if (error) for (const arrival of arrivals) this.#reserve(arrival, -1);
      else this.#hand(arrivals, stored, remove);
      done(error);
    };
    if (changes.length > 0 || (isOrdered && this.#writesUnderWay > 0)) this.#write(changes, finish);
    else finish(undefined, []);
  }

  /** Lets go of a message at once. The store learns of it a moment later. */
  release(held: Held, holder: Holder): void {
    this.#discharge({ held, holder });
    if (held instanceof Transient || this.#isUnreadable) return;
    if (this.#owed.length === 0) process.nextTick(this.#payOwed);
    this.#prepareRemoval({ held, holder }, this.#owed);
  }

  /** Takes a message that the store held at the start. */
  recover(held: StoredMessage, holder: Holder): void {
    holder.usage.store += held.size;
    this.space.storedHolds++;
    holder.put(held);
  }

  /** Keeps or deletes a record about an owner. */
  record(change: Change & { type: 'declare' | 'drop' }, done: Done = () => {}): void {
    this.#write([change], (error) => {
      if (error && change.type === 'drop') this.#refusals++;
      done(error);
    });
  }

  /** Calls back once everything asked of the store so far has been done. */
  afterWrites(callback: () => void): void {
    if (this.#writesUnderWay === 0 && this.#owed.length === 0) callback();
    else this.#write([], () => callback());
  }

  /** The same, but fails unless all that has been released or dropped so far is gone from the store. */
  afterRemovals(done: Done): void {
    const refusals = this.#refusals;
    this.afterWrites(() => done(this.#refusals > refusals ? diskFull() : undefined));
  }

  /** The message, or undefined if the holder has let it go or the store has failed. */
  load(held: Held, holder: Holder): Message | undefined {
    if (held instanceof Transient) return held.message;
    if (this.#isUnreadable || !held.owners.includes(holder.owner as string)) return undefined;
    try {
      return decodeFrame(this.#store.read(held)) as Message;
    } catch (error) {
      this.#isUnreadable = true;
      this.#onFailure(error);
      return undefined;
    }
  }

  /** Whether this holder would keep this message in the store, and not in memory. */
  #isStored(message: Message, holder: Holder): boolean {
    return this.#hasDisk && message.persistent && holder.owner !== null;
  }

  #prepare(copy: Copy, changes: Change[], arrivals: Arrival[]): void {
    const { message, holders, deliverAt = 0, producer } = copy;
    const onDisk = holders.filter((holder) => this.#isStored(message, holder));
    if (onDisk.length > 0) {
      const bytes = this.#encode(message);
      const owners = onDisk.map(({ owner }) => owner as string);
      const { priority, expiration: expiresAt } = message;
      changes.push({ type: 'add', message: { bytes, owners, priority, expiresAt, deliverAt, producer } });
      arrivals.push({ holders: onDisk, transient: undefined, size: bytes.length });
    }
    if (onDisk.length === holders.length) return;
    const transient = new Transient(message, deliverAt);
    const inMemory = onDisk.length === 0 ? holders : holders.filter((holder) => !this.#isStored(message, holder));
    arrivals.push({ holders: inMemory, transient, size: transient.size });
  }

  #prepareRemoval({ held, holder }: Hold, changes: Change[]): void {
    if (!(held instanceof Transient)) changes.push({ type: 'remove', message: held, owner: holder.owner as string });
  }

  #encode(message: Message): Buffer {
    const scratch = this.#scratch;
    scratch.position = 0;
    writeFrame(scratch, message);
    if (scratch.buffer.length <= MAX_SCRATCH_BYTES) return Buffer.from(scratch.written);
    this.#scratch = new Writer();
    return scratch.written;
  }

  #reserve({ holders, transient, size }: Arrival, sign: 1 | -1): void {
    if (transient) {
      transient.holders = holders.length;
      this.space.memory += sign * size;
      for (const { usage } of holders) usage.memory += sign * size;
    } else {
      this.space.writing += sign * size;
      this.space.storedHolds += sign * holders.length;
      for (const { usage } of holders) usage.store += sign * size;
    }
  }

  #hand(arrivals: readonly Arrival[], stored: readonly StoredMessage[], removed: readonly Hold[]): void {
    for (const hold of removed) this.#discharge(hold);
    let index = 0;
    for (const { holders, transient, size } of arrivals) {
      if (!transient) this.space.writing -= size;
      const held = transient ?? (stored[index++] as StoredMessage);
      for (const holder of holders) holder.put(held);
    }
  }

  #discharge({ held, holder }: Hold): void {
    if (held instanceof Transient) {
      holder.usage.memory -= held.size;
      if (--held.holders === 0) {
        held.message = undefined;
        this.space.memory -= held.size;
      }
    } else {
      holder.usage.store -= held.size;
      this.space.storedHolds--;
    }
    this.space.freed();
  }

  readonly #payOwed = (): void => {
    const removals = this.#owed;
    if (removals.length === 0) return;
    this.#owed = [];
    this.#write(removals, (error) => {
      if (!error) return;
      this.#refusals++;
      this.#owed = this.#owed.concat(removals);
      this.#retry = this.#retry?.refresh() ?? startTimer(RETRY_DELAY, this.#payOwed);
    });
  };

  #write(changes: readonly Change[], done: (error: unknown, stored: readonly StoredMessage[]) => void): void {
    this.#payOwed();
    this.#writesUnderWay++;
    const settle = (error: unknown, stored: readonly StoredMessage[] = []): void => {
      this.#writesUnderWay--;
      if (error && !(error instanceof SteadywireError && error.code === 'BROKER_FULL')) throw error;
      done(error, stored);
      this.space.freed();
    };
    this.#store
      .write(changes)
      .then((stored) => settle(undefined, stored), settle)
      .catch(this.#onFailure);
  }
}
