import { SteadywireError } from '@steadywire/errors';
import type { Command } from '@steadywire/openwire';
import { type FanoutUri, fanoutOptions, nodesOf, type UriNode, withNestedOptions } from '@steadywire/uri';
import { EventEmitter } from 'eventemitter3';
import { deferred } from '../deferred.ts';
import { type DiscoverySettings, describeAgent, discover, flattenLists, isAgent } from '../discovery/discover.ts';
import { Ledger } from '../ledger.ts';
import type { Retry, Transport, TransportEvents, TransportStatus } from '../transport.ts';
import { Member } from './member.ts';
import { Primary } from './primary.ts';
import { Quorum } from './quorum.ts';
import { Roster } from './roster.ts';
import { routeOf } from './routing.ts';

/** Once one broker is up, how long the start waits for the others: two of multicast's usual announcements. */
const GATHERING_TIME = 1000;

/**
 * Uses all of its members at once. The roster keeps them, the quorum counts their confirmations of fanned-out
 * messages, and the primary serves everything else. Reconnecting and restoring are each member's own affair.
 */
export class FanoutTransport extends EventEmitter<TransportEvents> implements Transport {
  readonly #node: FanoutUri;
  readonly #build: (node: UriNode) => Transport;
  readonly #discovery: DiscoverySettings;
  readonly #agents: readonly UriNode[];
  readonly #minAckCount: number;
  readonly #fanOutQueues: boolean;
  readonly #ending = new AbortController();
  readonly #closed = deferred<SteadywireError>();
  readonly #connected = deferred();
  /** Never attached: it is the record from which a member that starts late is set up. */
  readonly #shared = new Ledger(() => {});
  readonly #roster: Roster;
  readonly #quorum: Quorum;
  readonly #primary: Primary;
  #phase: 'new' | 'gathering' | 'connecting' | 'connected' | 'interrupted' | 'closing' = 'new';
  #gathering: NodeJS.Timeout | undefined;
  #probe: Transport | undefined;
  #retry: Retry | undefined;
  /** A client that only consumes is well served by one broker. */
  #hasPublished = false;

