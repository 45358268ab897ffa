import { setTimeout as delay } from 'node:timers/promises';
import { SteadywireError } from '@steadywire/errors';
import type { ConnectionControl } from '@steadywire/openwire';
import type { FailoverOptions, FailoverUri, UriNode } from '@steadywire/uri';
import pRetry from 'p-retry';
import { restingTime } from '../backoff.ts';
import type { Transport } from '../transport.ts';
import { BackupPool } from './backup-pool.ts';
import { type Candidate, race } from './race.ts';
import { type Address, UriPool, type UriPoolHost } from './uri-pool.ts';

/** Where the order is a preference, an address gets longer to respond before the next is dialled beside it. */
const HEAD_START = { random: 200, ordered: 1000 };
/** How often missing backups, preferred brokers and `updateURIsURL` are tried while a link is up. */
const MAINTENANCE_INTERVAL = 500;
const LIST_INTERVAL = 5000;
/** The waits double, and add up to about half a minute. */
const REBALANCE_RETRIES = 6;
/** A move has failed if it does not reach its target, or loses it again within this time. */
const MOVE_TRIAL = 2000;

export interface BrokerSelectorHost extends UriPoolHost {
  build(member: UriNode): Transport;
  /** Closes a working connection, because one to a preferred broker is ready. */
  leave(current: Candidate, reason: string): Promise<void>;
}

/** Decides where a failover connects: the order of each pass, the backups, and when to leave a working link. */
export class BrokerSelector {
  readonly #options: FailoverOptions;
  readonly #host: BrokerSelectorHost;
  readonly #addresses: UriPool;
  readonly #backups = new BackupPool();
  #previous: Address | undefined;
  #moveTarget: Address | undefined;
  #rebalanceTarget: Address | undefined;
  #arrivedAt: number | undefined;
  #failedMoves = 0;
  #stayUntil = 0;

  constructor(node: FailoverUri, options: FailoverOptions, host: BrokerSelectorHost) {
    this.#options = options;
    this.#host = host;
    this.#addresses = new UriPool(node, options, host);
    host.signal.addEventListener('abort', () => this.#backups.trim(0, host.signal.reason));
  }

  get hasBackup(): boolean {
    return this.#backups.size > 0;
  }

  /** Reaches any one address, and keeps the link for `connect`. */
  async dial(): Promise<void> {
    await this.#addresses.refresh(this.#host.signal);
    await this.#addBackup(this.#addresses.inOrder(), this.#host.signal);
  }

  /** One pass over the addresses, which ends with one logged in or with the failure of each. */
  async connect(redialDelay: number): Promise<Candidate> {
    if (this.#arrivedAt !== undefined) this.#recordMove(performance.now() - this.#arrivedAt >= MOVE_TRIAL);
    await this.#addresses.refresh(this.#host.signal);
    const target = this.#moveTarget;
    this.#moveTarget = undefined;
    const readiness = (address: Address): number =>
      Number(this.#backups.has(address)) + Number(address.name === target?.name);
    const addresses = this.#addresses.inOrder(this.#previous).sort((a, b) => readiness(b) - readiness(a));
    const winner = await this.#race(addresses, this.#host.signal, redialDelay, (candidate) => this.#logIn(candidate));
    if (winner.address.name === target?.name) this.#arrivedAt = performance.now();
    else if (target) this.#recordMove(false);
    this.#previous = winner.address;
    this.#backups.trim(this.#poolSize, new SteadywireError('CLOSED', 'The backup connection is not needed'));
    return winner;
  }

  #recordMove(hasSucceeded: boolean): void {
    this.#arrivedAt = undefined;
    this.#failedMoves = hasSucceeded ? 0 : this.#failedMoves + 1;
    if (!hasSucceeded) this.#stayUntil = performance.now() + restingTime(this.#failedMoves);
  }

  get #poolSize(): number {
    return this.#options.backup ? this.#options.backupPoolSize : 0;
  }

  #race(
    addresses: readonly Address[],
    signal: AbortSignal,
    redialDelay: number,
    accept: (candidate: Candidate) => Promise<void>,
  ): Promise<Candidate> {
    const headStart = this.#options.randomize && !this.#options.priorityBackup ? HEAD_START.random : HEAD_START.ordered;
    const open = (address: Address): Transport => this.#backups.take(address) ?? this.#host.build(address.node);
    return race(addresses, { headStart, redialDelay: Math.max(HEAD_START.random, redialDelay), signal, open, accept });
  }

