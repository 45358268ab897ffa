import { Dice } from '../dice.ts';
import { type BrokerTraits, PLAIN, type Place, type Traits } from '../history.ts';
import type { Plan, ReaderPlan, StreamPlan, TransactionPlan } from './plan.ts';

/** What a mixed workload may have, beside plain messages to two queues. `scheduler` is the broker's. */
export const FEATURES = [
  'ttl', // Some messages of every stream live for 1 ms to an hour.
  'delay', // Some wait for up to 1 s.
  'scheduler', // Without it, a delay must be refused.
  'priority', // Some have another priority, and one queue heeds it.
  'non-persistent',
  'size', // Some have up to 100 KB.
  'durable', // A topic with two durable subscribers, of which one comes and goes.
  'virtual', // A virtual topic with two queues.
  'composite', // Sends to two queues at once.
  'transactions', // Up to eight sends each. Some are abandoned, and some stay open while their idle queue is swept.
  'relay', // A transacted handler forwards each message to another queue.
  'failures', // Handlers throw once, twice or always.
  'backlog', // A queue is read only when it has outgrown its memory, or when senders are held back.
  'browse', // A reader that visits a queue browses it first.
  'workers', // Batches, circuit breakers, timeouts, rate limits, pauses, `retry` and `deadLetter`.
  'hangs', // A handler's first failures are hangs, which `handlerTimeout` ends.
  'typed', // Half of the streams and readers go through a schema.
] as const;
export type Feature = (typeof FEATURES)[number];

/** The queues to which each configuration gives a policy. */
export const BACKLOG = { queue: 'chaos.backlog', memory: 2 ** 20 };
export const IDLE = { queue: 'chaos.idle', sweptAfter: 100 };
export const RANKED_QUEUE = 'chaos.ranked';

const CLIENTS = { producing: 3, consuming: 2 };
const HOUR = 3_600_000;
const REDELIVERIES = 2;
const HANGS = 3;
/** More failures than any limit allows. */
const POISON = 1000;

/** What the workload must know of the brokers. */
export interface Terrain extends BrokerTraits {
  /** Senders may be held back or refused until somebody reads, so no place can be left until the end. */
  readonly isTight?: boolean;
  /** The memory that the backlog must outgrow, if not that of its own policy. */
  readonly backlogMemory?: number;
  /** A destination that the broker copies to several queues. */
  readonly compositeQueue?: { readonly name: string; readonly forwardTo: readonly string[] };
  readonly without?: readonly Feature[];
}

/** Each run leaves some features out, since one feature's traffic can hide another's defect. */
export function drawFeatures(seed: number): Feature[] {
  return FEATURES.filter((feature) => new Dice(seed, feature).chance(0.75));
}

export function mixedWorkload(seed: number, features: readonly Feature[], terrain: Terrain): Plan {
  return new MixedPlan(seed, features, terrain);
}

type ReaderChoices = Partial<ReaderPlan> & Pick<Place, 'isPrioritized'> & { mayFail?: boolean };
type StreamChoices = Partial<Pick<StreamPlan, 'window' | 'quota' | 'headStart' | 'nextTransaction'>> & {
  padding?: number;
};

class MixedPlan implements Plan {
  readonly streams: StreamPlan[] = [];
  readonly readers: ReaderPlan[] = [];
  readonly places: Record<string, Place> = {};
  readonly #seed: number;
  readonly #features: readonly Feature[];
  readonly #terrain: Terrain;

