import type { SendOutcome } from 'steadywire';

/** How one message is sent, and how its handler treats it. */
export interface Traits {
  readonly persistent: boolean;
  readonly priority: number;
  readonly ttl: number;
  readonly delay: number;
  /** How many characters pad the body. */
  readonly padding: number;
  /** How many times its handler throws, in a place whose handler may. */
  readonly failures: number;
}

export const PLAIN: Traits = { persistent: true, priority: 4, ttl: 0, delay: 0, padding: 0, failures: 0 };

/** A message on its way to a broker, seen on the wire. All times are those of `Date.now()`. */
export interface Write {
  readonly at: number;
  readonly id: string;
  readonly link: number;
  readonly isTransacted: boolean;
}

export interface Send extends Traits {
  outcome: 'pending' | 'confirmed' | SendOutcome;
  error?: { readonly code: string; readonly message: string };
  readonly sentAt: number;
  settledAt?: number;
  /** The index of the first message of its transaction, if the application made one. */
  readonly transaction?: number;
  readonly writes: Write[];
}

/** One producer's messages to one destination. The label of each is `name:index`, and starts its body. */
export interface Stream {
  readonly name: string;
  /** The places that should get each message. */
  readonly places: readonly string[];
  /** The broker copies each message to its places: it goes to a topic, or to a composite or virtual destination. */
  readonly isCopied?: boolean;
  readonly sends: Send[];
}

/** What is promised in one queue or durable subscription. The defaults are those of a plain queue. */
export interface Place {
  readonly isSubscription?: boolean;
  /** The broker sorts it by priority. */
  readonly isPrioritized?: boolean;
  /** It is filled by a transacted handler, which forwards each message from another queue under a new id. */
  readonly isRelayed?: boolean;
  /** Its handler throws as each message's `failures` says, and the client allows this many more tries. */
  readonly redeliveries?: number;
  /** Later messages may pass one that has failed. */
  readonly failuresStepAside?: boolean;
  /** A message that fails waits in the broker's scheduler, as a copy with a new id. */
  readonly reschedules?: boolean;
  /** Its reader was given a prefetch, which the client may not lower. */
  readonly hasFixedPrefetch?: boolean;
}

/** What the broker's configuration changes in the promises. */
export interface BrokerTraits {
  readonly hasScheduler?: boolean;
  /** `sendFailIfNoSpace`, or the like. */
  readonly refusesWhenFull?: boolean;
  /** How often the broker itself retries a message that a client has given up. */
  readonly redeliveries?: number;
  /** Every queue and subscription is sorted by priority. */
  readonly prioritizesAll?: boolean;
  /** One copy of a message can have several broker sequence numbers, so only its arrival time marks it. */
  readonly renumbers?: boolean;
  /** It lets a client back in before it has requeued what it sent on that client's lost link. */
  readonly requeuesLate?: boolean;
  /** It dead-letters a message that it has dispatched so often, even if only to connections that were then lost. */
  readonly deliveryLimit?: number;
  /** It runs short of memory, and may then withhold a durable subscription's messages until it restarts. */
  readonly withholdsFromSubscriptions?: boolean;
  /** Messages cross a bridge, which may reorder them. */
  readonly isBridged?: boolean;
}

/** A message that reached a handler. */
export interface Delivery {
  readonly site: string;
  readonly place: string;
  readonly label: string;
  readonly at: number;
  readonly id: string;
}

/** A message on its way to a consumer, seen on the wire, where the consumer cannot suppress it. `place` is its destination. */
export interface Dispatch extends Delivery {
  /** The broker's marks of arrival. A redelivery has the same ones, and a second copy has its own. */
  readonly copy: string;
  readonly isTransacted: boolean;
  readonly redeliveryCounter: number;
  readonly link: number;
  /** The id of the broker that sent it, which is new each time that a broker starts. */
  readonly brokerRun: string | undefined;
}

export interface DeadLetter {
  readonly label: string;
  readonly at: number;
  readonly from: string | undefined;
  readonly cause: string;
}

/** A fault, from when it struck until it had passed. */
export interface Strike {
  readonly kind: string;
  readonly aim: string;
  readonly site: string;
  /** False if its frame did not come. */
  readonly wasOnTarget: boolean;
  readonly from: number;
  to: number;
}

/** Everything that happened in a run. */
export interface History {
  readonly broker: BrokerTraits;
  readonly places: Record<string, Place>;
  readonly streams: Stream[];
  readonly strikes: Strike[];
  /** The links on which a broker reported that it, or its store, was failing. */
  readonly failedLinks: number[];
  /** To the consumers that work through the faults. */
  readonly handled: Delivery[];
  /** The calls in which a handler threw. */
  readonly failed: Delivery[];
  readonly dispatches: Dispatch[];
  /** The contents of the places that nobody reads until the faults are over. */
  readonly audited: Delivery[];
  /** What each browse showed. */
  readonly browses: Delivery[][];
  readonly deadLetters: DeadLetter[];
  /** What the clients reported as errors. */
  readonly errors: string[];
  /** The waits that came to nothing. */
  readonly hangs: string[];
  /** The sockets and timers that outlived their client. */
  readonly leaks: string[];
  /** The brokers' warnings, for the report. */
  readonly warnings: string[];
  /** When the readers stopped. */
  endedAt: number;
}

export function emptyHistory(broker: BrokerTraits = {}, places: Record<string, Place> = {}): History {
  return {
    broker,
    places,
    streams: [],
    strikes: [],
    failedLinks: [],
    handled: [],
    failed: [],
    dispatches: [],
    audited: [],
    browses: [],
    deadLetters: [],
    errors: [],
    hangs: [],
    leaks: [],
    warnings: [],
    endedAt: 0,
  };
}

export function labelOf(stream: Stream, index: number): string {
  return `${stream.name}:${index}`;
}

export function parseLabel(label: string): { name: string; index: number } {
  const [, name = '', index] = /^(.*):(\d+)$/.exec(label) ?? [];
  return { name, index: Number(index) };
}

export function sendOf({ streams }: History, label: string): Send | undefined {
  const { name, index } = parseLabel(label);
  return streams.find((stream) => stream.name === name)?.sends[index];
}

/** It travels as a JSON string, so that a typed destination can read it. */
export function bodyOf(label: string, { padding }: Traits): string {
  return label.padEnd(label.length + padding, ` ${label}`);
}

/** A damaged body gets a label that no send has. */
export function labelIn(history: History, body: string): string {
  const [label] = body.split(' ', 1);
  const send = sendOf(history, label);
  return !send || body === bodyOf(label, send) ? label : `${label} (damaged)`;
}
