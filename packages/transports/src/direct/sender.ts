import { SteadywireError } from '@steadywire/errors';
import { isMultiTarget } from '@steadywire/openwire';
import { deferred } from '../deferred.ts';
import type { Identity } from '../identity.ts';
import type { DestinationQueue } from '../sending/destination-queue.ts';
import type { PendingSend, SendAttempt } from '../sending/pending-send.ts';
import type { SendQueue } from '../sending/send-queue.ts';
import type { BrokerConnection } from './broker-connection.ts';
import type { Dialect, ResendPlan } from './dialect.ts';
import { ForgottenSendWatch } from './forgotten-send-watch.ts';
import { GroupCommit } from './group-commit.ts';
import { Resender } from './resender.ts';
import { SendWindow, type Vacate } from './send-window.ts';

/** One destination writes this much before the next has its turn. */
const TURN_BYTES = 64 * 1024;

export interface SenderParts {
  readonly connection: BrokerConnection;
  readonly dialect: Dialect;
  /** Makes the second connection of group commit. Without it, every send goes singly. */
  readonly createConnection: ((identity: Identity) => BrokerConnection) | undefined;
  /** The most bytes that may await a response. */
  readonly maxCacheSize: number;
}

/** Takes sends from a queue whenever its connection has room, in turn among destinations. */
export class Sender {
  readonly #queue: SendQueue;
  readonly #parts: SenderParts;
  readonly #window: SendWindow;
  readonly #resender: Resender;
  readonly #groupCommit: GroupCommit | undefined;
  readonly #watch: ForgottenSendWatch | undefined;
  readonly #attempt: SendAttempt;
  #state: 'sending' | 'finishing' | 'stopped' = 'sending';
  readonly #finished = deferred();
  #isDrainScheduled = false;

