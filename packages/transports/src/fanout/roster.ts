import { SteadywireError } from '@steadywire/errors';
import { type FailoverUri, type FanoutUri, fanoutOptions, type UriNode, withNestedOptions } from '@steadywire/uri';
import type { Found } from '../discovery/discover.ts';
import type { Transport } from '../transport.ts';
import type { Member } from './member.ts';

/** A broker that is down and no longer listed may only be restarting, so its backlog is kept for a while. */
const UNLISTED = { keptFor: 300_000, most: 8 };

export interface RosterHost {
  build(node: UriNode): Transport;
  createMember(name: string): Member;
}

/** Keeps a fanout's members in step with what its string and its agents list. */
export class Roster {
  /** In the order of the string, then of finding. */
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
    for (const member of this.all) this.review(member);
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

  /** One broker must not confirm twice, and each login of ours would end the link of the other. */
  #refuseTwin(member: Member): void {
    const isTwin = (other: Member): boolean =>
      other !== member && other.brokerId === member.brokerId && other.transport !== undefined;
    const twin = member.brokerId === undefined ? undefined : this.all.find(isTwin);
    if (twin) member.fail(new SteadywireError('INVALID_URI', `it is the same broker as ${twin.name}`));
  }

  #unlist(member: Member): void {
    const forget = (each: Member): void => {
      this.#relist(each);
      this.members.delete(each.name);
      each.destroy(new SteadywireError('CLOSED', `${each.name} is no longer listed`));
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