  async #addBackup(addresses: readonly Address[], signal: AbortSignal): Promise<Address> {
    const backup = await this.#race(addresses, signal, MAINTENANCE_INTERVAL, async () => {});
    if (signal.aborted) backup.transport.destroy(signal.reason);
    else this.#backups.add(backup);
    signal.throwIfAborted();
    return backup.address;
  }

  async #logIn(current: Candidate): Promise<void> {
    const linkEnded = new AbortController();
    void current.transport.closed.then((cause) => linkEnded.abort(cause));
    const { signal } = linkEnded;
    // The cluster's members can arrive in the same chunk as the response to the login.
    const login = current.transport
      .on('command', (command) => {
        if (command.kind !== 'ConnectionControl') return;
        void login
          .then(
            () => this.#onConnectionControl(command, current, signal),
            () => this.#onRedirect(command, current),
          )
          .catch(() => {});
      })
      .connect();
    await login;

    const { priorityBackup, updateURIsURL, rebalanceUpdateURIs } = this.#options;
    if (this.#poolSize > 0) void runEvery(MAINTENANCE_INTERVAL, signal, () => this.#fillPool(current, signal));
    if (priorityBackup && !this.#addresses.isPriority(current.address)) {
      const preferred = (): Address[] =>
        this.#addresses.inOrder().filter((address) => this.#addresses.isPriority(address));
      void runEvery(MAINTENANCE_INTERVAL, signal, () =>
        this.#move(current, preferred(), 'a preferred broker is back', signal),
      );
    }
    if (updateURIsURL !== undefined && rebalanceUpdateURIs) {
      void runEvery(LIST_INTERVAL, signal, async () => {
        const first = await this.#addresses.refresh(signal);
        if (first) await this.#move(current, [first], 'the list of brokers changed', signal);
      });
    }
  }

  async #fillPool(current: Candidate, signal: AbortSignal): Promise<void> {
    while (this.#backups.size < this.#poolSize) {
      const unused = this.#addresses
        .inOrder()
        .filter((address) => address.name !== current.address.name && !this.#backups.has(address));
      await this.#addBackup(unused, signal);
    }
  }

  /** A router, such as Artemis's, names the broker to use and closes the link without a response to the login. */
  #onRedirect({ connectedBrokers }: ConnectionControl, { address }: Candidate): void {
    if (connectedBrokers && address.node.kind === 'socket' && this.#options.updateURIsSupported)
      this.#addresses.learn('redirect', connectedBrokers, address);
  }

  async #onConnectionControl(control: ConnectionControl, current: Candidate, signal: AbortSignal): Promise<void> {
    // A nested composite handles its own cluster updates.
    if (current.address.node.kind !== 'socket') return;
    const { reconnectSupported, updateURIsSupported } = this.#options;
    if (updateURIsSupported && control.connectedBrokers) {
      const first = this.#addresses.learn('cluster', control.connectedBrokers, current.address);
      this.#rebalanceTarget = control.rebalanceConnection ? first : undefined;
      if (this.#rebalanceTarget) await this.#rebalance(current, this.#rebalanceTarget, signal);
    }
    if (reconnectSupported && control.reconnectTo) {
      const first = this.#addresses.learn('redirect', control.reconnectTo, current.address);
      if (first) await this.#move(current, [first], 'the broker named another to use', signal);
    }
  }

  /** An Artemis that joins a cluster is announced before it listens. A later announcement ends the tries. */
  async #rebalance(current: Candidate, target: Address, signal: AbortSignal): Promise<void> {
    const move = async (): Promise<void> => {
      if (target === this.#rebalanceTarget) await this.#move(current, [target], 'the cluster is rebalancing', signal);
    };
    await pRetry(move, { retries: REBALANCE_RETRIES, minTimeout: MAINTENANCE_INTERVAL, signal });
  }

  /** Disconnects from the present broker only once one of the targets has completed its handshake. */
  async #move(current: Candidate, targets: readonly Address[], reason: string, signal: AbortSignal): Promise<void> {
    const here = [current.address.name, current.transport.status.broker?.advertisedUri];
    if (this.#moveTarget || performance.now() < this.#stayUntil || targets.some(({ name }) => here.includes(name)))
      return;
    const target = await this.#addBackup(targets, signal);
    // A backup is ready at once, perhaps before the failover has adopted the connection that it is to close.
    await delay(0, undefined, { signal });
    if (this.#moveTarget) return;
    this.#moveTarget = target;
    await this.#host.leave(current, `left because ${reason}`);
  }
}

/** Runs a task until the signal aborts. A failure, as when a backup's broker is down, is ignored: the next run retries. */
async function runEvery(interval: number, signal: AbortSignal, task: () => Promise<void>): Promise<void> {
  // The first run waits one turn of the event loop, so that the failover has adopted the new connection.
  for (let wait = 0; !signal.aborted; wait = interval) {
    await delay(wait, undefined, { signal })
      .then(task)
      .catch(() => {});
  }
}
