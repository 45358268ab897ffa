import { type Destination, formatDestination, isTemporary } from '@steadywire/openwire';
import { refuse } from '../refusal.ts';
import type { Destinations } from '../routing/destinations.ts';
import { isPattern, membersOf } from '../routing/patterns.ts';
import type { User } from '../security.ts';

/** Creates and removes destinations for one client, and keeps the temporary ones that end with it. */
export class OwnDestinations {
  readonly #destinations: Destinations;
  readonly #user: User;
  /** What the names of the client's temporary destinations start with. A bridge acts for others, so it has none. */
  readonly #prefix: string;
  readonly #temporaries = new Map<string, Destination>();

  constructor(destinations: Destinations, user: User, prefix: string) {
    this.#destinations = destinations;
    this.#user = user;
    this.#prefix = prefix;
  }

  add(destination: Destination): void {
    for (const member of membersOf(destination)) {
      this.checkOwn(member);
      if (this.#destinations.find(member)) continue;
      this.#destinations.create(member, this.#user);
      if (isTemporary(member)) this.#temporaries.set(formatDestination(member), member);
    }
  }

  remove(destination: Destination): void {
    for (const member of membersOf(destination)) {
      const name = formatDestination(member);
      this.checkOwn(member);
      this.#user.check('admin', member);
      if (isTemporary(member) && !this.#temporaries.has(name)) continue;
      const isInUse = this.#destinations.find(member)?.consumers.some(({ info }) => !info.networkSubscription);
      if (isInUse) refuse('BROKER_ERROR', `Destination: ${name} still has an active subscription`);
      this.#temporaries.delete(name);
      this.#destinations.remove(member);
    }
  }

  /** Refuses a temporary destination of another connection, and any pattern that could match one. */
  checkOwn(destination: Destination): void {
    if (!isTemporary(destination) || this.#prefix === '') return;
    const isOwn = destination.name.startsWith(this.#prefix) && !destination.name.includes(':', this.#prefix.length);
    if (isOwn && !isPattern(destination)) return;
    refuse('INVALID_DESTINATION', `${formatDestination(destination)} belongs to another connection`);
  }

  removeTemporaries(): void {
    for (const destination of this.#temporaries.values()) this.#destinations.remove(destination);
    this.#temporaries.clear();
  }
}