  constructor(seed: number, features: readonly Feature[], terrain: Terrain) {
    this.#seed = seed;
    this.#features = features.filter((feature) => !terrain.without?.includes(feature));
    this.#terrain = terrain;

    const live = this.#place('chaos.live', { mayFail: true });
    const audit = this.#unreadPlace('chaos.audit');
    this.#stream('bulk-live', live, [live], { window: 200, quota: 200 });
    this.#stream('lone-live', live, [live], { window: 1 });
    this.#stream('audit', audit, [audit]);
    if (this.#has('composite')) this.#stream('both', `${live},${audit}`, [live, audit]);
    if (this.#has('priority'))
      this.#stream('ranked', RANKED_QUEUE, [this.#place(RANKED_QUEUE, { isPrioritized: true })]);
    if (this.#has('durable')) this.#addDurableTopic();
    if (this.#has('virtual')) this.#addVirtualTopic();
    if (this.#has('transactions')) this.#addTransactions(live, audit);
    if (this.#has('relay')) this.#addRelay();
    if (this.#has('backlog')) this.#addBacklog();
    if (terrain.compositeQueue) this.#addCompositeQueue(terrain.compositeQueue);
  }

  #has(feature: Feature): boolean {
    return this.#features.includes(feature);
  }

  #addDurableTopic(): void {
    const destination = 'topic://chaos.news';
    // The broker's own retry of a topic's message goes to every subscriber.
    const mayFail = this.#terrain.redeliveries === undefined;
    const places = [
      this.#place('subscription.present', { destination, durable: 'present', mayFail }),
      this.#place('subscription.away', { destination, durable: 'away', ...this.#visits(1500) }),
    ];
    this.#stream('news', destination, places);
    this.#stream('lone-news', destination, places, { window: 1 });
  }

  #addVirtualTopic(): void {
    const topic = 'VirtualTopic.chaos';
    const places = [
      this.#place(`Consumer.a.${topic}`, { isFedIndirectly: true, mayFail: true }),
      this.#unreadPlace(`Consumer.b.${topic}`, { isFedIndirectly: true }),
    ];
    this.#stream('virtual', `topic://${topic}`, places);
  }

  #addCompositeQueue({ name, forwardTo: [first, ...rest] }: Terrain['compositeQueue']): void {
    const places = [this.#place(first), ...rest.map((queue) => this.#unreadPlace(queue))];
    this.#stream('copied', name, places);
    this.#stream('lone-copied', name, places, { window: 1 });
  }

  #addTransactions(live: string, audit: string): void {
    const dice = new Dice(this.#seed, 'brief transactions');
    const brief = (): TransactionPlan => ({
      size: dice.between(1, 8),
      linger: dice.between(0, 20),
      isAbandoned: dice.chance(0.15),
    });
    const places = this.#has('composite') ? [live, audit] : [live];
    this.#stream('tx', places.join(), places, { nextTransaction: brief });

    // These stay open for long enough that a broker which sweeps idle queues finds theirs empty and unread.
    const slow = (): TransactionPlan => ({ size: 2, linger: IDLE.sweptAfter * 5, isAbandoned: false });
    const idle = this.#place(IDLE.queue, this.#visits(IDLE.sweptAfter * 8));
    this.#stream('slow-tx', idle, [idle], { nextTransaction: slow });
  }

  #addRelay(): void {
    const [source, place] = ['chaos.inbox', 'chaos.outbox'];
    this.#place(place, { isFedIndirectly: true });
    this.#place(place, { destination: source, isRelay: true, mayFail: this.#terrain.redeliveries === undefined });
    this.#stream('relayed', source, [place], { quota: 8 });
  }

  #addBacklog(): void {
    const dice = new Dice(this.#seed, 'backlog size');
    const { backlogMemory = BACKLOG.memory } = this.#terrain;
    const bytes = backlogMemory + BACKLOG.memory * dice.between(1, 2);
    const place = this.#place(BACKLOG.queue, this.#visits(HOUR, bytes));
    const padding = dice.pick([500, 1000, 4000, 16_000]);
    this.#stream('backlog', place, [place], { window: 1000, quota: 1000, headStart: bytes, padding });
  }

  #visits(time: number, bytes = Number.POSITIVE_INFINITY): ReaderChoices {
    return { attends: 'visits', absence: { time, bytes } };
  }

  #unreadPlace(name: string, choices?: ReaderChoices): string {
    const { isTight, isBridged } = this.#terrain;
    return this.#place(name, {
      ...choices,
      ...(isTight || isBridged ? this.#visits(3000) : { attends: 'afterwards' }),
    });
  }

