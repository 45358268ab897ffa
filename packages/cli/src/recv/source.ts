import type { ConsumeOptions, Consumer, Message } from '@steadywire/client';
import { type Deferred, deferred } from '@steadywire/transports';
import type { CliSession } from '../common/session.ts';
import type { ReceiveFlags } from './flags.ts';

const USUAL_PREFETCH = 1000;
/** Nothing that goes wrong here is the message's fault, so none is ever dead-lettered. */
const REDELIVERY = { maximumRedeliveries: -1, initialRedeliveryDelay: 0, redeliveryDelay: 0 };

/** Where messages come from. */
export interface MessageSource {
  /** From one to `limit` messages, as soon as there are any. None means that there will be no more. */
  take(limit: number): Promise<Message[]>;
  /** Called after the last message has been dealt with. Throws if the run fell short. */
  finish?(): Promise<void>;
}

/** Consumers that are paused outside `take`, so the rest go back to the broker without being marked redelivered. */
export class ConsumerSource implements MessageSource {
  readonly #session: CliSession;
  readonly #timeout: number | undefined;
  readonly #consumers: Consumer[] = [];
  #batch: Message[] = [];
  #limit = 0;
  #arrival: Deferred<void> = deferred();
  #failure: unknown;

  constructor(session: CliSession, timeout: number | undefined) {
    this.#session = session;
    this.#timeout = timeout;
    session.stopping.addEventListener('abort', () => this.#fail(session.stopping.reason));
  }

  async subscribe(destination: string, options: ConsumeOptions): Promise<void> {
    const { client, stopping: signal } = this.#session;
    const consumer = await client.consume(destination, (message) => this.#add(message), {
      ...options,
      ack: 'manual',
      signal,
    });
    consumer.pause();
    this.#consumers.push(consumer);
    void consumer.closed.then((cause) => cause && this.#fail(cause));
  }

  async take(limit: number): Promise<Message[]> {
    if (this.#failure) throw this.#failure;
    this.#batch = [];
    this.#limit = limit;
    this.#arrival = deferred();
    // In turn, so that a busy destination does not starve the others.
    this.#consumers.push(...this.#consumers.splice(0, 1));
    for (const consumer of this.#consumers) consumer.resume();
    const timer = this.#limitWait();
    try {
      await this.#arrival.promise;
    } finally {
      clearTimeout(timer);
      this.#pause();
    }
    return this.#batch;
  }

  /** Resolves once the broker has the acknowledgements, and has taken back the rest. */
  async close(): Promise<void> {
    await Promise.all(this.#consumers.map((consumer) => consumer.close()));
  }

  /** Only a whole `timeout` on one link shows that there is nothing to receive. */
  #limitWait(): NodeJS.Timeout | undefined {
    if (this.#timeout === undefined) return undefined;
    const { client } = this.#session;
    const arrival = this.#arrival;
    const link = (): number | undefined => {
      const { state, counters } = client.status;
      return state === 'connected' ? counters.interruptions : undefined;
    };
    let linkAtStart = link();
    return setInterval(() => {
      // On a busy machine, a message may already be waiting in the socket.
      if (linkAtStart !== undefined && linkAtStart === link()) setImmediate(arrival.resolve);
      linkAtStart = link();
    }, this.#timeout);
  }

  #add(message: Message): void {
    if (this.#batch.push(message) >= this.#limit) this.#pause();
    this.#arrival.resolve();
  }

  #pause(): void {
    for (const consumer of this.#consumers) consumer.pause();
  }

  #fail(cause: unknown): void {
    this.#failure ??= cause;
    this.#arrival.reject(cause);
  }
}

export async function openConsumers(
  session: CliSession,
  destinations: string[],
  flags: ReceiveFlags,
): Promise<ConsumerSource> {
  const { selector, durable, timeout, count = USUAL_PREFETCH } = flags;
  // Other consumers cannot have what this one has prefetched.
  const prefetch = flags.prefetch ?? (count < USUAL_PREFETCH ? count : undefined);
  const source = new ConsumerSource(session, timeout);
  for (const destination of destinations) {
    await source.subscribe(destination, { selector, durable, prefetch, redelivery: REDELIVERY });
  }
  if (flags.verbose) session.progress.note(`Receiving from ${destinations.join(', ')}`);
  return source;
}