  constructor(queue: SendQueue, parts: SenderParts) {
    const { connection, dialect, createConnection } = parts;
    this.#queue = queue;
    this.#resender = new Resender(connection.identity);
    this.#parts = parts;
    this.#window = new SendWindow(parts.maxCacheSize);
    this.#attempt = { brokerId: connection.broker.id, isAtomic: false, hasBrokerFailed: false };
    if (createConnection && dialect.allowsGroupCommit)
      this.#groupCommit = new GroupCommit(queue, { connection, createConnection }, this.#scheduleDrain);
    const hasRoomFor = dialect.hasRoomFor?.bind(dialect);
    const onForgotten = (key: string): void => this.#resendForgotten(key);
    this.#watch =
      hasRoomFor && new ForgottenSendWatch({ connection, queue, window: this.#window, hasRoomFor, onForgotten });
    queue.attach(this.#scheduleDrain);
  }

  /** Takes no more sends, and resolves when those in flight have settled. */
  async finish(): Promise<void> {
    this.#state = 'finishing';
    this.#scheduleDrain();
    await this.#finished.promise;
    await this.#groupCommit?.close();
  }

  /** The connection has ended. */
  stop(cause: SteadywireError): void {
    this.#state = 'stopped';
    this.#watch?.stop();
    this.#groupCommit?.stop(cause);
    this.#queue.detach(cause);
  }

  /** At the end of the tick, when it is known how many sends there are. */
  readonly #scheduleDrain = (): void => {
    if (this.#isDrainScheduled) return;
    this.#isDrainScheduled = true;
    process.nextTick(this.#drain);
  };

  readonly #drain = (): void => {
    const { connection } = this.#parts;
    const groupCommit = this.#groupCommit;
    const { ready } = this.#queue;
    this.#isDrainScheduled = false;
    if (this.#state === 'finishing' && !this.#hasSendsInFlight()) this.#finished.resolve();
    if (this.#state !== 'sending' || groupCommit?.isEvicting) return;

    const forBatch: DestinationQueue[] = [];
    const now = performance.now();
    for (const destination of ready) {
      // A stream with sends in flight stays pipelined: in a batch, it would wait for any full destination there.
      if (!this.#window.isBusy(destination.key) && groupCommit?.claims(destination, this.#window.busyCount)) {
        forBatch.push(destination);
      } else if (connection.congested) {
        connection.drainListeners.add(this.#scheduleDrain);
        break;
      } else {
        ready.delete(destination);
        if (this.#takeTurn(destination, now)) ready.add(destination);
      }
    }
    groupCommit?.stage(forBatch);
    connection.flush();
  };

  #hasSendsInFlight(): boolean {
    return [...this.#queue.destinations].some(({ first, next }) => first !== next);
  }

  /** True if the destination could go on. Otherwise a response or a new send makes it ready again. */
  #takeTurn(destination: DestinationQueue, now: number): boolean {
    const { dialect } = this.#parts;
    let written = 0;
    for (let send = destination.next; send && this.#state === 'sending'; send = destination.next) {
      if (written >= TURN_BYTES) return true;
      const { message, lostAttempt } = send;
      const mayPipeline = dialect.mayPipeline(message);
      if (!this.#window.hasRoomFor(send, mayPipeline, now)) return false;
      const preparation = dialect.prepareFor?.(message);
      if (preparation) {
        void preparation.then(() => this.#queue.wake(destination.key));
        return false;
      }
      const support = dialect.checkSupport(message);
      const plan = lostAttempt && dialect.planResend(message, lostAttempt);
      if (support || plan instanceof Promise) void this.#writeWhenChecked(destination, send, support, plan);
      else this.#write(destination, send, plan, this.#window.occupy(send, mayPipeline, now));
      written += send.size;
    }
    return false;
  }

  /** The send still counts as waiting while the broker is asked about it, but holds its destination's place. */
  async #writeWhenChecked(
    destination: DestinationQueue,
    send: PendingSend,
    support: Promise<void> | undefined,
    planning: ResendPlan | Promise<ResendPlan> | undefined,
  ): Promise<void> {
    const vacate = this.#window.occupy(send, false, performance.now());
    const [refusal, plan] = await Promise.all([support?.catch((error: SteadywireError) => error), planning]);
    // Another send may have taken what was prepared for this one.
    const prepare = (): Promise<void> | undefined =>
      refusal || this.#state !== 'sending' ? undefined : this.#parts.dialect.prepareFor?.(send.message);
    for (let preparation = prepare(); preparation; preparation = prepare()) await preparation;
    if (this.#state !== 'sending' || !this.#vacate(send, vacate)) return;
    if (refusal) send.fail('not-sent', refusal);
    if (!send.isSettled) this.#write(destination, send, plan, this.#window.occupy(send, false, performance.now()));
  }

  #write(destination: DestinationQueue, send: PendingSend, plan: ResendPlan | undefined, vacate: Vacate): void {
    const checkAgainst = plan && this.#resender.prepare(send, plan);
    destination.advance();
    send.markSent(this.#attempt);
    const onResponse = (error: SteadywireError | undefined): void => this.#onResponse(send, error, vacate);
    const onUnwritable = (error: SteadywireError): void => {
      send.fail('not-sent', error);
      this.#vacate(send, vacate);
    };
    const unwritable = this.#parts.dialect.write(send.message, {
      record: send,
      checkAgainst,
      onResponse,
      onUnwritable,
    });
    if (unwritable) onUnwritable(unwritable);
  }

  #onResponse(send: PendingSend, error: SteadywireError | undefined, vacate: Vacate): void {
    // The end of the connection is no verdict on the send, which has been rewound.
    if (this.#state === 'stopped' || !this.#vacate(send, vacate)) return;
    // A broker that copies a message to several queues stops at the first that refuses, and leaves it in the others.
    if (error)
      send.fail(
        isMultiTarget(send.message.destination) && error.code !== 'NOT_AUTHORIZED' ? 'unknown' : 'refused',
        error,
      );
    else send.confirm();
    this.#parts.connection.emit('response', send.message, error);
  }

  #vacate({ key }: PendingSend, vacate: Vacate): boolean {
    this.#queue.wake(key);
    if (this.#state === 'finishing') this.#scheduleDrain();
    return vacate();
  }

  #resendForgotten(key: string): void {
    if (this.#state === 'stopped') return;
    const text = `The broker never responded to a send to ${key}, which has room again. Was it deleted while full?`;
    const cause = new SteadywireError('TIMEOUT', text);
    this.#window.abandon(key);
    this.#queue.rewind(key, cause);
    this.#parts.connection.emit('warning', cause);
  }
}
