import {
  type ConnectionId,
  type Destination,
  type DestinationInfo,
  formatDestination,
  isPattern,
  isTemporary,
} from '@steadywire/openwire';
import { refuse } from '../refusal.ts';
import type { Destinations } from '../routing/destinations.ts';
import { membersOf } from '../routing/patterns.ts';
import type { Route, RouteTable } from '../routing/route-table.ts';
import type { User } from '../security.ts';

/** Refuses a temporary destination that is not named after the connection, and any pattern that could match one. */
export function checkOwner(destination: Destination, { value }: ConnectionId): void {
  if (!isTemporary(destination)) return;
  const { name } = destination;
  if (name.slice(0, name.lastIndexOf(':')) === value && !isPattern(destination)) return;
  refuse('INVALID_DESTINATION', `${formatDestination(destination)} belongs to another connection`);
}

/** A route that beats every bridge's, so that none forwards from or removes a local client's temporary destination. */
const LOCAL_OWNER: Route = { priority: Number.POSITIVE_INFINITY, hops: 0, use: () => () => {} };

/** Creates and removes destinations for one client, and keeps the temporary ones that end with it. */
export class DestinationHandler {
  readonly #destinations: Destinations;
  readonly #routes: RouteTable;
  readonly #user: User;
  /** Undefined for a bridge, which acts for the connections of other brokers. */
  readonly #owner: ConnectionId | undefined;
  /** For each temporary destination's name, the function that removes it. */
  readonly #temporaries = new Map<string, () => void>();

  constructor(destinations: Destinations, routes: RouteTable, user: User, owner: ConnectionId | undefined) {
    this.#destinations = destinations;
    this.#routes = routes;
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

  /** As in ActiveMQ, a producer creates the destination that it names, and is refused if that is a missing temporary. */
  prepareToWrite(destination: Destination): void {
    for (const member of membersOf(destination)) {
      this.#user.check('write', member);
      this.#destinations.open(member, this.#user);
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
    const removeRoute = this.#owner ? this.#routes.add(name, LOCAL_OWNER) : undefined;
    try {
      if (!this.#destinations.find(destination)) this.#destinations.create(destination, this.#user, brokerPath);
    } catch (error) {
      removeRoute?.();
      throw error;
    }
    this.#temporaries.set(name, () => {
      this.#temporaries.delete(name);
      this.#destinations.remove(destination);
      removeRoute?.();
    });
  }
}
