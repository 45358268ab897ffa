import { SteadywireError } from '@steadywire/errors';
import { type BrokerGroup, type GroupOptions, ManagedGroup } from './group.ts';
import type { Member } from './member.ts';

/** Two brokers on one store. One serves, and the other takes over when that one's process ends. */
export interface BrokerPair extends BrokerGroup {
  /** The active member, and then the standby, as they were at the start. */
  readonly members: readonly [Member, Member];
  /** The member that holds the store, frozen or not. It waits out a takeover, and rejects if none can happen. */
  active(): Promise<Member>;
  /** Ends the active member and starts it again as the standby. Resolves with the one that took over. */
  failOver(how?: 'kill' | 'stop'): Promise<Member>;
}

class ManagedPair extends ManagedGroup {
  async active(): Promise<Member> {
    while (true) {
      const active = this.members.find(({ role }) => role === 'serving');
      if (active) return active;
      if (!this.members.some(({ state }) => state === 'standby' || state === 'starting')) {
        const states = this.members.map(({ name, state }) => `${name} is ${state}`);
        throw new SteadywireError('CONNECT_FAILED', `No member can take the store: ${states.join(' and ')}`);
      }
      await this.nextChange();
    }
  }

  async failOver(how: 'kill' | 'stop' = 'kill'): Promise<Member> {
    if (how !== 'kill' && how !== 'stop')
      throw new SteadywireError('INVALID_ARGUMENT', "failOver takes 'kill' or 'stop'");
    const former = await this.active();
    await former[how]();
    const successor = await this.active();
    await former.start();
    return successor;
  }
}

/** Starts a shared-store pair, and resolves once the first member serves and the second stands by. */
export async function startPair(options: GroupOptions = {}): Promise<BrokerPair> {
  const pair = await new ManagedPair().open(options, { size: 2, sharesStore: true, connectorsTo: () => [] });
  return pair as ManagedPair & Pick<BrokerPair, 'members'>;
}