  constructor(node: FanoutUri, build: (node: UriNode) => Transport, discovery: DiscoverySettings) {
    super();
    if (node.members.some(({ scheme, options }) => scheme === 'static' && 'updateURIsURL' in options)) {
      throw new SteadywireError('UNSUPPORTED', "updateURIsURL cannot add members to a fanout's static: list");
    }
    const listed = flattenLists(node.members);
    const { minAckCount, fanOutQueues } = fanoutOptions(node);
    this.#node = node;
    this.#build = build;
    this.#discovery = discovery;
    this.#agents = listed.filter((member) => isAgent(member, discovery.plugins));
    // The parser cannot know that a plug-in's scheme stands for a single broker.
    this.#minAckCount =
      node.options.minAckCount ?? (this.#agents.length === 0 && listed.length === 1 ? 1 : minAckCount);
    this.#fanOutQueues = fanOutQueues;
    this.#roster = new Roster(node, {
      build,
      createMember: (name) => this.#createMember(name),
      onForgotten: (member) => this.#quorum.dismiss(member),
    });
    const answer = (command: Command, error: SteadywireError | undefined): void =>
      void this.emit('answer', command, error);
    this.#quorum = new Quorum(this.#minAckCount, this.#roster.members, answer);
    this.#primary = new Primary({
      fanOutQueues,
      members: () => this.#roster.all,
      headStart: (member) => this.#roster.headStart(member),
      onAnswer: answer,
      onReady: () => this.#announce(),
      onReset: () => this.emit('reset'),
    });
  }

  get closed(): Promise<SteadywireError> {
    return this.#closed.promise;
  }

  get status(): TransportStatus {
    const primary = this.#primary.member;
    const { uri, broker } = primary?.transport?.status ?? {};
    const members = this.#roster.all.map((member) => member.describe(member === primary && member.isUp));
    if (this.#phase === 'connected' || this.#phase === 'closing') return { uri, broker, members };
    return { uri, broker, members, retry: { attempt: 0, delay: 0, ...this.#retry, cause: this.#shortfall() } };
  }

  /** Shows that some member can be reached. */
  async dial(): Promise<void> {
    const members = flattenLists(this.#node.members).map((member) => withNestedOptions(this.#node, member));
    this.#ending.signal.throwIfAborted();
    this.#probe = this.#build({ kind: 'failover', scheme: 'failover', members, options: {} });
    await this.#probe.dial().catch((cause: SteadywireError) => this.destroy(cause));
    await this.#probe.close();
    this.#ending.signal.throwIfAborted();
  }

  connect(): Promise<void> {
    if (this.#phase === 'new') {
      this.#phase = 'gathering';
      discover(this.#node.members, {
        ...this.#discovery,
        signal: this.#ending.signal,
        onWarning: (warning) => this.emit('warning', warning),
        onChange: (found) => {
          if (this.#phase === 'closing') return;
          this.#roster.update(found);
          this.#review();
        },
      });
    }
    return this.#connected.promise;
  }

  send(command: Command): void {
    const route = routeOf(command, this.#fanOutQueues);
    if (route === 'quorum' && command.kind === 'Message') {
      this.#quorum.send(command);
      if (this.#hasPublished) return;
      this.#hasPublished = true;
      this.#announce();
    } else if (route === 'all') {
      this.#shared.send(command);
      for (const member of this.#roster.members.values()) member.send(command);
    } else if (route instanceof SteadywireError) {
      this.emit('answer', command, route);
    } else {
      this.#primary.send(command);
    }
  }

  withdraw(command: Command): boolean {
    const isFanned = command.kind === 'Message' && this.#quorum.has(command);
    return isFanned ? this.#quorum.withdraw(command) : this.#primary.withdraw(command);
  }

  async close(): Promise<void> {
    this.#phase = 'closing';
    this.#primary.stop();
    await Promise.all(this.#roster.all.map((member) => member.close()));
    this.destroy(new SteadywireError('CLOSED', 'The connection was closed'));
  }

  destroy(cause: SteadywireError): void {
    if (this.#ending.signal.aborted) return;
    this.#phase = 'closing';
    this.#ending.abort(cause);
    clearTimeout(this.#gathering);
    this.#primary.stop();
    this.#probe?.destroy(cause);
    this.#roster.destroy(cause);
    this.#connected.reject(cause);
    this.#closed.resolve(cause);
  }

  #createMember(name: string): Member {
    const member: Member = new Member(name, {
      maxBacklogSize: fanoutOptions(this.#node).maxBacklogSize,
      isOpen: (message) => this.#quorum.isOpen(message),
      sharedState: () => this.#shared.state(),
      onVerdict: (message, error) => this.#quorum.count(member, message, error),
      warn: (warning) => this.emit('warning', warning),
      onChange: () => {
        this.#roster.review(member);
        this.#review();
        if (member.isUp) this.#primary.greet(member);
      },
    });
    member
      .on('command', (command) => {
        if (member === this.#primary.member) this.#primary.receive(command);
        if (member === this.#primary.member || command.kind === 'ConnectionError') this.emit('command', command);
      })
      .on('reset', () => {
        if (member === this.#primary.member) this.#primary.reset();
      })
      .on('retrying', (retry) => {
        if (this.#phase === 'connected') return;
        this.#retry = retry;
        this.emit('retrying', retry);
      });
    this.#quorum.admit(member);
    return member;
  }

  get #upCount(): number {
    return this.#roster.all.filter(({ isUp }) => isUp).length;
  }

  get #needed(): number {
    return this.#hasPublished ? this.#minAckCount : 1;
  }

  /** Draws the consequences of any change among the members. */
  #review(): void {
    if (this.#phase === 'closing') return;
    const members = this.#roster.all;
    const left = members.filter(({ state }) => state !== 'failed').length;
    if (this.#agents.length === 0 && left < this.#minAckCount) {
      const cause = members.find(({ state }) => state === 'failed')?.cause;
      const message = `minAckCount=${this.#minAckCount} can never be met by a fanout to ${left}`;
      const code = cause?.code ?? 'INVALID_URI';
      this.destroy(new SteadywireError(code, cause ? `${message}: ${cause.message}` : message, { cause }));
      return;
    }
    if (this.#phase === 'gathering') {
      if (!this.#hasGathered()) return;
      this.#phase = 'connecting';
    }
    this.#primary.elect();
    this.#quorum.review(this.#upCount >= this.#minAckCount);
    this.#announce();
  }

  /** Waiting lets the first in the list become the primary, and the first sends reach every broker of a group. */
  #hasGathered(): boolean {
    if (this.#upCount === 0) return false;
    const mayHearMore = this.#agents.flatMap(nodesOf).some(({ kind }) => kind === 'multicast');
    if (!mayHearMore && !this.#roster.all.some(({ isUntried }) => isUntried)) return true;
    this.#gathering ??= setTimeout(() => {
      if (this.#phase === 'gathering') this.#phase = 'connecting';
      this.#review();
    }, GATHERING_TIME);
    return false;
  }

  /** An outage of the whole is a time in which something that the client does must wait. */
  #announce(): void {
    const uri = this.#primary.member?.transport?.status.uri ?? '';
    const isServed = this.#upCount >= this.#needed;
    if (this.#phase === 'connected' && !isServed) {
      this.#phase = 'interrupted';
      const away = this.#roster.all.filter(({ isUp }) => !isUp).map(({ name }) => name);
      this.emit('interrupted', { uri: away.join(), cause: this.#shortfall() });
    } else if (isServed && this.#primary.isReady && (this.#phase === 'connecting' || this.#phase === 'interrupted')) {
      const isFirst = this.#phase === 'connecting';
      this.#phase = 'connected';
      this.#retry = undefined;
      if (isFirst) this.#connected.resolve();
      else this.emit('resumed', { uri });
    }
  }

  #shortfall(): SteadywireError {
    const count = `${this.#upCount} of the ${this.#needed} brokers needed are connected`;
    const causes = this.#roster.all.flatMap(({ cause }) => cause?.message ?? []);
    const searches = this.#agents.map((agent) => `looking in ${describeAgent(agent)}`);
    return new SteadywireError('CONNECTION_LOST', [count, ...causes, ...searches].join('; '));
  }
}
