import { SteadywireError } from '@steadywire/errors';
import type { Command } from '@steadywire/openwire';
import { EventEmitter } from 'eventemitter3';
import { deferred } from '../deferred.ts';
import type { MemberStatus, Retry, Transport } from '../transport.ts';
import { Backlog } from './backlog.ts';
import type { Channel } from './channel.ts';

/** How long a member whose link was lost is expected back, unless an attempt to reconnect fails sooner. */
const RECONNECT_GRACE = 1000;

interface MemberEvents {
  /** Its state has changed, or an attempt to connect has failed. */
  change: [];
  /** Its failover has given up. The listener calls `suspend` or `fail`. */
  ended: [cause: SteadywireError];
  command: [command: Command];
  /** What it has dispatched is void. */
  reset: [channel: Channel];
  retrying: [retry: Retry];
  warning: [warning: SteadywireError];
}

/**
 * One broker of a fanout: a failover, which reconnects and restores, and the backlog that it takes its sends from.
 *
 *     connecting -> connected <-> interrupted        any state -> failed, for good
 *         ^-------- unlisted <--------'
 */
export class Member extends EventEmitter<MemberEvents> {
  readonly name: string;
  readonly backlog: Backlog;
  state: MemberStatus['state'] = 'connecting';
  /** Why it is not up. */
  cause: SteadywireError | undefined;
  /** The broker that it last logged in to. */
  brokerId: string | undefined;
  /** These two are absent while it is not being dialled. */
  transport: Transport | undefined;
  channel: Channel | undefined;
  #grace: NodeJS.Timeout | undefined;

  constructor(name: string, maxBacklogSize: number) {
    super();
    this.name = name;
    this.backlog = new Backlog(name, maxBacklogSize, this.#warn);
  }

  get isUp(): boolean {
    return this.state === 'connected';
  }

  /** Whether its first attempt to connect is still under way. */
  get isUntried(): boolean {
    return this.state === 'connecting' && !this.cause;
  }

  /** Whether it is up or has only just lost its link. Moving its work at once would duplicate messages for a mere cut. */
  get isUsable(): boolean {
    return this.isUp || this.#grace !== undefined;
  }

  describe(isPrimary: boolean): MemberStatus {
    const { name: uri, state, cause, backlog } = this;
    const broker = this.transport?.status.broker;
    return { uri, state, isPrimary, broker, cause, ...backlog.lag, missed: backlog.missed.total };
  }

  start(transport: Transport): void {
    const isCurrent = (): boolean => this.transport === transport;
    const channel: Channel = {
      name: this.name,
      hasLink: () => transport.status.uri !== undefined,
      // A failover that ends gives its requests the cause, which is no broker's verdict on them.
      send: (command, onResponse) => transport.send(command, (error) => isCurrent() && onResponse?.(error)),
      cancel: (command) => transport.cancel(command),
    };
    this.transport = transport;
    this.channel = channel;
    this.state = 'connecting';
    transport
      .on('command', (command) => this.emit('command', command))
      .on('reset', () => this.emit('reset', channel))
      .on('interrupted', ({ cause }) => this.#onDown(cause, true))
      .on('resumed', () => this.#onUp())
      .on('retrying', (retry) => {
        this.#onDown(retry.cause, false);
        this.emit('retrying', retry);
      })
      .on('warning', this.#warn)
      .on('closed', (cause) => this.emit('ended', cause))
      .takeFrom(this.backlog.queue);
    transport.connect().then(
      () => isCurrent() && transport.state === 'connected' && this.#onUp(),
      () => {},
    );
  }

  /** Stops dialling, but keeps the backlog for the next `start`. */
  suspend(state: 'unlisted' | 'interrupted' | 'failed', cause: SteadywireError): void {
    const { transport } = this;
    this.state = state;
    this.cause = cause;
    this.transport = this.channel = undefined;
    this.#endGrace();
    // A nested fanout reports what it abandons as it ends.
    transport?.removeAllListeners().on('warning', this.#warn).destroy(cause);
  }

  /** Gives the broker up for good, with a warning. */
  fail(cause: SteadywireError): void {
    this.destroy(cause);
    this.#warn(new SteadywireError(cause.code, `The fanout gave up ${this.name}: ${cause.message}`, { cause }));
    this.emit('change');
  }

  destroy(cause: SteadywireError): void {
    if (this.state === 'failed') return;
    this.suspend('failed', cause);
    this.backlog.abandon(cause);
  }

  /** Lets a broker that is there catch up, then disconnects. */
  async close(): Promise<void> {
    const caughtUp = deferred();
    const check = (): void => {
      if (this.backlog.queue.count === 0 || !(this.isUp || this.isUntried)) caughtUp.resolve();
    };
    this.backlog.onEmpty = check;
    this.on('change', check);
    check();
    await Promise.race([caughtUp.promise, this.transport?.closed]);
    await this.transport?.close();
  }

  readonly #warn = (warning: SteadywireError): void => void this.emit('warning', warning);

  #onUp(): void {
    this.#endGrace();
    this.state = 'connected';
    this.cause = undefined;
    this.brokerId = this.transport?.status.broker?.id;
    this.emit('change');
    this.backlog.missed.flush();
  }

  #onDown(cause: SteadywireError, wasUp: boolean): void {
    const isNews = !this.cause;
    this.cause = cause;
    this.#endGrace();
    if (wasUp) {
      this.state = 'interrupted';
      this.#grace = setTimeout(() => this.#onDown(cause, false), RECONNECT_GRACE);
    }
    this.emit('change');
    const message = `The fanout is without ${this.name}: ${cause.message}`;
    if (isNews) this.#warn(new SteadywireError('CONNECTION_LOST', message, { cause }));
  }

  #endGrace(): void {
    clearTimeout(this.#grace);
    this.#grace = undefined;
  }
}
