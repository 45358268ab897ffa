import type { SteadywireError } from '@steadywire/errors';
import {
  type Command,
  ConsumerInfo,
  DestinationInfo,
  DestinationOperation,
  isTemporary,
  LastDelivered,
  RemoveInfo,
  RemoveSubscriptionInfo,
} from '@steadywire/openwire';
import { Ledger } from '../ledger.ts';
import type { Member } from './member.ts';
import { QueueWork } from './queue-work.ts';
import { DRAIN_TIMEOUT, Seat } from './seat.ts';

/** How long a member must have been the first that is up before anything leaves a working broker for it. */
const PROBATION = 1000;
/** How often a move that is not yet due is considered again. */
const CHECK_INTERVAL = 250;

export interface PrimaryHost {
  readonly fanOutQueues: boolean;
  /** In the order of preference, which is the same for every client of the string. */
  members(): readonly Member[];
  /** How much later than this client another may find that the member is up. */
  headStart(member: Member): number;
  onAnswer(command: Command, error: SteadywireError | undefined): void;
  onReady(): void;
  onReset(): void;
}

/**
 * Everything that is not fanned out belongs on the first member that is up, so that separate clients meet there.
 * When an earlier member comes back, sends to queues return first, and consumers once they have emptied their broker.
 */
export class Primary {
  readonly #host: PrimaryHost;
  readonly #queueSends: Seat;
  /** Also has the temporary destinations, and the messages that name one. */
  readonly #consumers: Seat;
  readonly #work = new QueueWork();
  #first: Member | undefined;
  #firstSince = 0;
  #check: NodeJS.Timeout | undefined;
  #needsCommonBroker = false;
  #isStopped = false;

  constructor(host: PrimaryHost) {
    this.#host = host;
    // On one member, each ledger also hears of the other's errors.
    this.#queueSends = new Seat(new Ledger((command, error) => isQueueSend(command) && host.onAnswer(command, error)));
    const ledger = new Ledger((command, error) => {
      // Only now is it known which members are the others.
      if (command.kind === 'RemoveSubscriptionInfo') this.#mirror(command);
      if (!isQueueSend(command)) host.onAnswer(command, error);
    });
    this.#consumers = new Seat(ledger, { onReady: host.onReady, onVacated: (member) => this.#clear(member) });
  }

  /** The one that has the consumers. */
  get member(): Member | undefined {
    return this.#consumers.member;
  }

  /** Whether there is one, and it has them all. */
  get isReady(): boolean {
    return this.#consumers.isReady;
  }

  send(command: Command): void {
    if (!this.#needsCommonBroker && needsCommonBroker(command)) {
      this.#needsCommonBroker = true;
      if (this.#isAway(this.#consumers, PROBATION)) {
        this.#consumers.vacate();
        this.elect();
      }
    }
    // The others first, so that they are under way by the time that the primary answers.
    if (command.kind === 'ConsumerInfo') this.#mirror(command);
    this.#work.note(command);
    this.#seatOf(command).ledger.send(command);
  }

  withdraw(command: Command): boolean {
    return this.#seatOf(command).ledger.withdraw(command);
  }

  /** Call with each command from `member`. */
  receive(command: Command): void {
    this.#work.note(command);
  }

  /** Call when the deliveries of `member` are void. */
  reset(): void {
    this.#work.reset();
    this.#host.onReset();
  }

  /** Call when a member has come up. */
  greet(member: Member): void {
    if (member !== this.member) for (const command of this.#state) mirror(command, member);
  }

  /** Call after any change of the members. */
  readonly elect = (): void => {
    // Other clients may not have lost the link at all, so a member that is expected back keeps its place.
    const candidate = this.#host.members().find(({ isUp, isExpected }) => isUp || isExpected);
    const first = candidate?.isUp ? candidate : undefined;
    if (first !== this.#first) [this.#first, this.#firstSince] = [first, performance.now()];
    this.#consumers.fill(first);
    this.#queueSends.fill(first);
    this.#considerReturn();
  };

  /** Makes no more planned moves. */
  stop(): void {
    this.#isStopped = true;
    clearTimeout(this.#check);
  }

  get #state(): Command[] {
    return [...this.#consumers.ledger.state()];
  }

  #seatOf(command: Command): Seat {
    return isQueueSend(command) ? this.#queueSends : this.#consumers;
  }

  /** Whether the seat is with another member than the one that has been the first for this long. */
  #isAway(seat: Seat, duration: number): boolean {
    // Where every broker has every message, a move gains nothing.
    if (this.#host.fanOutQueues || this.#isStopped || !this.#first || seat.member === this.#first) return false;
    return performance.now() - this.#firstSince >= duration;
  }

  #considerReturn(): void {
    clearTimeout(this.#check);
    const first = this.#first;
    if (!first || !(this.#isAway(this.#queueSends, 0) || this.#isAway(this.#consumers, 0))) return;
    this.#check = setTimeout(() => this.#considerReturn(), CHECK_INTERVAL).unref();
    if (this.#isAway(this.#queueSends, PROBATION)) void this.#queueSends.giveWay(this.elect);

    const untilOthersHaveLeft = this.#host.headStart(first) + PROBATION + DRAIN_TIMEOUT;
    // To subscribers of topics a move could only cost messages, so they do not move for their own sake.
    const isDue = this.#needsCommonBroker
      ? this.#isAway(this.#consumers, untilOthersHaveLeft) && this.#work.isDone
      : this.#isAway(this.#consumers, PROBATION) && this.#state.length === 0;
    if (isDue) void this.#consumers.giveWay(this.elect);
  }

  #mirror(command: Command): void {
    for (const member of this.#host.members()) if (member !== this.member) mirror(command, member);
  }

  /** The member's own failover would otherwise keep the consumers. A destination can only go after its consumers. */
  #clear(member: Member): void {
    for (const command of this.#state.reverse()) {
      if (command.kind === 'ConsumerInfo') member.send(removalOf(command));
      else if (command.kind === 'DestinationInfo')
        member.send(DestinationInfo.create({ ...command, operationType: DestinationOperation.remove }));
    }
    this.reset();
  }
}

function isQueueSend(command: Command): boolean {
  if (command.kind !== 'Message') return false;
  return !isTemporary(command.destination) && !(command.replyTo && isTemporary(command.replyTo));
}

/** Whether it sets up something that other clients reach only by being on the same broker. */
function needsCommonBroker(command: Command): boolean {
  return (
    (command.kind === 'ConsumerInfo' || command.kind === 'DestinationInfo') && command.destination.kind !== 'topic'
  );
}

/** A durable subscription is made, and removed, on every broker, so that each keeps what a move will need. */
function mirror(command: Command, member: Member): void {
  if (command.kind === 'RemoveSubscriptionInfo') {
    member.send(RemoveSubscriptionInfo.create({ ...command, responseRequired: true }));
  } else if (command.kind === 'ConsumerInfo' && command.subscriptionName !== null && member.isUp) {
    member.send(ConsumerInfo.create({ ...command, prefetchSize: 0 }));
    member.send(removalOf(command));
  }
}

function removalOf({ consumerId }: ConsumerInfo): RemoveInfo {
  return RemoveInfo.create({ objectId: consumerId, lastDeliveredSequenceId: LastDelivered.none });
}
