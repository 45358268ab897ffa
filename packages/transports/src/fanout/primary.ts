import type { SteadywireError } from '@steadywire/errors';
import {
  type Command,
  ConsumerInfo,
  DestinationInfo,
  DestinationOperation,
  LastDelivered,
  RemoveInfo,
  RemoveSubscriptionInfo,
} from '@steadywire/openwire';
import { Ledger } from '../ledger.ts';
import type { Member } from './member.ts';

/**
 * The one member that has the consumers, the temporary destinations and the sends that are not fanned out.
 * To these the fanout is a failover over its members, so a ledger carries them from one to the next.
 */
export class Primary {
  readonly #members: ReadonlyMap<string, Member>;
  readonly #ledger: Ledger;
  readonly #onReady: () => void;
  #member: Member | undefined;
  #isReady = false;

  constructor(
    members: ReadonlyMap<string, Member>,
    onAnswer: (command: Command, error: SteadywireError | undefined) => void,
    onReady: () => void,
  ) {
    this.#members = members;
    this.#ledger = new Ledger((command, error) => {
      // Only now is it known which members are the others.
      if (command.kind === 'RemoveSubscriptionInfo') this.#mirror(command);
      onAnswer(command, error);
    });
    this.#onReady = onReady;
  }

  get member(): Member | undefined {
    return this.#member;
  }

  /** Whether there is a primary, and it has all the consumers. */
  get isReady(): boolean {
    return this.#isReady;
  }

  send(command: Command): void {
    // The others first, so that they are under way by the time that the primary answers.
    if (command.kind === 'ConsumerInfo') this.#mirror(command);
    this.#ledger.send(command);
  }

  withdraw(command: Command): boolean {
    return this.#ledger.withdraw(command);
  }

  /** Call when a member has come up. */
  greet(member: Member): void {
    if (member !== this.#member) for (const command of this.#ledger.state()) mirror(command, member);
  }

  /** Stays with a member for as long as it is up. The next is the first in the list, as it is for other clients. */
  elect(): void {
    if (this.#member?.isUp) return;
    if (this.#member) this.#leave(this.#member);
    const member = [...this.#members.values()].find(({ isUp }) => isUp);
    this.#member = member;
    if (!member) return;
    this.#ledger.attach(member, () => {
      this.#isReady = true;
      this.#onReady();
    });
  }

  #mirror(command: Command): void {
    for (const member of this.#members.values()) if (member !== this.#member) mirror(command, member);
  }

  /** The member's own failover would otherwise bring the consumers back with its next link. */
  #leave(member: Member): void {
    this.#isReady = false;
    this.#ledger.detach(member.cause as SteadywireError);
    for (const command of this.#ledger.state()) {
      if (command.kind === 'ConsumerInfo') member.send(removalOf(command));
      else if (command.kind === 'DestinationInfo')
        member.send(DestinationInfo.create({ ...command, operationType: DestinationOperation.remove }));
    }
  }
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
