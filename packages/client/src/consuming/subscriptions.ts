import type { SteadywireError } from '@steadywire/errors';
import { type ConsumerInfo, isTopic } from '@steadywire/openwire';
import { BlockedEventLoopError } from '@steadywire/transports';
import type { Connection } from '../connection.ts';
import type { Target } from '../destination.ts';
import { type ConsumeOptions, consumerInfo, type ReceiveOptions, windowSettings } from './consume-options.ts';
import type { ConsumerStatus } from './consumer-status.ts';
import { CrashGuard } from './crash-guard.ts';
import { CrashMarkers } from './crash-markers.ts';
import type { ConsumerContext } from './deliveries.ts';
import type { Delivery } from './delivery.ts';
import type { Message } from './message.ts';
import { MessageAudit } from './message-audit.ts';
import { TimeSlice } from './pacer.ts';
import { Receiver } from './receiver.ts';
import { redeliveryPolicy } from './redelivery.ts';
import { Subscription } from './subscription.ts';

/** How long `receive` keeps its consumer of a queue after the last use. Kept longer, it would hold message groups. */
const RECEIVER_IDLE_TIME = 1000;
const MAX_QUEUES_REMEMBERED = 1024;

type UriOptions = Readonly<Record<string, unknown>>;

interface KeptReceiver {
  readonly receiver: Receiver;
  readonly idleTimer: NodeJS.Timeout | undefined;
}

/** An `internal` one serves `receive` or `request`. It stays until the disconnect, since work that is closing may need it. */
type Role = 'consumer' | 'browser' | 'internal';

/** All of a client's subscriptions. */
export class Subscriptions implements ConsumerContext {
  readonly connection: Connection;
  readonly audit = new MessageAudit();
  readonly timeSlice = new TimeSlice();
  readonly crashGuard: CrashGuard;
  readonly send: ConsumerContext['send'];
  readonly reply: ConsumerContext['reply'];
  readonly #uriOptions: UriOptions;
  readonly #open = new Map<Subscription, Role>();
  /** What a health check sees: the application's consumers, and those that have failed, until it closes them. */
  readonly #listed = new Set<Subscription>();
  readonly #receivers = new Map<string, KeptReceiver>();
  /** By queue, how many messages its last consumer may have given back. The next takes them all, to keep their order. */
  readonly #returned = new Map<string, number>();
  /** Those that were in open transactions when the last link was lost. */
  #cutOff: Delivery[] = [];

