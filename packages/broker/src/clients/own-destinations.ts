import {
  type ConnectionId,
  type Destination,
  type DestinationInfo,
  formatDestination,
  isTemporary,
} from '@steadywire/openwire';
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

/** Creates and removes destinations for one client, and keeps the temporary ones that end with it. */
export class OwnDestinations {
  readonly #destinations: Destinations;
  readonly #user: User;
  /** Undefined for a bridge, which acts for the connections of other brokers. */
  readonly #owner: ConnectionId | undefined;
  readonly #temporaries = new Map<string, Destination>();

  constructor(destinations: Destinations, user: User, owner: ConnectionId | undefined) {
    this.#destinations = destinations;
    this.#user = user;
    this.#owner = owner;
  }

  add({ destination, brokerPath }: DestinationInfo): void {
    for (const member of membersOf(destination)) {
      if (this.#owner) checkOwner(member, this.#owner);
      if (this.#destinations.find(member)) continue;
      this.#destinations.create(member, this.#user, brokerPath);
      if (isTemporary(member)) this.#temporaries.set(formatDestination(member), member);
    }
  }

  remove(destination: Destination): void {
    for (const member of membersOf(destination)) {
      const name = formatDestination(member);
      if (this.#owner) checkOwner(member, this.#owner);
      this.#user.check('admin', member);
      if (isTemporary(member) && !this.#temporaries.has(name)) continue;
      const isInUse = this.#destinations.find(member)?.consumers.some(({ info }) => !info.networkSubscription);
      if (isInUse) refuse('BROKER_ERROR', `Destination: ${name} still has an active subscription`);
      this.#temporaries.delete(name);
      this.#destinations.remove(member);
    }
  }

  removeTemporaries(): void {
    for (const destination of this.#temporaries.values()) this.#destinations.remove(destination);
    this.#temporaries.clear();
  }
}
