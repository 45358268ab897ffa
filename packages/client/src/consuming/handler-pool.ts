import { SteadywireError } from '@steadywire/errors';
import { formatDestination } from '@steadywire/openwire';
import { type Deferred, deferred } from '@steadywire/transports';
import type { CloseOptions } from '../closing.ts';
import { channels, traced } from '../diagnostics.ts';
import { describeThrown } from '../reporter.ts';
import { type WaitOptions, within } from '../wait.ts';
import { Batcher, splitBatch } from './batcher.ts';
import { CircuitBreaker } from './circuit-breaker.ts';
import type { ConsumeOptions } from './consume-options.ts';
import type { Consumer } from './consumer.ts';
import type { ConsumerStatus } from './consumer-status.ts';
import { type CrashGuard, MAX_CRASHES } from './crash-guard.ts';
import type { Delivery } from './delivery.ts';
import { callInCleanContext, type HandlerMarker, isThenable } from './handler-scope.ts';
import type { Handle } from './handlers.ts';
import { deliveryOf, type Message, openDeliveryOf } from './message.ts';
import { RateLimiter } from './rate-limiter.ts';
import type { Subscription } from './subscription.ts';

export interface PoolSettings extends Pick<ConsumeOptions, 'rateLimit' | 'circuitBreaker'> {
  readonly handle: Handle;
  readonly marker: HandlerMarker;
  readonly crashGuard: CrashGuard;
  readonly concurrency: number;
  readonly acknowledgesOnReturn: boolean;
  readonly batch: { readonly size: number; readonly wait: number } | undefined;
}

/** One call of the handler. */
interface Run {
  readonly messages: Message[];
  readonly startedAt: number;
  /** Its place among the runs. */
  index: number;
}

/** Runs a handler over a subscription's messages or batches, so many at a time. */
export class HandlerPool implements Consumer {
  readonly closed: Promise<SteadywireError | undefined>;
  readonly #subscription: Subscription;
  readonly #settings: PoolSettings;
  readonly #batcher: Batcher | undefined;
  readonly #limiter: RateLimiter | undefined;
  readonly #breaker: CircuitBreaker | undefined;
  readonly #watch: (result: PromiseLike<unknown>, run: Run) => Promise<void>;
  /** In no order. A set would cost each message more. */
  readonly #runs: Run[] = [];
  #isStarted = false;
  /** While a suspect waits for its turn or has it, nothing else starts. */
  #trial: Promise<void> | undefined;
  #idle: Deferred<void> | undefined;

  constructor(subscription: Subscription, settings: PoolSettings) {
    const { batch, concurrency, rateLimit, circuitBreaker, marker } = settings;
    this.#subscription = subscription;
    this.#settings = settings;
    this.#batcher = batch && new Batcher(subscription, batch.size, batch.wait);
    this.#limiter = rateLimit && new RateLimiter(rateLimit, () => this.#fill());
    this.#breaker = circuitBreaker ? this.#createBreaker() : undefined;
    this.#watch = marker.watcher<Run>(
      (run) => {
        this.#succeed(run);
        this.#fill();
      },
      (run, cause) => {
        this.#fail(run, cause);
        this.#fill();
      },
    );
    this.closed = subscription.ended.then((cause) => this.#onEnded(cause));
    // Batches that run strictly one after another keep a group's order, however many of it they hold.
    const isSerial = concurrency === 1 && !circuitBreaker && !subscription.deliveries.policy.nonBlocking;
    subscription.reader = {
      holdsGroups: !(batch && isSerial),
      onReady: () => this.#fill(),
      drain: () => this.#trial ?? this.#whenIdle(),
      isCalling: () => this.#running > 0 && marker.isInHandler,
      describe: (status) => this.#describe(status),
    };
  }

  get paused(): boolean {
    return this.#subscription.isPaused;
  }

