import { SteadywireError } from '@steadywire/errors';
import { type ConnectionId, isScheduled, isTemporary, isTopic, type Message, RemoveInfo } from '@steadywire/openwire';
import { restingTime } from '../backoff.ts';
import type { Identity } from '../identity.ts';
import type { DestinationQueue } from '../sending/destination-queue.ts';
import type { PendingSend } from '../sending/pending-send.ts';
import type { SendQueue } from '../sending/send-queue.ts';
import { type Batch, BatchConnection } from './batch-connection.ts';
import { BatchSize } from './batch-size.ts';
import type { BrokerConnection } from './broker-connection.ts';

/** With fewer sends pending, they would be done before a second connection was open. */
const MIN_BACKLOG = 8;
/** Lone sends go plain while fewer destinations than this have one in flight. */
const MAX_PLAIN = 2;
/** An idle connection is closed, since it may keep another client from a broker with `maximumConnections`. */
const IDLE_TIMEOUT = 3000;

/** For each client and broker id, the batch connection that the broker may still hold. It outlives a reconnect. */
const lastBatchConnections = new WeakMap<Identity, Map<string | undefined, ConnectionId>>();

/**
 *     closed -> opening -> open -> evicting -> closed, for a rest
 *        ^---------'--------'      when it cannot be opened, or is idle
 */
type State =
  | { readonly name: 'closed'; readonly restUntil: number }
  | { readonly name: 'opening'; readonly connection: BrokerConnection }
  | { readonly name: 'open'; readonly connection: BrokerConnection; readonly batches: BatchConnection }
  | { readonly name: 'evicting' };

export interface GroupCommitParts {
  readonly connection: BrokerConnection;
  createConnection(identity: Identity): BrokerConnection;
}

/**
 * ActiveMQ stores a topic's message that expires before its commit, but leaves it out of each durable subscription's count.
 * A subscriber that is reading from the store can then skip a later message, and the JDBC store forgets that one.
 */
function mayExpireInTopicStore({ persistent, expiration, destination }: Message): boolean {
  return persistent && expiration > 0 && (isTopic(destination) || destination.name.includes('topic://'));
}

/** Drains a send queue in batches, which ActiveMQ Classic stores with one disk sync each. */
export class GroupCommit {
  readonly #parts: GroupCommitParts;
  readonly #queue: SendQueue;
  readonly #onRoom: () => void;
  readonly #size = new BatchSize();
  readonly #lastConnections: Map<string | undefined, ConnectionId>;
  /** For each destination that has sends in open batches, the latest of them. */
  readonly #latest = new Map<string, PendingSend>();
  #state: State = { name: 'closed', restUntil: 0 };
  #idleTimer: NodeJS.Timeout | undefined;
  #failures = 0;

