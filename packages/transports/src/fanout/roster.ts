import { SteadywireError } from '@steadywire/errors';
import {
  dnsOptions,
  type FailoverUri,
  type FanoutUri,
  fanoutOptions,
  nodesOf,
  type UriNode,
  withNestedOptions,
} from '@steadywire/uri';
import type { Found } from '../discovery/discover.ts';
import type { Transport } from '../transport.ts';
import type { Member } from './member.ts';

/** A broker that is down and no longer listed may only be restarting, so its backlog is kept for a while. */
const UNLISTED = { keptFor: 300_000, most: 8 };

export interface RosterHost {
  build(node: UriNode): Transport;
  createMember(name: string): Member;
  onForgotten(member: Member): void;
}

/** Keeps a fanout's members in step with what its string and its agents list. */
export class Roster {
  /** In the order of the string and of its agents' lists, and then those that are no longer listed. */
  readonly members = new Map<string, Member>();
  readonly #node: FanoutUri;
  readonly #host: RosterHost;
  /** Oldest first. */
  readonly #unlisted = new Map<Member, NodeJS.Timeout>();
  #listed = new Set<string>();

  constructor(node: FanoutUri, host: RosterHost) {
    this.#node = node;
    this.#host = host;
  }

  get all(): Member[] {
    return [...this.members.values()];
  }

  update(found: readonly Found[]): void {
    this.#listed = new Set(found.map(({ name }) => name));
    for (const each of found) {
      const known = this.members.get(each.name);
      if (known && known.state !== 'unlisted') continue;
      const member = known ?? this.#host.createMember(each.name);
      this.#relist(member);
      this.members.set(each.name, member);
      member.start(this.#host.build(this.#asFailover(each)));
    }
    const unlisted = this.all.filter(({ name }) => !this.#listed.has(name));
    for (const member of [...found.flatMap(({ name }) => this.members.get(name) ?? []), ...unlisted]) {
      this.members.delete(member.name);
      this.members.set(member.name, member);
    }
    for (const member of this.all) this.review(member);
  }

  /** How much later than this client another with the same string may connect to a member that has come up. */
  headStart({ lastDelay }: Member): number {
    const { backOffMultiplier, maxReconnectDelay } = fanoutOptions(this.#node);
    // Jitter can put another client a step further along, and have it wait the whole of that step.
    const backOff = Math.max(lastDelay, Math.min(maxReconnectDelay, 2 * backOffMultiplier * lastDelay));
    const refreshes = nodesOf(this.#node).map((node) => (node.kind === 'dns' ? dnsOptions(node).refreshInterval : 0));
    return Math.max(backOff, ...refreshes);
  }

  /** Call when a member has changed. A working link outlasts its listing. */
  review(member: Member): void {
    if (member.isUp) this.#refuseTwin(member);
    else if (!this.#listed.has(member.name) && !this.#unlisted.has(member)) this.#unlist(member);
  }

  destroy(cause: SteadywireError): void {
    for (const member of this.all) {
      this.#relist(member);
      member.destroy(cause);
    }
  }

  /** Each login of ours would end the link of the other. The later one is kept, since the broker may have moved there. */
  #refuseTwin(member: Member): void {
    const isTwin = (other: Member): boolean =>
      other !== member && other.brokerId === member.brokerId && other.transport !== undefined;
    const twin = member.brokerId === undefined ? undefined : this.all.find(isTwin);
    twin?.fail(new SteadywireError('INVALID_URI', `it is the same broker as ${member.name}`));
  }

  #unlist(member: Member): void {
    const forget = (each: Member): void => {
      this.#relist(each);
      this.members.delete(each.name);
      each.destroy(new SteadywireError('CLOSED', `${each.name} is no longer listed`));
      this.#host.onForgotten(each);
    };
    if (member.state === 'failed' || member.brokerId === undefined) {
      forget(member);
      return;
    }
    member.suspend();
    this.#unlisted.set(member, setTimeout(forget, UNLISTED.keptFor, member).unref());
    const [oldest] = this.#unlisted.keys();
    if (oldest && this.#unlisted.size > UNLISTED.most) forget(oldest);
  }

  #relist(member: Member): void {
    clearTimeout(this.#unlisted.get(member));
    this.#unlisted.delete(member);
  }

  /** Every member is a failover, if only of one address. The fanout's reconnect options are its defaults. */
  #asFailover({ node, source }: Found): FailoverUri {
    const settings = fanoutOptions(this.#node);
    const { initialReconnectDelay, maxReconnectDelay, useExponentialBackOff, backOffMultiplier } = settings;
    const backOff = { initialReconnectDelay, maxReconnectDelay, useExponentialBackOff, backOffMultiplier };
    const member = withNestedOptions(this.#node, node);
    if (member.kind === 'failover' && member.scheme !== 'masterslave') {
      const maxReconnectAttempts = settings.maxReconnectAttempts || -1;
      return { ...member, options: { ...backOff, maxReconnectAttempts, ...member.options } };
    }
    const ofList = source.kind === 'failover' ? source.options : {};
    const options = {
      ...backOff,
      // Following a cluster's advice, all the members could end up on one broker.
      updateURIsSupported: false,
      reconnectSupported: false,
      ...ofList,
      maxReconnectAttempts: (ofList.maxReconnectAttempts ?? settings.maxReconnectAttempts) || -1,
    };
    return { kind: 'failover', scheme: 'failover', members: [member], options };
  }
}
