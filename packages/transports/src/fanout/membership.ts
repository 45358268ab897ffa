import { SteadywireError } from '@steadywire/errors';
import { type FailoverUri, type FanoutUri, fanoutOptions, type UriNode, withNestedOptions } from '@steadywire/uri';
import type { Found } from '../discovery/discover.ts';
import { isRefusal } from '../failover/race.ts';
import type { Transport } from '../transport.ts';
import { Member } from './member.ts';

/** A broker that is down and no longer listed may only be restarting, so its backlog is kept for a while. */
const UNLISTED = { keptFor: 300_000, most: 8 };
/** The least wait before a discovered broker that has refused the login is dialled again. */
const MIN_REDIAL_DELAY = 500;

export interface MembershipHost {
  build(node: UriNode): Transport;
  isAgent(node: UriNode): boolean;
  onAdded(member: Member): void;
  onChange(): void;
}

/** Keeps a fanout's members in step with what its string and its agents list. */
export class Membership {
  /** In the order of the string and of its agents' lists, and then those that are no longer listed. */
  all: readonly Member[] = [];
  readonly #node: FanoutUri;
  readonly #host: MembershipHost;
  /** Each will forget an unlisted member or dial a refused one again. Oldest first. */
  readonly #timers = new Map<Member, NodeJS.Timeout>();
  #listed = new Map<string, Found>();
  #isClosing = false;

  constructor(node: FanoutUri, host: MembershipHost) {
    this.#node = node;
    this.#host = host;
  }

  get upCount(): number {
    return this.all.reduce((count, { isUp }) => count + Number(isUp), 0);
  }

  find(name: string | undefined): Member | undefined {
    return this.all.find((member) => member.name === name);
  }

  update(found: readonly Found[]): void {
    if (this.#isClosing) return;
    this.#listed = new Map(found.map((each) => [each.name, each]));
    const listed = found.map((each) => {
      const known = this.find(each.name);
      const member = known ?? this.#create(each.name);
      if (!known || known.state === 'unlisted') this.#start(member, each);
      return member;
    });
    this.all = [...new Set([...listed, ...this.all])];
    for (const member of this.all) this.#unlistIfDue(member);
    this.#host.onChange();
  }

  async close(): Promise<void> {
    this.#isClosing = true;
    await Promise.all(this.all.map((member) => member.close()));
  }

  destroy(cause: SteadywireError): void {
    this.#isClosing = true;
    for (const timer of this.#timers.values()) clearTimeout(timer);
    for (const member of this.all) member.destroy(cause);
  }

  #create(name: string): Member {
    const member = new Member(name, fanoutOptions(this.#node).maxBacklogSize);
    member.on('ended', (cause) => this.#onEnded(member, cause));
    member.on('change', () => {
      if (this.#isClosing) return;
      this.#failTwinOf(member);
      this.#unlistIfDue(member);
      this.#host.onChange();
    });
    this.#host.onAdded(member);
    return member;
  }

  #start(member: Member, found: Found): void {
    this.#setTimer(member, undefined);
    member.start(this.#host.build(asFailover(this.#node, found)));
  }

  /** A broker that an agent has just found may not have its users yet, so its refusal is not final. */
  #onEnded(member: Member, cause: SteadywireError): void {
    const found = this.#listed.get(member.name);
    if (this.#isClosing) {
      member.destroy(cause);
    } else if (found && isRefusal(cause) && this.#host.isAgent(found.source)) {
      const isNews = member.cause?.code !== cause.code;
      const delay = Math.max(MIN_REDIAL_DELAY, fanoutOptions(this.#node).maxReconnectDelay);
      const redial = (): void => {
        this.#start(member, found);
        member.emit('change');
      };
      member.suspend('interrupted', cause);
      this.#setTimer(member, setTimeout(redial, delay));
      if (isNews) member.emit('warning', cause);
      member.emit('change');
    } else {
      member.fail(cause);
    }
  }

  /** Two addresses of one broker would end each other's logins. The later is kept, since the broker may have moved. */
  #failTwinOf(member: Member): void {
    if (!member.isUp || member.brokerId === undefined) return;
    const twin = this.all.find((other) => other !== member && other.transport && other.brokerId === member.brokerId);
    twin?.fail(new SteadywireError('INVALID_URI', `it is the same broker as ${member.name}`));
  }

  /** A connected broker is kept even if its agent no longer lists it. */
  #unlistIfDue(member: Member): void {
    if (member.isUp || member.state === 'unlisted' || this.#listed.has(member.name)) return;
    if (member.state === 'failed' || member.brokerId === undefined) {
      this.#forget(member);
      return;
    }
    member.suspend('unlisted', member.cause ?? notListed(member));
    this.#setTimer(member, setTimeout(() => this.#forget(member), UNLISTED.keptFor).unref());
    const [oldest, ...others] = [...this.#timers.keys()].filter(({ state }) => state === 'unlisted');
    if (oldest && others.length >= UNLISTED.most) this.#forget(oldest);
  }

  #forget(member: Member): void {
    this.#setTimer(member, undefined);
    this.all = this.all.filter((other) => other !== member);
    member.destroy(notListed(member));
  }

  #setTimer(member: Member, timer: NodeJS.Timeout | undefined): void {
    clearTimeout(this.#timers.get(member));
    this.#timers.delete(member);
    if (timer) this.#timers.set(member, timer);
  }
}

function notListed({ name }: Member): SteadywireError {
  return new SteadywireError('CLOSED', `${name} is no longer listed`);
}

/** Every member is a failover, if only of one address. The fanout's reconnect options are its defaults. */
function asFailover(fanout: FanoutUri, { node, source }: Found): FailoverUri {
  const settings = fanoutOptions(fanout);
  const { initialReconnectDelay, maxReconnectDelay, useExponentialBackOff, backOffMultiplier } = settings;
  const backOff = { initialReconnectDelay, maxReconnectDelay, useExponentialBackOff, backOffMultiplier };
  const member = withNestedOptions(fanout, node);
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
