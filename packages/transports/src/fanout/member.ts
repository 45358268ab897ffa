import { SteadywireError } from '@steadywire/errors';
import type { Command, Message } from '@steadywire/openwire';
import { EventEmitter } from 'eventemitter3';
import { type Deferred, deferred } from '../deferred.ts';
import type { MemberStatus, Retry, Transport, TransportEvents } from '../transport.ts';
import { Backlog } from './backlog.ts';
import { MissReporter } from './missed.ts';
import { OwedProducers } from './producers.ts';

/** How long a member whose link was lost is expected back, unless an attempt fails sooner. */
const PATIENCE = 1000;

export interface MemberHost {
  readonly maxBacklogSize: number;
  /** Whether the send of a fanned-out message has yet to settle. */
  isOpen(message: Message): boolean;
  /** The sessions and producers that every member has. */
  sharedState(): Iterable<Command>;
  onVerdict(message: Message, error: SteadywireError | undefined): void;
  /** Its state has changed, or an attempt to connect has failed. */
  onChange(member: Member): void;
  warn(warning: SteadywireError): void;
}

/** `answer` is for everything but fanned-out messages. */
type MemberEvents = Pick<TransportEvents, 'answer' | 'command' | 'reset' | 'retrying'>;

/** One broker of a fanout: a failover, which reconnects and restores, and in front of it what the broker is owed. */
export class Member extends EventEmitter<MemberEvents> {
  readonly name: string;
  readonly #host: MemberHost;
  readonly #backlog: Backlog;
  readonly #missed: MissReporter;
  readonly #producers = new OwedProducers();
  #transport: Transport | undefined;
  #state: MemberStatus['state'] = 'connecting';
  #cause: SteadywireError | undefined;
  #brokerId: string | undefined;
  #patience: NodeJS.Timeout | undefined;
  #lastDelay = 0;
  #isUpkeepDue = false;
  /** Set from the first call of `close` on. */
  #caughtUp: Deferred<void> | undefined;

  constructor(name: string, host: MemberHost) {
    super();
    this.name = name;
    this.#host = host;
    this.#backlog = new Backlog(host.maxBacklogSize, host.isOpen);
    this.#missed = new MissReporter(name, host.warn);
  }

  get state(): MemberStatus['state'] {
    return this.#state;
  }

  get isUp(): boolean {
    return this.#state === 'connected';
  }

  /** Whether its first attempt to connect is still under way. */
  get isUntried(): boolean {
    return this.#state === 'connecting' && !this.#cause;
  }

  /** Whether it has only just lost its link, and may well have another at the first attempt. */
  get isExpected(): boolean {
    return this.#patience !== undefined;
  }

  /** How far the back-off had grown in its last outage. */
  get lastDelay(): number {
    return this.#lastDelay;
  }

  /** Why it is not up. */
  get cause(): SteadywireError | undefined {
    return this.#cause;
  }

  /** The broker that it last logged in to. */
  get brokerId(): string | undefined {
    return this.#brokerId;
  }

  get transport(): Transport | undefined {
    return this.#transport;
  }

