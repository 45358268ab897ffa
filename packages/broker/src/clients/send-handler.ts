import { type Destination, formatDestination, type Message } from '@steadywire/openwire';
import type { BrokerConfig } from '../config/index.ts';
import type { MessageManager } from '../messages/message-manager.ts';
import { detachBuffers, hasExpired, type MessageEntry, memorySizeOf } from '../messages/reference.ts';
import { type Done, refuse } from '../refusal.ts';
import type { DeadLetters } from '../routing/dead-letters.ts';
import { countPublished, type RoutedCopy, type Router } from '../routing/router.ts';
import type { JobScheduler } from '../routing/scheduler.ts';
import type { SchedulerManagement } from '../routing/scheduler-management.ts';
import type { StatisticsPlugin } from '../routing/statistics.ts';
import type { User } from '../security.ts';
import { diskFull } from '../store/index.ts';
import { BlockedSends } from './blocked-sends.ts';
import type { ProducerExchanges } from './producer-exchange.ts';
import type { BrokerTransaction, Send } from './transactions.ts';

const MIB = 1024 * 1024;
/** Past these, the client's link is not read until some of its sends have gone through. */
const MAX_WRITING = 16 * MIB;
const MAX_BLOCKED = 64 * MIB;
const MAX_BLOCKED_BY_ALL = 256 * MIB;
const MAX_BARRIERS = 10_000;
/** Composites and virtual topics multiply a send, and all of its copies are made at once. */
const MAX_COPIED = 1024 * MIB;

export interface SendParts {
  readonly config: Pick<BrokerConfig, 'limits' | 'populateJMSXUserID'>;
  readonly messages: MessageManager;
  readonly router: Router;
  readonly scheduler: JobScheduler;
  readonly management: SchedulerManagement;
  readonly statistics: StatisticsPlugin;
  readonly deadLetters: DeadLetters;
  readonly exchanges: ProducerExchanges;
}

/** Handles one connection's sends: drops duplicates, applies producer flow control, then routes and stores the rest. */
export class SendHandler {
  readonly blockedSends: BlockedSends;
  readonly #parts: SendParts;
  readonly #user: User;
  readonly #onProgress: () => void;
  /** Bytes of this connection's sends that are being stored. */
  #writing = 0;
  /** How many sends are blocked that asked for no response. */
  readonly #blockedAsyncSends = { plain: 0, transacted: 0 };
  /** The callbacks of `afterTransactedSends` that wait. */
  readonly #barriers: Done[] = [];
  /**
   * Once a send has been refused, the highest stored sequence no longer stands for the lower ones. The client may miss
   * the refusal and resend that message to the next broker, so this link stops raising the high-water marks.
   */
  #hasRefused = false;
  /** Whether the sends of the client's previous link have reached the disk, or have failed to. */
  #arePreviousWritesDone = false;

  constructor(parts: SendParts, user: User, onProgress: () => void) {
    this.#parts = parts;
    this.#user = user;
    this.#onProgress = onProgress;
    this.blockedSends = new BlockedSends(parts.messages.systemUsage, onProgress);
    parts.messages.afterWrites(() => {
      this.#arePreviousWritesDone = true;
    });
  }