  constructor(queue: SendQueue, parts: GroupCommitParts, onRoom: () => void) {
    const { identity } = parts.connection;
    this.#parts = parts;
    this.#queue = queue;
    this.#onRoom = onRoom;
    this.#lastConnections = lastBatchConnections.get(identity) ?? new Map();
    lastBatchConnections.set(identity, this.#lastConnections);
    void this.#evictLastConnection(0);
  }

  /** While it is, no send may be written at all. */
  get isEvicting(): boolean {
    return this.#state.name === 'evicting';
  }

  /** Whether a destination's next send is to wait for a batch, or for the commit of those before it. */
  claims({ key, next }: DestinationQueue, plainCount: number): boolean {
    if (this.#latest.has(key)) return true;
    if (!next || !this.#isBatchable(next)) return false;
    if (this.#queue.count >= MIN_BACKLOG) this.#open();
    if (this.#state.name === 'opening') return plainCount >= MAX_PLAIN;
    const hasCompany = next.next !== undefined && this.#mayFollow(next, next.next);
    return this.#state.name === 'open' && (hasCompany || plainCount >= MAX_PLAIN);
  }

  /** Stages a batch if there is room, with an equal share for each destination. */
  stage(claimed: readonly DestinationQueue[]): void {
    const state = this.#state;
    if (state.name !== 'open' || !state.batches.hasRoom) return;
    const { ready } = this.#queue;
    const sends: PendingSend[] = [];
    let bytes = 0;
    const turns = [...claimed];
    for (const destination of turns) {
      if (bytes >= this.#size.bytes) break;
      const { key, next: send } = destination;
      const latest = this.#latest.get(key);
      if (!send || (latest && !this.#mayFollow(latest, send))) {
        ready.delete(destination);
        continue;
      }
      destination.advance();
      this.#latest.set(key, send);
      sends.push(send);
      bytes += send.size;
      turns.push(destination);
    }
    // Those that got no turn go first next time.
    for (const destination of claimed.slice(0, sends.length)) if (ready.delete(destination)) ready.add(destination);
    if (sends.length > 0) state.batches.stage({ sends, bytes });
  }

  async close(): Promise<void> {
    if ('connection' in this.#state) await this.#state.connection.close();
  }

  /** The main connection has ended. */
  stop(cause: SteadywireError): void {
    clearTimeout(this.#idleTimer);
    if ('connection' in this.#state) this.#state.connection.destroy(cause);
  }

  /**
   * Scheduled messages are stored one by one after a commit, so the commit does not confirm them. A temporary
   * destination may be gone at any time, which would fail a whole batch. And a resend is checked against the
   * client's own producer, which ActiveMQ 6 takes only from the main connection.
   */
  #isBatchable({ message, size, lostAttempt }: PendingSend): boolean {
    if (size > this.#size.largestMessage || lostAttempt) return false;
    return !isTemporary(message.destination) && !isScheduled(message) && !mayExpireInTopicStore(message);
  }

  /**
   * A commit dispatches persistent and other messages apart, which would reorder them. And ActiveMQ dead-letters an
   * expired message outside its transaction, which raises the stored sequence: it would then drop a resend of those
   * before it. So each message expires no sooner than the one before.
   */
  #mayFollow(earlier: PendingSend, later: PendingSend): boolean {
    const expiry = ({ message }: PendingSend): number => message.expiration || Number.POSITIVE_INFINITY;
    const isAlike = earlier.message.persistent === later.message.persistent;
    return isAlike && expiry(earlier) <= expiry(later) && this.#isBatchable(later);
  }

  #open(): void {
    if (this.#state.name !== 'closed' || performance.now() < this.#state.restUntil) return;
    const { connection: main, createConnection } = this.#parts;
    const connection = createConnection(main.identity.createCompanion());
    this.#state = { name: 'opening', connection };
    const { id } = main.broker;
    void connection
      .connect()
      .catch(() => {})
      .then(() => {
        // A load balancer may have led it to another broker.
        if (connection.state === 'connected' && id !== undefined && connection.broker.id === id) this.#use(connection);
        else this.#giveUpOpening(connection);
        this.#onRoom();
      });
  }

  #giveUpOpening(connection: BrokerConnection): void {
    connection.destroy(new SteadywireError('CLOSED', 'The connection for batches is not usable'));
    this.#state = { name: 'closed', restUntil: performance.now() + restingTime(++this.#failures) };
  }

  #use(connection: BrokerConnection): void {
    const main = this.#parts.connection;
    const batches = new BatchConnection(connection, main, {
      onRoom: this.#onRoom,
      onCommitted: (batch, milliseconds, doubt) => this.#onCommitted(batch, milliseconds, doubt),
      onFailed: (cause, open, isInDoubt) => this.#onFailed(cause, open, isInDoubt),
    });
    this.#state = { name: 'open', connection, batches };
    this.#lastConnections.set(main.broker.id, connection.identity.connectionId);
    this.#idleTimer = setTimeout(() => {
      if (batches.isIdle) connection.destroy(new SteadywireError('CLOSED', 'The connection for batches is idle'));
    }, IDLE_TIMEOUT).unref();
  }

  #onCommitted({ sends, bytes }: Batch, milliseconds: number, doubt: SteadywireError | undefined): void {
    this.#failures = 0;
    this.#idleTimer?.refresh();
    this.#size.noteCommitted(bytes, milliseconds, performance.now());
    for (const send of sends) {
      if (doubt) send.fail('unknown', doubt);
      else send.confirm();
      // One that could not be encoded has failed, and the commit says nothing of it.
      if (send.mayBeStored) this.#parts.connection.emit('response', send.message, doubt);
      if (this.#latest.get(send.key) !== send) continue;
      this.#latest.delete(send.key);
      this.#queue.wake(send.key);
    }
    this.#onRoom();
  }

  /** The sends go again singly, so that each meets its own fate, and one that is refused fails alone. */
  #onFailed(cause: SteadywireError, open: readonly Batch[], isInDoubt: boolean): void {
    const main = this.#parts.connection;
    const [first] = open;
    clearTimeout(this.#idleTimer);
    this.#state = { name: 'closed', restUntil: 0 };
    if (!first) this.#lastConnections.delete(main.broker.id);
    if (!first || main.signal.aborted) return;
    // Only after a reconnect does the broker check what it has stored.
    if (isInDoubt) {
      main.destroy(cause);
      return;
    }
    if (cause.code !== 'CONNECTION_LOST') this.#size.notePushBack(first.bytes, performance.now());
    void this.#evictLastConnection(restingTime(++this.#failures));
    for (const key of this.#latest.keys()) this.#queue.rewind(key, cause);
    this.#latest.clear();
  }

  /**
   * The last batch connection's commit may still be on its way, and would race the resends. So would its rollback,
   * which removes a queue's pending message by id. Logging in under its id, and out again, makes the broker end it.
   * Doing so on the main connection is sure to reach the same broker, and needs no free connection.
   */
  async #evictLastConnection(rest: number): Promise<void> {
    const main = this.#parts.connection;
    const connectionId = this.#lastConnections.get(main.broker.id);
    if (!connectionId) return;
    this.#state = { name: 'evicting' };
    const { timeout, uri } = main.endpoint;
    const overdue = `${uri}: the credentials function gave no answer within ${timeout} ms`;
    const timer =
      timeout > 0
        ? setTimeout(() => main.destroy(new SteadywireError('TIMEOUT', overdue)), timeout).unref()
        : undefined;
    const failure = await main.identity
      .createCompanion()
      .connectionInfo()
      .finally(() => clearTimeout(timer))
      .then((login) => main.addLogin({ ...login, connectionId }))
      .then((refusal) => refusal ?? main.request(RemoveInfo.create({ objectId: connectionId })))
      .catch((error: SteadywireError) => error);
    if (failure) return main.destroy(failure);
    this.#lastConnections.delete(main.broker.id);
    this.#state = { name: 'closed', restUntil: performance.now() + rest };
    this.#onRoom();
  }
}
