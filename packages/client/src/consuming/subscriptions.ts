import type { SteadywireError } from '@steadywire/errors';
import { type ConsumerInfo, isTopic } from '@steadywire/openwire';
import { closeTimeout } from '../closing.ts';
import type { Connection } from '../connection.ts';
import type { Target } from '../destination.ts';
import { type ConsumeOptions, consumerInfo, type ReceiveOptions } from './consume-options.ts';
import type { Message } from './message.ts';
import { Receiver } from './receiver.ts';
import { redeliveryPolicy } from './redelivery.ts';
import { Repeats } from './repeats.ts';
import { type Reader, Subscription, type SubscriptionHost } from './subscription.ts';

/** How long `receive` keeps its consumer of a queue after the last use. Kept longer, it would hold message groups. */
const RECEIVER_IDLE_TIME = 1000;

interface KeptReceiver {
  readonly receiver: Receiver;
  readonly idleTimer: NodeJS.Timeout | undefined;
}

/** All of a client's subscriptions. */
export class Subscriptions implements SubscriptionHost {
  readonly connection: Connection;
  readonly repeats = new Repeats();
  readonly reply: SubscriptionHost['reply'];
  readonly #open = new Set<Subscription>();
  readonly #receivers = new Map<string, KeptReceiver>();

  constructor(connection: Connection, reply: SubscriptionHost['reply']) {
    this.connection = connection;
    this.reply = reply;
    connection.on('reset', () => this.repeats.expect([...this.#open].flatMap((subscription) => subscription.reset())));
    connection.on('ended', (cause) => this.end(cause));
  }

  /** The function with which a reader opens its subscription. Bad options are refused here, before that. */
  prepare(target: Target, options: ConsumeOptions, isBrowser: boolean = false): (reader: Reader) => Subscription {
    const policy = redeliveryPolicy(this.connection.options, options.redelivery);
    const info = consumerInfo(this.connection, target, options, isBrowser);
    return (reader) => {
      const subscription = new Subscription(this, info, policy, reader);
      this.#open.add(subscription);
      void subscription.closed.then(() => this.#open.delete(subscription));
      return subscription;
    };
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
    await Promise.all(kept.map(({ receiver }) => receiver.close(closeTimeout(this.connection, {}))));
    return [...this.#open].some(({ info, isClosed }) => !isClosed && matches(info));
  }

  async close(timeout: number): Promise<void> {
    await Promise.all([...this.#open].map(({ reader }) => reader.close(timeout)));
  }

  /** Closes what is left at once, with the acknowledgements that it has, and without waiting for handlers. */
  end(cause: SteadywireError): void {
    for (const subscription of this.#open) subscription.end(cause);
  }

  #keepReceiver(key: string, target: Target, options: ReceiveOptions): KeptReceiver {
    const isQueue = !isTopic(target.destination);
    const prefetch = options.prefetch ?? target.options.prefetch ?? (isQueue ? 0 : undefined);
    // It stays until the goodbye, so that a transaction that the client's close waits for can still acknowledge.
    const receiver: Receiver = new Receiver(this.prepare(target, { ...options, prefetch }), async () =>
      receiver.stop(),
    );
    const closeIfIdle = (): void => {
      if (receiver.isWaiting || !receiver.subscription.deliveries.isIdle) idleTimer?.refresh();
      else void receiver.subscription.close();
    };
    const idleTimer = isQueue ? setTimeout(closeIfIdle, RECEIVER_IDLE_TIME).unref() : undefined;
    this.#receivers.set(key, { receiver, idleTimer });
    void receiver.subscription.closed.then(() => {
      clearTimeout(idleTimer);
      this.#receivers.delete(key);
    });
    return { receiver, idleTimer };
  }
}