  get isOverloaded(): boolean {
    const blocked = this.blockedSends.bytes;
    if (blocked > 0 && this.#parts.messages.systemUsage.blocked > MAX_BLOCKED_BY_ALL) return true;
    return blocked > MAX_BLOCKED || this.#writing > MAX_WRITING || this.#barriers.length > MAX_BARRIERS;
  }

  /** Whether a send is blocked that asked for no response, which its sender therefore counts as sent. */
  get hasBlockedAsyncSends(): boolean {
    return this.#blockedAsyncSends.plain > 0;
  }

  /** Notes that a send was refused, here or before it got here. Only a persistent one is ever checked against a mark. */
  noteRefusal({ persistent }: Message): void {
    this.#hasRefused ||= persistent;
  }

  /** Whether the scheduler would take a message, so that no destination sees it now. Throws if it would refuse it. */
  isForScheduler(message: Message): boolean {
    const { management, scheduler } = this.#parts;
    return management.isRequest(message) || scheduler.jobFor(message) !== undefined;
  }

  firstDestinationOf(message: Message): Destination {
    return this.#parts.router.firstDestinationOf(message);
  }

  /**
   * Calls back once the transactions have taken their async sends, and earlier writes are done. ActiveMQ stops reading
   * a link while such a send waits for space, so a client takes a later response to mean that none waits. Any other
   * blocked send is overtaken, there as here.
   */
  afterTransactedSends(done: Done): void {
    if (this.#blockedAsyncSends.transacted > 0) this.#barriers.push(done);
    else this.#parts.messages.afterWrites(done);
  }

  send(message: Message, transaction: BrokerTransaction | undefined, done: Done): void {
    const { config, exchanges, management, statistics } = this.#parts;
    const send = { message, exchange: exchanges.of(message) };
    const service = statistics.isRequest(message) ? statistics : management.isRequest(message) && management;
    if (service) {
      service.handle(message, this.#user, done);
      return;
    }
    const isAsync = !message.responseRequired;
    message.brokerInTime = Date.now();
    message.responseRequired = false;
    message.redeliveryCounter = 0;
    message.priority = Math.min(Math.max(message.priority, 0), 9);
    if (config.populateJMSXUserID) message.userId = this.#user.name;
    if (this.blockedSends.isEmpty && this.#attempt(send, transaction, done) === undefined) return;
    detachBuffers(message);
    const kind = transaction ? 'transacted' : 'plain';
    if (isAsync) this.#blockedAsyncSends[kind]++;
    this.blockedSends.run({
      keys: transaction ? [...send.exchange.names, transaction.key] : send.exchange.names,
      size: memorySizeOf(message),
      attempt: () => {
        // One that asked for a response goes on waiting, since its response tells the client that there is space.
        const isAbandoned = isAsync && transaction?.isRolledBack;
        if (isAbandoned) this.noteRefusal(message);
        const deadline = isAbandoned ? void done() : this.#attempt(send, transaction, done);
        if (deadline === undefined && isAsync) this.#onUnblocked(kind);
        return deadline;
      },
    });
  }

  /**
   * The limits were checked as each message was sent, so a commit never waits for space. `raisesMarks` must be false
   * while an earlier transacted send is uncommitted, since the client may yet resend it.
   */
  commit(transaction: BrokerTransaction, raisesMarks: boolean, done: Done): void {
    transaction.checkCanCommit();
    const sends = transaction.sends.filter(({ message, exchange }) => !exchange.isDuplicate(message));
    const copies = sends.flatMap((send) => this.#route(send, raisesMarks));
    this.#store(sends, copies, transaction.acknowledgedEntries, done);
  }

  close(): void {
    this.blockedSends.clear();
    this.#parts.exchanges.close();
  }

  #onUnblocked(kind: 'plain' | 'transacted'): void {
    this.#blockedAsyncSends[kind]--;
    if (this.#blockedAsyncSends.transacted > 0) return;
    for (const done of this.#barriers.splice(0)) this.#parts.messages.afterWrites(done);
  }

  /** Accepts or refuses a send, or else returns the time until which it may stay blocked. */
  #attempt(send: Send, transaction: BrokerTransaction | undefined, done: Done): number | undefined {
    const { message, exchange } = send;
    try {
      const isDuplicate = exchange.isDuplicate(message);
      if (isDuplicate && !this.#arePreviousWritesDone) return Number.POSITIVE_INFINITY;
      if (isDuplicate && !transaction) {
        this.#confirmDuplicate(send, done);
        return undefined;
      }
      const copies = this.#route(send, !transaction);
      const deadline = this.#waitForSpace(message, copies);
      if (deadline !== undefined) return deadline;
      if (transaction) {
        detachBuffers(message);
        transaction.addSend(send);
        done();
      } else {
        this.#store([send], copies, undefined, done);
      }
    } catch (error) {
      done(error);
    }
    return undefined;
  }

  #route(send: Send, raisesMark: boolean): RoutedCopy[] {
    const copies = this.#copiesOf(send);
    const producer = raisesMark && !this.#hasRefused ? send.exchange.markFor(send.message) : undefined;
    if (producer) for (const copy of copies) copy.producer = producer;
    return copies;
  }

  #copiesOf({ message, exchange }: Send): RoutedCopy[] {
    const { router, scheduler, deadLetters } = this.#parts;
    if (hasExpired(message.expiration)) return deadLetters.forExpired(router.route(message, exchange.targets));
    if (exchange.hasComeByAnotherRoute(message)) return router.routeToBridges(message, exchange.targets);
    const job = scheduler.jobFor(message);
    if (!job) return router.route(message, exchange.targets);
    exchange.prepareToSchedule();
    return [job];
  }

  /** Until when a message may wait, or undefined if it fits. Throws if it may wait no longer. */
  #waitForSpace(message: Message, copies: readonly RoutedCopy[]): number | undefined {
    const reached = this.#parts.messages.findLimitReached(copies);
    if (!reached) return undefined;
    const { policy } = reached.container;
    const { limits } = this.#parts.config;
    const timeout = policy.sendFailIfNoSpaceAfterTimeout ?? limits.sendFailIfNoSpaceAfterTimeout;
    const deadline = timeout > 0 ? message.brokerInTime + timeout : Number.POSITIVE_INFINITY;
    if (!(policy.sendFailIfNoSpace ?? limits.sendFailIfNoSpace) && Date.now() < deadline) return deadline;
    refuse(
      'BROKER_FULL',
      `The ${reached.limit} limit is reached for ${formatDestination(reached.message.destination)}`,
    );
  }

  #store(
    sends: readonly Send[],
    add: readonly RoutedCopy[],
    remove: readonly MessageEntry[] | undefined,
    done: Done,
  ): void {
    let size = 0;
    for (const { message } of add) size += memorySizeOf(message);
    if (size > MAX_COPIED) refuse('BROKER_FULL', 'One send or transaction may come to 1 GiB at most, with its copies');
    const finish: Done = (error) => {
      this.#writing -= size;
      if (error) for (const send of sends) send.exchange.record(send.message, 'delete');
      else countPublished(add);
      done(error);
      this.#onProgress();
    };
    const isOrdered = this.#writing > 0;
    this.#writing += size;
    for (const send of sends) send.exchange.record(send.message, 'add');
    try {
      this.#parts.messages.update({ add, remove, isOrdered }, finish);
    } catch (error) {
      finish(error);
    }
  }

  /** The first copy may still be on its way to the disk. If that write fails, the duplicate is refused too. */
  #confirmDuplicate({ message, exchange }: Send, done: Done): void {
    this.#parts.messages.afterWrites(() => {
      done(exchange.isDuplicate(message) ? undefined : diskFull());
    });
  }
}
