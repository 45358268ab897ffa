import type { SteadywireError } from '@steadywire/errors';
import { type ConsumerInfo, isTopic } from '@steadywire/openwire';
import type { Connection } from '../connection.ts';
import type { Target } from '../destination.ts';
import { type ConsumeOptions, consumerInfo, type ReceiveOptions } from './consume-options.ts';
import type { ConsumerContext } from './deliveries.ts';
import type { Message } from './message.ts';
import { MessageAudit } from './message-audit.ts';
import { Receiver } from './receiver.ts';
import { redeliveryPolicy } from './redelivery.ts';
import { Subscription } from './subscription.ts';

/** How long `receive` keeps its consumer of a queue after the last use. Kept longer, it would hold message groups. */
const RECEIVER_IDLE_TIME = 1000;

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
  readonly reply: ConsumerContext['reply'];
  readonly #open = new Map<Subscription, Role>();
  readonly #receivers = new Map<string, KeptReceiver>();

  constructor(connection: Connection, reply: ConsumerContext['reply']) {
    this.connection = connection;
    this.reply = reply;
    connection.on('reset', () => this.audit.expect([...this.#open.keys()].flatMap((each) => each.reset())));
    connection.on('ended', (cause) => this.end(cause));
  }

  open(target: Target, options: ConsumeOptions, role: Role = 'consumer'): Subscription {
    const policy = redeliveryPolicy(this.connection.options, options.redelivery);
    const subscription = new Subscription(
      this,
      consumerInfo(this.connection, target, options, role === 'browser'),
      policy,
    );
    this.#open.set(subscription, role);
    void subscription.ended.then(() => this.#open.delete(subscription));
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