  /** Resolves once the broker has accepted the consumer. If it rejects, the consumer is gone. */
  async start(wait: WaitOptions): Promise<this> {
    try {
      await within(wait, this.#subscription.accepted);
    } catch (error) {
      void this.close({ timeout: 0 });
      throw error;
    }
    // A turn later, so that the caller has the consumer in hand before a handler refers to it.
    setImmediate(() => {
      this.#isStarted = true;
      this.#fill();
    });
    return this;
  }

  pause(): void {
    this.#subscription.isPaused = true;
  }

  resume(): void {
    this.#subscription.isPaused = false;
  }

  async close(options?: CloseOptions): Promise<void> {
    const closing = this.#subscription.beginClose(options);
    if (!this.#subscription.reader?.isCalling?.()) await closing;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  get #running(): number {
    return this.#runs.length;
  }

  #whenIdle(): Promise<void> | undefined {
    if (this.#running === 0) return undefined;
    this.#idle ??= deferred();
    return this.#idle.promise;
  }

  #fill(): void {
    while (this.#isStarted && !this.#trial) {
      const messages = this.#take();
      if (!messages) {
        // What seemed ready may have expired, or may wait for the group of a message that the breaker holds.
        this.#breaker?.findProbe();
        return;
      }
      if (deliveryOf(messages[0] as Message).isSuspect) this.#trial = this.#runAlone(messages);
      else this.#run(messages, this.#subscription.takenAt);
    }
  }

  #take(): Message[] | undefined {
    const free = this.#settings.concurrency - this.#running;
    let allowance = Number.POSITIVE_INFINITY;
    if ((this.#limiter || this.#breaker) && this.#subscription.mayTake(free)) {
      allowance = Math.min(this.#limiter?.allowance() ?? allowance, this.#breaker?.allowance() ?? allowance);
      if (allowance === 0) return undefined;
    }
    if (this.#batcher) return this.#batcher.take(free, allowance);
    const message = this.#subscription.take(free);
    return message && [message];
  }

  async #runAlone(messages: Message[]): Promise<void> {
    const { connection, deliveries, info } = this.#subscription;
    const delivery = deliveryOf(messages[0] as Message);
    const leave = (outcome: () => void): void => {
      outcome();
      deliveries.releaseGroup(delivery);
    };
    const handle = async (): Promise<void> => {
      if (delivery.isStale) return leave(() => delivery.putBack());
      this.#run(messages, performance.now());
      await this.#whenIdle();
      delivery.isSuspect = false;
    };
    const condemn = (): void => {
      const reason = `The process ended ${MAX_CRASHES} times while it handled this message alone`;
      leave(() => delivery.reject(reason));
      this.#report(new SteadywireError('HANDLER_FAILED', `Dead-lettered ${describeRun(messages)}: ${reason}`));
    };
    await this.#whenIdle();
    await this.#settings.crashGuard.trial(`${info.clientId ?? ''} ${delivery.key}`, handle, condemn);
    this.#trial = undefined;
    if (!connection.endCause) this.#fill();
  }

  #run(messages: Message[], startedAt: number): void {
    const run = { messages, startedAt, index: this.#runs.length };
    this.#runs.push(run);
    this.#limiter?.noteStart(messages.length);
    if (this.#breaker) {
      const first = deliveryOf(messages[0] as Message);
      this.#breaker.noteStart(first);
      // A batch's nacks are no streak, since the rest may succeed. Each such message has its next try alone.
      if (messages.length === 1) first.judge = this.#breaker;
    }
    let result: unknown;
    try {
      result = callInCleanContext(
        channels.process.hasSubscribers ? this.#handleTraced : this.#settings.handle,
        messages,
      );
    } catch (error) {
      result = Promise.reject(error);
    }
    if (isThenable(result)) void this.#watch(result, run);
    else this.#succeed(run);
  }

  readonly #handleTraced = (messages: Message[]): Promise<unknown> => {
    const { connection, info } = this.#subscription;
    const batch = this.#batcher && messages;
    const details = { message: messages[0], batch, durable: info.subscriptionName ?? undefined };
    return traced(channels.process, connection, details, async () => this.#settings.handle(messages));
  };

  #succeed(run: Run): void {
    const { messages } = run;
    // Before the acknowledgement, so that the broker refills a prefetch of the right size.
    this.#subscription.noteWork(messages.length, performance.now() - run.startedAt);
    this.#breaker?.noteEnd(deliveryOf(messages[0] as Message), !messages.every(wasGivenUp));
    // After a `nack`, a `retry` or a `deadLetter`, the acknowledgement does nothing.
    if (this.#settings.acknowledgesOnReturn) for (const message of messages) void message.ack();
    this.#finish(run);
  }

  #fail(run: Run, cause: unknown): void {
    const { messages } = run;
    const first = deliveryOf(messages[0] as Message);
    const open = messages.flatMap((message) => openDeliveryOf(message, this.#subscription.connection) ?? []);
    const hasVerdict = open.some(({ verdict }) => verdict);
    if (hasVerdict) for (const delivery of open.toReversed()) delivery.carryOutVerdict();
    else if (messages.length > 1) splitBatch(open);
    else if (open.length > 0) first.failInHandler(cause);
    this.#breaker?.noteEnd(first, false);
    this.#finish(run);
    if (hasVerdict) return;
    const last = messages.length > 1 || first.rejection === undefined ? '' : ', the last';
    const text = `The handler failed on ${describeRun(messages, last)}: ${describeThrown(cause)}`;
    this.#report(new SteadywireError('HANDLER_FAILED', text, { cause }));
  }

  /** A retry that the handler did not await keeps its place, or a close could come between its two steps. */
  #finish(run: Run): void {
    for (const message of run.messages) {
      const { retrying } = deliveryOf(message);
      if (!retrying) continue;
      void retrying.then(() => {
        this.#finish(run);
        this.#fill();
      });
      return;
    }
    for (const message of run.messages) this.#subscription.deliveries.releaseGroup(deliveryOf(message));
    const last = this.#runs.pop() as Run;
    last.index = run.index;
    if (last !== run) this.#runs[run.index] = last;
    if (this.#running > 0) return;
    this.#idle?.resolve();
    this.#idle = undefined;
  }

  #createBreaker(): CircuitBreaker {
    const { connection, deliveries, info } = this.#subscription;
    return new CircuitBreaker({
      hasReady: () => deliveries.hasReady,
      onAllowed: () => this.#fill(),
      onOpened: (cause) => {
        const text = `Different messages from ${formatDestination(info.destination)} fail one after another, so its consumer waits and probes: ${describeThrown(cause)}`;
        connection.counters.circuitOpened++;
        connection.reporter.report('warning', new SteadywireError('HANDLER_FAILED', text, { cause }));
      },
    });
  }

  #describe(status: ConsumerStatus): ConsumerStatus {
    const now = performance.now();
    return {
      ...status,
      state: status.state === 'active' && this.#breaker?.isOpen ? 'circuit-open' : status.state,
      running: this.#running,
      oldestHandlerAge: Math.round(this.#runs.reduce((age, { startedAt }) => Math.max(age, now - startedAt), 0)),
    };
  }

  async #onEnded(cause: SteadywireError | undefined): Promise<SteadywireError | undefined> {
    const { connection, info } = this.#subscription;
    const name = formatDestination(info.destination);
    for (const part of [this.#batcher, this.#limiter, this.#breaker]) part?.stop();
    if (this.#running > 0 && (!cause || cause.code === 'CLOSED')) {
      const text = `The consumer of ${name} was closed with ${this.#running} of its handlers still running. Their messages will be delivered again`;
      connection.reporter.report('warning', new SteadywireError('CLOSED', text));
    }
    const reason = cause ?? new SteadywireError('CLOSED', 'The consumer was closed');
    for (const { messages } of this.#runs)
      for (const message of messages) deliveryOf(message).abort(reason, message.deliveryCount);
    if (!cause) await this.#subscription.close();
    if (!cause || cause.code === 'CLOSED') return undefined;
    // A refusal at the start rejects `consume`, and the client reports its own end.
    if (this.#isStarted && !connection.endCause)
      this.#report(new SteadywireError(cause.code, `The consumer of ${name} has ended: ${cause.message}`, { cause }));
    return cause;
  }

  #report(error: SteadywireError): void {
    this.#subscription.connection.reporter.report('error', error);
  }
}

function wasGivenUp(message: Message): boolean {
  const { state, wasRetried, count }: Delivery = deliveryOf(message);
  // A handler can outlast the delay that its `nack` began.
  const isDueAgain = state === 'ready' || count !== message.deliveryCount;
  return wasRetried || isDueAgain || state === 'delayed' || state === 'rejected';
}

function describeRun(messages: readonly Message[], note = ''): string {
  const { id, destination, deliveryCount } = messages[0] as Message;
  if (messages.length > 1) return `a batch of ${messages.length} from ${destination}`;
  return `message ${id} from ${destination} (delivery ${deliveryCount}${note})`;
}
