import {
  type ConnectionId,
  type Destination,
  type DestinationInfo,
  formatDestination,
  isTemporary,
} from '@steadywire/openwire';
import type { Core } from '../core.ts';
import type { Rivals, Route } from '../network/rivals.ts';
import { refuse } from '../refusal.ts';
import type { Destinations } from '../routing/destinations.ts';
import { isPattern, membersOf } from '../routing/patterns.ts';
import type { User } from '../security.ts';

/** Refuses a temporary destination that is not named after the connection, and any pattern that could match one. */
export function checkOwner(destination: Destination, { value }: ConnectionId): void {
  if (!isTemporary(destination)) return;
  const { name } = destination;
  if (name.slice(0, name.lastIndexOf(':')) === value && !isPattern(destination)) return;
  refuse('INVALID_DESTINATION', `${formatDestination(destination)} belongs to another connection`);
}

/** While its owner is here, no bridge may take a temporary destination's messages away, or remove it. */
const OWNER_IS_HERE: Route = { priority: Number.POSITIVE_INFINITY, hops: 0, use: () => () => {} };

/** Creates and removes destinations for one client, and keeps the temporary ones that end with it. */
export class OwnDestinations {
  readonly #destinations: Destinations;
  readonly #rivals: Rivals;
  readonly #user: User;
  /** Undefined for a bridge, which acts for the connections of other brokers. */
  readonly #owner: ConnectionId | undefined;
  /** By name, the function that removes each. */
  readonly #temporaries = new Map<string, () => void>();

  constructor({ destinations, rivals }: Core, user: User, owner: ConnectionId | undefined) {
    this.#destinations = destinations;
    this.#rivals = rivals;
    this.#user = user;
    this.#owner = owner;
  }

  add({ destination, brokerPath }: DestinationInfo): void {
    for (const member of membersOf(destination)) {
      if (this.#owner) checkOwner(member, this.#owner);
      if (isTemporary(member)) this.#addTemporary(member, brokerPath);
      else this.#destinations.open(member, this.#user);
    }
  }

  remove(destination: Destination): void {
    for (const member of membersOf(destination)) {
      const name = formatDestination(member);
      if (this.#owner) checkOwner(member, this.#owner);
      this.#user.check('admin', member);
      const removeTemporary = this.#temporaries.get(name);
      if (isTemporary(member) && !removeTemporary) continue;
      const isInUse = this.#destinations.find(member)?.consumers.some(({ info }) => !info.networkSubscription);
      if (isInUse) refuse('BROKER_ERROR', `Destination: ${name} still has an active subscription`);
      if (removeTemporary) removeTemporary();
      else this.#destinations.remove(member);
    }
  }

  removeTemporaries(): void {
    for (const remove of this.#temporaries.values()) remove();
  }

  #addTemporary(destination: Destination, brokerPath: DestinationInfo['brokerPath']): void {
    const name = formatDestination(destination);
    if (this.#owner ? this.#temporaries.has(name) : this.#destinations.find(destination)) return;
    // An owner that has failed over may find its destination here already, brought by a bridge.
    const leaveToBridges = this.#owner ? this.#rivals.offer(name, OWNER_IS_HERE) : undefined;
    try {
      if (!this.#destinations.find(destination)) this.#destinations.create(destination, this.#user, brokerPath);
    } catch (error) {
      leaveToBridges?.();
      throw error;
    }
    this.#temporaries.set(name, () => {
      this.#temporaries.delete(name);
      this.#destinations.remove(destination);
      leaveToBridges?.();
    });
  }
}
