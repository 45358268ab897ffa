import { printable, SendError, SteadywireError } from '@steadywire/errors';
import { type Deferred, deferred } from '@steadywire/transports';
import { invalidArgument, type Rules } from './checks.ts';
import type { Connection } from './connection.ts';
import type { Message } from './consuming/message.ts';
import type { Subscription } from './consuming/subscription.ts';
import type { Subscriptions } from './consuming/subscriptions.ts';
import { parseDestination, type Target } from './destination.ts';
import { channels, traced } from './diagnostics.ts';
import type { Body } from './producing/body.ts';
import type { Outbox, SendExtras } from './producing/outbox.ts';
import { SEND_RULES, type SendOptions } from './producing/send-options.ts';
import { createTemporary } from './temporary.ts';
import { countDown, within } from './wait.ts';

const DEFAULT_TIMEOUT = 30_000;

/** The options of `request`. `timeout` covers the send and the reply together, and defaults to 30,000. `ttl` defaults to it. */
export type RequestOptions = Omit<SendOptions, 'replyTo'>;

const { replyTo: _, ...rules } = SEND_RULES;
export const REQUEST_RULES: Rules<RequestOptions> = rules;

interface ReplyQueue {
  readonly name: string;
  readonly subscription: Subscription;
  isReady: boolean;
}

/** Request and reply, over one temporary queue that all of a client's requests share. */
export class Requester {
  readonly #connection: Connection;
  readonly #outbox: Outbox;
  readonly #subscriptions: Subscriptions;
  /** By each correlation id under which the reply may come. */
  readonly #waiting = new Map<string, Deferred<Message>>();
  #queue: ReplyQueue | undefined;

  constructor(connection: Connection, outbox: Outbox, subscriptions: Subscriptions) {
    this.#connection = connection;
    this.#outbox = outbox;
    this.#subscriptions = subscriptions;
  }

  async request(target: Target, body: Body, options: RequestOptions): Promise<Message> {
    const { correlationId, signal, timeout = DEFAULT_TIMEOUT } = options;
    const timeLeft = countDown({ timeout, signal });
    this.#queue ??= this.#openQueue();
    const queue = this.#queue;
    // A batch could otherwise overtake the creation of the queue, and get its reply before it exists.
    if (!queue.isReady)
      await within(timeLeft(), queue.subscription.accepted).catch((cause) =>
        Promise.reject(this.#outbox.refuse(cause)),
      );
    queue.isReady = true;
    if (correlationId !== undefined && this.#waiting.has(correlationId)) {
      throw invalidArgument(
        'Another request with this correlationId is waiting, so their replies could not be told apart',
      );
    }

    const reply = deferred<Message>();
    const keys: string[] = [];
    try {
      await new Promise((resolve, reject) => {
        const left = timeLeft();
        // Nobody waits for the reply any longer than that. A ttl of 0 would be for ever.
        const ttl = options.ttl ?? (Number.isFinite(timeout) ? Math.max(1, left.timeout ?? 0) : undefined);
        const sending = { ...options, ...left, ttl, replyTo: queue.name };
        // Services echo either the correlation id or the message id; by default they are the same.
        const amend: SendExtras['amend'] = (message, id) => {
          message.correlationId = correlationId ?? id;
          keys.push(id, message.correlationId);
          for (const key of keys) this.#waiting.set(key, reply);
        };
        this.#outbox.add(target, body, sending, { resolve, reject }, { amend });
      }).catch((cause) => Promise.reject(cause instanceof SendError ? cause : this.#outbox.refuse(cause)));
      const waitForReply = (): Promise<Message> => within(timeLeft(), reply.promise);
      return await traced(channels.receive, this.#connection, { destination: queue.name }, waitForReply).catch(
        (cause: SteadywireError) => {
          throw cause.code === 'TIMEOUT'
            ? new SteadywireError('TIMEOUT', `No reply from ${target.key} within ${timeout} ms`)
            : cause;
        },
      );
    } finally {
      for (const key of keys) this.#waiting.delete(key);
    }
  }

  #takeReplies(subscription: Subscription): void {
    for (let reply = subscription.take(); reply; reply = subscription.take()) {
      void reply.ack();
      if (reply.correlationId !== undefined) this.#waiting.get(reply.correlationId)?.resolve(reply);
      else
        this.#connection.reporter.report(
          'warning',
          new SteadywireError('PROTOCOL_ERROR', `Dropped reply ${printable(reply.id)}: it has no correlation id`),
        );
    }
  }

  #openQueue(): ReplyQueue {
    const { temporary, created } = createTemporary(this.#subscriptions, 'queue');
    const target = parseDestination(temporary.name);
    const subscription = this.#subscriptions.open(target, { prefetch: 1000, exclusive: false }, 'internal');
    subscription.reader = { onReady: () => this.#takeReplies(subscription) };
    void subscription.ended.then((cause) => {
      this.#queue = undefined;
      for (const reply of this.#waiting.values()) reply.reject(cause);
    });
    created.catch((cause) => subscription.end(cause));
    return { name: temporary.name, subscription, isReady: false };
  }
}