  describe(isPrimary: boolean): MemberStatus {
    const { count: lag, bytes: lagBytes } = this.#backlog;
    const [state, cause, missed] = [this.#state, this.#cause, this.#missed.total];
    return { uri: this.name, state, isPrimary, broker: this.#transport?.status.broker, cause, lag, lagBytes, missed };
  }

  start(transport: Transport): void {
    this.#transport = transport;
    this.#state = 'connecting';
    transport
      .on('answer', (command, error) => this.#onAnswer(command, error))
      .on('command', (command) => this.emit('command', command))
      .on('reset', () => this.emit('reset'))
      .on('interrupted', ({ cause }) => this.#onInterrupted(cause))
      .on('resumed', () => this.#onUp(transport))
      .on('retrying', (retry) => this.#onRetry(retry))
      .on('warning', this.#host.warn);
    for (const command of this.#host.sharedState()) transport.send(command);
    transport.connect().then(
      () => this.#onUp(transport),
      () => {},
    );
    void transport.closed.then((cause) => {
      if (this.#transport === transport && !this.#caughtUp) this.fail(cause);
    });
  }

  /** Stops dialling an address that its agent no longer lists, but keeps its backlog in case it is listed again. */
  suspend(): void {
    this.#state = 'unlisted';
    this.#disconnect(new SteadywireError('CLOSED', `${this.name} is no longer listed`));
  }

  /** Gives the broker up for good. */
  fail(cause: SteadywireError): void {
    this.#host.warn(new SteadywireError(cause.code, `The fanout gave up ${this.name}: ${cause.message}`, { cause }));
    this.destroy(cause);
    this.#host.onChange(this);
  }

  /** Takes a fanned-out message. */
  publish(message: Message): void {
    if (this.#state === 'failed') return;
    this.#backlog.add(message);
    this.#producers.add(message);
    this.#scheduleUpkeep();
  }

  owes(message: Message): boolean {
    return this.#backlog.has(message);
  }

  noteResolved(message: Message): void {
    this.#backlog.noteResolved(message);
    if (this.#backlog.isOverLimit) this.#scheduleUpkeep();
  }

  /** Takes any other command. */
  send(command: Command): void {
    if (!this.#producers.holdBack(command)) this.#transport?.send(command);
  }

  /** True if the broker has not seen the command. */
  withdraw(command: Command): boolean {
    const isUnwritten = this.#transport?.withdraw(command) ?? false;
    if (command.kind !== 'Message' || !this.owes(command)) return isUnwritten;
    const isUnseen = !this.#backlog.wasTakenBack(command) && (isUnwritten || this.#backlog.isWaiting(command));
    this.#forget(command);
    return isUnseen;
  }

  /** Lets a broker that is there catch up, then says goodbye. */
  async close(): Promise<void> {
    this.#caughtUp ??= deferred();
    this.#scheduleUpkeep();
    await Promise.race([this.#caughtUp.promise, this.#transport?.closed]);
    await this.#transport?.close();
  }

  /** Ends at once, and reports what the broker is left without. */
  destroy(cause: SteadywireError): void {
    if (this.#state === 'failed') return;
    this.#state = 'failed';
    this.#cause = cause;
    this.#disconnect(cause);
    this.#missed.add('abandoned', this.#backlog.countResolved());
    this.#missed.flush();
  }

  #disconnect(cause: SteadywireError): void {
    this.#stopExpecting();
    // A nested fanout reports what it abandons as it ends.
    this.#transport?.removeAllListeners().on('warning', this.#host.warn).destroy(cause);
    this.#transport = undefined;
    this.#backlog.takeBack();
  }

  #onUp(transport: Transport): void {
    if (this.#transport !== transport) return;
    this.#stopExpecting();
    this.#state = 'connected';
    this.#cause = undefined;
    this.#brokerId = transport.status.broker?.id;
    this.#missed.flush();
    this.#scheduleUpkeep();
    this.#host.onChange(this);
  }

  #onInterrupted(cause: SteadywireError): void {
    this.#state = 'interrupted';
    this.#lastDelay = 0;
    this.#patience = setTimeout(() => {
      this.#stopExpecting();
      this.#host.onChange(this);
    }, PATIENCE);
    this.#onDown(cause);
  }

  #stopExpecting(): void {
    clearTimeout(this.#patience);
    this.#patience = undefined;
  }

  #onRetry(retry: Retry): void {
    this.#stopExpecting();
    this.#lastDelay = retry.delay;
    this.#onDown(retry.cause);
    this.emit('retrying', retry);
  }

  #onDown(cause: SteadywireError): void {
    const isNews = !this.#cause;
    this.#cause = cause;
    this.#scheduleUpkeep();
    this.#host.onChange(this);
    const message = `The fanout is without ${this.name}: ${cause.message}`;
    if (isNews) this.#host.warn(new SteadywireError('CONNECTION_LOST', message, { cause }));
  }

  #onAnswer(command: Command, error: SteadywireError | undefined): void {
    if (command.kind !== 'Message' || !this.#forget(command)) {
      this.emit('answer', command, error);
      return;
    }
    if (error) this.#missed.add('refused', 1, error);
    this.#scheduleUpkeep();
    this.#host.onVerdict(command, error);
  }

  #forget(message: Message): boolean {
    if (!this.#backlog.remove(message)) return false;
    this.#releaseProducer(message);
    return true;
  }

  #releaseProducer(message: Message): void {
    const removal = this.#producers.remove(message);
    if (removal) this.send(removal);
  }

  /** Once for a whole batch of sends or answers. */
  #scheduleUpkeep(): void {
    if (this.#isUpkeepDue) return;
    this.#isUpkeepDue = true;
    process.nextTick(() => {
      this.#isUpkeepDue = false;
      if (this.#state !== 'failed') this.#upkeep();
    });
  }

  #upkeep(): void {
    if (this.isUp) this.#backlog.handOver((message) => this.#transport?.send(message));
    const skipped = this.#backlog.isOverLimit ? this.#backlog.trim() : [];
    for (const message of skipped) this.#releaseProducer(message);
    this.#missed.add('overflow', skipped.length);
    if (this.#backlog.count === 0 || !(this.isUp || this.isUntried)) this.#caughtUp?.resolve();
  }
}
