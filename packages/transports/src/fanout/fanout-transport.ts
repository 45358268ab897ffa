import { SteadywireError } from '@steadywire/errors';
import type { Command } from '@steadywire/openwire';
import { type FanoutUri, fanoutOptions, nodesOf, type UriNode, withNestedOptions } from '@steadywire/uri';
import { type DiscoverySettings, describeAgent, discover, flattenLists, isAgent } from '../discovery/discover.ts';
import type { Identity } from '../identity.ts';
import type { SendQueue } from '../sending/send-queue.ts';
import type { BrokerTransaction, OnResponse, Retry, Transport, TransportStatus } from '../transport.ts';
import { TransportSupport } from '../transport-support.ts';
import { CommandRouter } from './command-router.ts';
import type { Member } from './member.ts';
import { Membership } from './membership.ts';
import { Publisher } from './publisher.ts';
import { ReplyRoutes } from './routing.ts';

export const NO_TRANSACTIONS: SteadywireError = new SteadywireError(
  'UNSUPPORTED',
  'A transaction cannot span the brokers of a fanout',
);

/** Once one broker is up, how long the start waits for the others: two of multicast's usual announcements. */
const GATHERING_TIME = 1000;

/**
 * Uses all of its members at once. Membership keeps them, the Publisher copies sends to them, and the CommandRouter
 * merges their consumers. Each member reconnects and restores by itself.
 */
export class FanoutTransport extends TransportSupport implements Transport {
  readonly #node: FanoutUri;
  readonly #build: (node: UriNode) => Transport;
  readonly #discovery: DiscoverySettings;
  readonly #agents: readonly UriNode[];
  readonly #minAckCount: number;
  readonly #members: Membership;
  readonly #router: CommandRouter;
  readonly #replyRoutes = new ReplyRoutes();
  #publisher: Publisher | undefined;
  /** Takes the sends that are not fanned out, and serves the consumers of fanned-out queues, until it is lost. */
  #primary: Member | undefined;
  /** How many members must be up. A client that has fanned out nothing is well served by one. */
  #needed = 1;
  #gathering: NodeJS.Timeout | undefined;
  #probe: Transport | undefined;
  #retry: Retry | undefined;