  /** `uriOptions` are those that the connection string gives. */
  constructor(
    connection: Connection,
    uriOptions: UriOptions,
    { send, reply }: Pick<ConsumerContext, 'send' | 'reply'>,
  ) {
    this.connection = connection;
    this.send = send;
    this.reply = reply;
    this.#uriOptions = uriOptions;
    const markers = new CrashMarkers(this, (target, options, role) => this.open(target, options, role));
    this.crashGuard = new CrashGuard(markers, (warning) => connection.reporter.report('warning', warning));
    connection.on('reset', () => this.#onReset());
    connection.on('ended', (cause) => this.end(cause));
    connection.transport.on('interrupted', ({ cause }) => this.#onInterrupted(cause));
  }

  get status(): ConsumerStatus[] {
    return [...this.#listed].map(({ status }) => status);
  }

  /** Whether the running code is a handler, which a close would wait for. */
  get isCalledByHandler(): boolean {
    return [...this.#open.keys()].some(({ reader }) => reader?.isCalling?.());
  }

  /** `capacity` is how many messages the reader can run at once. */
  open(target: Target, options: ConsumeOptions, role: Role = 'consumer', capacity = 1): Subscription {
    const policy = redeliveryPolicy(this.connection.options, options.redelivery);
    const info = consumerInfo(this.connection, target, options, role === 'browser', capacity);
    const window = windowSettings(info, target, options, this.#uriOptions, capacity);
    const subscription = new Subscription(
      this,
      info,
      policy,
      window && { ...window, returned: this.#returned.get(target.key) },
    );
    if (window) this.#returned.delete(target.key);
    this.#open.set(subscription, role);
    void subscription.ended.then(() => {
      this.#open.delete(subscription);
      if (this.#returned.size >= MAX_QUEUES_REMEMBERED) this.#returned.clear();
      if (subscription.returned > 0) this.#returned.set(target.key, subscription.returned);
    });
    if (role === 'consumer') this.#list(subscription);
    return subscription;
  }

  /**
   * Calls with the same destination and options share a consumer. On a queue it fetches only what is asked for.
   * On a topic it stays until the client closes, so that nothing is missed between calls.
   */
  async receive(target: Target, { timeout, signal, ...options }: ReceiveOptions): Promise<Message | undefined> {
    const key = JSON.stringify([
      target.key,
      target.options,
      Object.entries(options)
        .filter(([, value]) => value !== undefined)
        .sort(),
    ]);
    const { receiver, idleTimer } = this.#receivers.get(key) ?? this.#keepReceiver(key, target, options);
    try {
      return await receiver.next({ timeout, signal });
    } finally {
      idleTimer?.refresh();
    }
  }

  /**
   * Closes the matching consumers that `receive` keeps, which its callers have no way to do.
   * Resolves with whether any other consumer matches.
   */
  async release(matches: (info: ConsumerInfo) => boolean): Promise<boolean> {
    const kept = [...this.#receivers.values()].filter(({ receiver }) => matches(receiver.subscription.info));
    await Promise.all(kept.map(({ receiver }) => receiver.subscription.close()));
    return [...this.#open.keys()].some(({ info, deliveries }) => !deliveries.isClosed && matches(info));
  }

  async close(timeout: number): Promise<void> {
    for (const { receiver } of this.#receivers.values()) receiver.stop();
    await Promise.all([...this.#open].map(([each, role]) => role !== 'internal' && each.close({ timeout })));
  }

  /** Closes what is left at once, with the acknowledgements that it has, and without waiting for handlers. */
  end(cause: SteadywireError): void {
    for (const subscription of this.#open.keys()) subscription.end(cause);
  }

  #list(subscription: Subscription): void {
    const { destination } = subscription.status;
    // A new consumer takes the place of one that has failed.
    for (const other of this.#listed)
      if (other.deliveries.isClosed && other.status.destination === destination) this.#listed.delete(other);
    this.#listed.add(subscription);
    void subscription.dismissed.then(() => this.#listed.delete(subscription));
  }

  #onReset(): void {
    const untold = [...this.#open.keys()].flatMap((each) => each.reset());
    this.audit.expect(untold);
    this.#cutOff = untold.filter(({ state }) => state === 'transacted');
    queueMicrotask(() => void this.crashGuard.acquit());
  }

  /** A transacted handler that blocks its own link to death would run for ever, if that cost it no try. */
  #onInterrupted(cause: SteadywireError): void {
    const cutOff = this.#cutOff.splice(0);
    if (!(cause instanceof BlockedEventLoopError)) return;
    for (const delivery of cutOff) {
      if (cutOff.length === 1 || delivery.isSuspect) delivery.blame(cause);
      else delivery.isSuspect = true;
    }
  }

  #keepReceiver(key: string, target: Target, options: ReceiveOptions): KeptReceiver {
    const isQueue = !isTopic(target.destination);
    const prefetch = options.prefetch ?? target.options.prefetch ?? (isQueue ? 0 : undefined);
    const subscription = this.open(target, { ...options, prefetch }, 'internal');
    const receiver = new Receiver(subscription);
    const closeIfIdle = (): void => {
      if (receiver.isWaiting || !subscription.deliveries.isIdle) idleTimer?.refresh();
      else void subscription.close();
    };
    const idleTimer = isQueue ? setTimeout(closeIfIdle, RECEIVER_IDLE_TIME).unref() : undefined;
    this.#receivers.set(key, { receiver, idleTimer });
    void subscription.ended.then(() => {
      clearTimeout(idleTimer);
      this.#receivers.delete(key);
    });
    return { receiver, idleTimer };
  }
}
