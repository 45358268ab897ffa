import { formatDestination, type Message } from '@steadywire/openwire';
import type { Core } from '../core.ts';
import { type Hold, hasExpired, unpin, weightOf } from '../custody/held.ts';
import { type Done, refuse } from '../refusal.ts';
import { countPublished, type Routed, route, routeOnward } from '../routing/router.ts';
import type { User } from '../security.ts';
import { diskFull } from '../store/index.ts';
import { Parking } from './parking.ts';
import { Streams } from './streams.ts';
import type { Send, Transaction } from './transactions.ts';

const MIB = 1024 * 1024;
/** Past these, the client's link is not read until some of its sends have gone through. */
const MAX_WRITING = 16 * MIB;
const MAX_PARKED = 64 * MIB;
const MAX_PARKED_BY_ALL = 256 * MIB;
/** Composites and virtual topics multiply a send, and all of its copies are made at once. */
const MAX_COPIED = 1024 * MIB;

/** Takes in one client's messages: checks them, makes them wait for room, and gives them into custody. */
export class Intake {
  readonly parking: Parking;
  readonly #core: Core;
  readonly #user: User;
  readonly #streams: Streams;
  readonly #onProgress: () => void;
  /** Bytes of this client's sends that are on their way into custody. */
  #writing = 0;
  #parkedUnconfirmable = 0;
  /**
   * Once a send has been refused, the highest sequence stored no longer vouches for those below it. The client may
   * never hear of the refusal, and replay that send to the next broker, so this link leaves no more marks.
   */
  #hasRefused = false;
  /** Whether what the client sent over its former link has reached the disk, or has failed to. */
  #isPastSettled = false;

  constructor(core: Core, user: User, isReconnect: boolean, onProgress: () => void) {
    this.#core = core;
    this.#user = user;
    this.#streams = new Streams(core, user, isReconnect);
    this.#onProgress = onProgress;
    this.parking = new Parking(core.custody.space, onProgress);
    core.custody.afterWrites(() => {
      this.#isPastSettled = true;
    });
  }

  get isOverloaded(): boolean {
    const parked = this.parking.bytes;
    if (parked > 0 && this.#core.custody.space.parked > MAX_PARKED_BY_ALL) return true;
    return parked > MAX_PARKED || this.#writing > MAX_WRITING;
  }

  /** Whether a send is parked that asked for no answer, and whose sender thus takes it for made. */
  get hasParkedUnconfirmable(): boolean {
    return this.#parkedUnconfirmable > 0;
  }

  /** Notes that a send was refused, here or before it got here. */
  noteRefusal(): void {
    this.#hasRefused = true;
  }

  send(message: Message, transaction: Transaction | undefined, done: Done): void {
    const send = { message, stream: this.#streams.of(message) };
    const unconfirmable = message.responseRequired || transaction ? 0 : 1;
    message.brokerInTime = Date.now();
    message.responseRequired = false;
    message.redeliveryCounter = 0;
    message.priority = Math.min(Math.max(message.priority, 0), 9);
    if (this.#core.config.populateJMSXUserID) message.userId = this.#user.name;
    if (this.parking.isEmpty && this.#attempt(send, transaction, done) === undefined) return;
    unpin(message);
    this.#parkedUnconfirmable += unconfirmable;
    this.parking.run({
      keys: transaction ? [...send.stream.names, transaction.key] : send.stream.names,
      size: weightOf(message),
      attempt: () => {
        const deadline = this.#attempt(send, transaction, done);
        if (deadline === undefined) this.#parkedUnconfirmable -= unconfirmable;
        return deadline;
      },
    });
  }

  /**
   * Room was checked as each message was sent, so a commit never waits for it.
   * `vouches` says that no earlier transacted send has been left behind, which the client might yet replay.
   */
  commit(transaction: Transaction, vouches: boolean, done: Done): void {
    transaction.checkSound();
    const sends = transaction.sends.filter(({ message, stream }) => !stream.isReplay(message));
    const copies = sends.flatMap((send) => this.#route(send, vouches));
    this.#take(sends, copies, transaction.holds, done);
  }

  close(): void {
    this.parking.clear();
    this.#streams.close();
  }

  /** Takes or refuses a send, or else tells until when it will wait, as a parked `Step` does. */
  #attempt(send: Send, transaction: Transaction | undefined, done: Done): number | undefined {
    const { message, stream } = send;
    try {
      const isReplay = stream.isReplay(message);
      if (isReplay && !this.#isPastSettled) return Number.POSITIVE_INFINITY;
      if (isReplay && !transaction) {
        this.#confirmReplay(send, done);
        return undefined;
      }
      const copies = this.#route(send, !transaction);
      const deadline = this.#waitForRoom(message, copies);
      if (deadline !== undefined) return deadline;
      if (transaction) {
        unpin(message);
        transaction.addSend(send);
        done();
      } else {
        this.#take([send], copies, undefined, done);
      }
    } catch (error) {
      done(error);
    }
    return undefined;
  }

  #route(send: Send, vouches: boolean): Routed[] {
    const copies = this.#copiesOf(send);
    const producer = vouches && !this.#hasRefused ? send.stream.markFor(send.message) : undefined;
    if (producer) for (const copy of copies) copy.producer = producer;
    return copies;
  }

  #copiesOf({ message, stream }: Send): Routed[] {
    const { targets } = stream;
    if (hasExpired(message.expiration)) return this.#core.deadLetters.inPlaceOf(route(this.#core, message, targets));
    if (stream.isEcho(message)) return routeOnward(this.#core, message, targets);
    const postponed = this.#core.schedule.postpone(message);
    return postponed ? [postponed] : route(this.#core, message, targets);
  }

  /** Until when a message may wait, or undefined if it fits. Throws if it may wait no longer. */
  #waitForRoom(message: Message, copies: readonly Routed[]): number | undefined {
    const obstacle = this.#core.custody.obstacleTo(copies);
    if (!obstacle) return undefined;
    const { policy } = obstacle.holder;
    const { limits } = this.#core.config;
    const timeout = policy.sendFailIfNoSpaceAfterTimeout ?? limits.sendFailIfNoSpaceAfterTimeout;
    const deadline = timeout > 0 ? message.brokerInTime + timeout : Number.POSITIVE_INFINITY;
    if (!(policy.sendFailIfNoSpace ?? limits.sendFailIfNoSpace) && Date.now() < deadline) return deadline;
    refuse(
      'BROKER_FULL',
      `The ${obstacle.limit} limit is reached for ${formatDestination(obstacle.message.destination)}`,
    );
  }

  #take(sends: readonly Send[], add: readonly Routed[], remove: readonly Hold[] | undefined, done: Done): void {
    let size = 0;
    for (const { message } of add) size += weightOf(message);
    if (size > MAX_COPIED) refuse('BROKER_FULL', 'One send or transaction may come to 1 GiB at most, with its copies');
    const finish: Done = (error) => {
      this.#writing -= size;
      if (error) for (const send of sends) send.stream.remember(send.message, 'delete');
      else countPublished(add);
      done(error);
      this.#onProgress();
    };
    const isOrdered = this.#writing > 0;
    this.#writing += size;
    for (const send of sends) send.stream.remember(send.message, 'add');
    try {
      this.#core.custody.transfer({ add, remove, isOrdered }, finish);
    } catch (error) {
      finish(error);
    }
  }

  /** The first copy may still be on its way to the disk, and may yet fail to get there. */
  #confirmReplay({ message, stream }: Send, done: Done): void {
    this.#core.custody.afterWrites(() => {
      done(stream.isReplay(message) ? undefined : diskFull());
    });
  }
}