  /** Adds a place and its reader. Of the places of one stream, only one may fail, since they share a dead-letter queue. */
  #place(place: string, { mayFail, isPrioritized, ...choices }: ReaderChoices = {}): string {
    const dice = new Dice(this.#seed, `reader of ${choices.destination} ${place}`);
    const reader: ReaderPlan = {
      place,
      destination: place,
      client: dice.between(1, CLIENTS.consuming) - 1,
      attends: 'always',
      browses: this.#has('browse') && choices.attends === 'visits' && !choices.durable,
      concurrency: dice.pick([1, 1, 4]),
      prefetch: choices.attends ? undefined : dice.pick([undefined, undefined, 20, 100]),
      slowEvery: choices.attends ? undefined : dice.between(10, 50),
      ...(this.#has('workers') && this.#drawWorker(place, { mayFail, ...choices })),
      isTyped: this.#has('typed') && dice.chance(0.5),
      ...choices,
    };
    // A handler that sends cannot keep to a timeout through an outage. A slow one makes an adaptive prefetch give
    // messages back, after which one lost connection can reorder them.
    const mayHang = mayFail && !reader.retries && !reader.isRelay && reader.prefetch !== undefined;
    const hangs = this.#has('hangs') && mayHang ? HANGS : 0;
    const isRetriedByBroker = this.#terrain.redeliveries !== undefined;
    this.readers.push({ ...reader, hangs });
    this.places[place] = {
      isPrioritized,
      isSubscription: reader.durable !== undefined,
      isRelayed: reader.isRelay,
      // A relayed place has two readers.
      hasFixedPrefetch: reader.prefetch !== undefined || this.places[place]?.hasFixedPrefetch,
      ...(mayFail && {
        redeliveries: isRetriedByBroker ? 0 : REDELIVERIES,
        failuresStepAside:
          isRetriedByBroker || reader.concurrency > 1 || Boolean(reader.retries || reader.guards?.circuitBreaker),
        reschedules: reader.retries && this.#terrain.hasScheduler && !reader.durable,
      }),
    };
    return place;
  }

  #drawWorker(place: string, { isRelay, attends, destination, mayFail }: ReaderChoices): Partial<ReaderPlan> {
    const dice = new Dice(this.#seed, `worker of ${destination} ${place}`);
    const { redeliveries, hasScheduler, isTight } = this.#terrain;
    const isPlain = redeliveries === undefined;
    const batchSize = dice.pick([undefined, 5, 300]);
    return {
      batchSize,
      // Side by side, later batches would pass the healthy messages of one that fails.
      ...(batchSize && mayFail && { concurrency: 1 }),
      pauseEvery: attends ? undefined : dice.pick([undefined, 300]),
      // A scheduler can discard a copy that is due when its queue is full.
      retries: isPlain && !isRelay && !(hasScheduler && isTight) && dice.chance(0.5),
      guards: {
        circuitBreaker: isPlain && dice.chance(0.5),
        handlerTimeout: dice.pick([undefined, HOUR]),
        rateLimit: dice.pick([undefined, { count: 200, per: 20 }]),
      },
    };
  }

  #stream(name: string, destination: string, places: string[], { padding = 0, ...choices }: StreamChoices = {}): void {
    const dice = new Dice(this.#seed, `stream ${name}`);
    this.streams.push({
      name,
      destination,
      places,
      client: dice.between(1, CLIENTS.producing) - 1,
      window: dice.pick([4, 20, 50]),
      quota: choices.window === 1 ? 10 : 40,
      isTyped: this.#has('typed') && new Dice(this.#seed, `schema of ${name}`).chance(0.5),
      nextTraits: () => this.#drawTraits(dice, padding, choices.nextTransaction !== undefined),
      ...choices,
    });
  }

  /** A message has a short life, a delay or a failing handler, but no two of them, so that each has one right fate. */
  #drawTraits(dice: Dice, padding: number, isTransacted: boolean): Traits {
    const draws = (feature: Feature, probability: number): boolean => this.#has(feature) && dice.chance(probability);
    const traits = {
      ...PLAIN,
      persistent: !draws('non-persistent', 0.1),
      priority: draws('priority', 0.3) ? dice.between(0, 9) : PLAIN.priority,
      padding: padding + (draws('size', 0.05) ? dice.between(1, dice.pick([1000, 10_000, 100_000])) : 0),
    };
    if (draws('ttl', 0.06)) return { ...traits, ttl: dice.pick([1, 10, 100, 1000, HOUR]) };
    // ActiveMQ schedules a transaction's messages one by one after the commit, so they are not atomic.
    if (!isTransacted && draws('delay', 0.02)) return { ...traits, delay: dice.between(100, 1000) };
    if (!draws('failures', 0.03)) return traits;
    // Each of the broker's own retries takes over a second.
    return { ...traits, failures: this.#terrain.redeliveries === undefined ? dice.pick([1, REDELIVERIES, POISON]) : 1 };
  }
}