  constructor(node: FanoutUri, build: (node: UriNode) => Transport, discovery: DiscoverySettings, identity: Identity) {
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
    const isSingle = this.#agents.length === 0 && listed.length === 1;
    this.#minAckCount = node.options.minAckCount ?? (isSingle ? 1 : minAckCount);
    this.#members = new Membership(node, {
      build,
      isAgent: (source) => flattenLists([source]).some((each) => isAgent(each, discovery.plugins)),
      onAdded: (member) => this.#listenTo(member),
      onChange: () => this.#review(),
    });
    this.#router = new CommandRouter(fanOutQueues, {
      newConsumerId: () => identity.newConsumerId(),
      emit: (command, member) => {
        if (member && command.kind === 'MessageDispatch' && command.message)
          this.#replyRoutes.noteRequest(command.message, member);
        this.emit('command', command);
      },
      warn: (warning) => this.emit('warning', warning),
    });
  }

  get status(): TransportStatus {
    const { all } = this.#members;
    const inUse = this.#primary?.isUp ? this.#primary : all.find(({ channel }) => channel?.hasLink());
    const { uri, broker } = inUse?.transport?.status ?? {};
    const members = all.map((member) => member.describe(member === this.#primary && member.isUp));
    if (this.state !== 'connecting' && this.state !== 'interrupted') return { uri, broker, members };
    return { uri, broker, members, retry: { attempt: 0, delay: 0, ...this.#retry, cause: this.#shortfall() } };
  }

  /** Shows that some member can be reached. */
  async dial(): Promise<void> {
    const members = flattenLists(this.#node.members).map((member) => withNestedOptions(this.#node, member));
    this.signal.throwIfAborted();
    this.#probe = this.#build({ kind: 'failover', scheme: 'failover', members, options: {} });
    await this.#probe.dial().catch((cause: SteadywireError) => this.destroy(cause));
    await this.#probe.close();
    this.signal.throwIfAborted();
  }

  takeFrom(queue: SendQueue): void {
    if (this.signal.aborted) return;
    this.#publisher = new Publisher(queue, {
      members: this.#members,
      minAckCount: this.#minAckCount,
      fanOutQueues: fanoutOptions(this.#node).fanOutQueues,
      isOpen: () => this.#isOpen,
      memberFor: (message) => {
        const origin = this.#members.find(this.#replyRoutes.find(message));
        return origin?.isUsable ? origin : this.#primary;
      },
      onFanOut: () => {
        if (this.#needed === this.#minAckCount) return;
        this.#needed = this.#minAckCount;
        if (this.#isOpen) this.#updateState();
      },
      onResponse: (message, error) => this.emit('response', message, error),
    });
  }

  send(command: Command, onResponse?: OnResponse): void {
    const respond: OnResponse = (error) => {
      if (!command.responseRequired) return;
      if (!this.signal.aborted) this.emit('response', command, error);
      onResponse?.(error);
    };
    if (this.signal.aborted) respond(this.signal.reason);
    else this.#router.send(command, respond);
  }

  cancel(command: Command): void {
    this.#router.cancel(command);
  }

  begin(): BrokerTransaction {
    throw NO_TRANSACTIONS;
  }

  override close(): Promise<void> {
    // Below the quorum the client does not wait for its sends, of which those to one broker can still go.
    this.#publisher?.drain();
    return super.close();
  }

  protected async start(): Promise<void> {
    discover(this.#node.members, {
      ...this.#discovery,
      signal: this.signal,
      onWarning: (warning) => this.emit('warning', warning),
      onChange: (found) => this.#members.update(found),
    });
  }

  protected disconnect(): Promise<void> {
    return this.#members.close();
  }

  protected release(cause: SteadywireError): void {
    clearTimeout(this.#gathering);
    this.#probe?.destroy(cause);
    this.#members.destroy(cause);
    this.#publisher?.stop(cause);
    this.#router.end(cause);
  }

  get #isOpen(): boolean {
    return this.state === 'connected' || this.state === 'interrupted';
  }

  #listenTo(member: Member): void {
    member
      .on('command', (command) => {
        if (this.#router.receive(command)) return;
        if (member === this.#primary || command.kind === 'ConnectionError') this.emit('command', command);
      })
      .on('reset', (channel) => this.#router.reset(channel))
      .on('warning', (warning) => this.emit('warning', warning))
      .on('retrying', (retry) => {
        if (this.state === 'connected') return;
        this.#retry = retry;
        this.emit('retrying', retry);
      });
  }

  /** Draws the consequences of any change among the members. */
  #review(isGatheringOver = false): void {
    const fatal = this.#fatalError();
    if (fatal) {
      // Later, because this can be within `connect`, whose caller may not be listening yet.
      queueMicrotask(() => this.destroy(fatal));
      return;
    }
    if (!this.#isOpen && !(this.state === 'connecting' && this.#hasGathered(isGatheringOver))) return;
    const { all } = this.#members;
    if (!this.#primary?.isUsable) this.#primary = all.find(({ isUp }) => isUp);
    this.#router.update(
      all.flatMap(({ channel }) => channel ?? []),
      this.#primary?.channel,
    );
    this.#publisher?.review();
    if (this.state === 'connecting') this.markConnected(this.status.uri ?? '');
    this.#updateState();
  }

  #fatalError(): SteadywireError | undefined {
    const { all } = this.#members;
    const ended = all.filter(({ transport }) => !transport);
    const cause = ended[0]?.cause;
    // An agent may find more, but a start at which every broker refuses is a mistake to report now.
    if (this.#agents.length > 0) return this.state === 'connecting' && ended.length === all.length ? cause : undefined;
    const left = all.length - ended.length;
    if (left >= this.#minAckCount) return undefined;
    const message = `minAckCount=${this.#minAckCount} can never be met by a fanout to ${left}`;
    return new SteadywireError(cause?.code ?? 'INVALID_URI', cause ? `${message}: ${cause.message}` : message, {
      cause,
    });
  }

  /** Waiting lets the first in the list become the primary, and the first sends reach every broker of a group. */
  #hasGathered(isTimeUp: boolean): boolean {
    if (this.#members.upCount === 0) {
      clearTimeout(this.#gathering);
      this.#gathering = undefined;
      return false;
    }
    const mayHearMore = this.#agents.flatMap(nodesOf).some(({ kind }) => kind === 'multicast');
    if (isTimeUp || !(mayHearMore || this.#members.all.some(({ isUntried }) => isUntried))) return true;
    this.#gathering ??= setTimeout(() => this.#review(true), GATHERING_TIME);
    return false;
  }

  /** An outage of the whole is a time in which something that the client does must wait. */
  #updateState(): void {
    if (this.#members.upCount >= this.#needed) {
      // A primary that has only just been cut off is still expected back, and its sends and consumers wait for it.
      if (!this.#primary?.isUp) return;
      this.#retry = undefined;
      this.markConnected(this.status.uri ?? '');
    } else {
      const away = this.#members.all.filter(({ isUp }) => !isUp).map(({ name }) => name);
      this.markInterrupted(away.join(), this.#shortfall());
    }
  }

  #shortfall(): SteadywireError {
    const count = `${this.#members.upCount} of the ${this.#needed} brokers needed are connected`;
    const causes = this.#members.all.flatMap(({ cause }) => cause?.message ?? []);
    const searches = this.#agents.map((agent) => `looking in ${describeAgent(agent)}`);
    return new SteadywireError('CONNECTION_LOST', [count, ...causes, ...searches].join('; '));
  }
}
