/** One timed piece of work. Every client's worker reads it from a line of stdin, and answers with a `Result`. */
export interface Job {
  /**
   * - `send`: `count` confirmed sends, `window` of them pending at a time.
   * - `drain`: consumes and acknowledges `count` messages that are already there.
   * - `transact`: `count` sends, in transactions of `window`.
   * - `forward`: moves `count` messages to the queue with `.out` added to its name, `window` to a transaction.
   * - `request`: `count` round trips, one at a time, to a responder on a second connection.
   * - `burst`: the same, but all at once.
   * - `subscribe`: opens `count` consumers on one connection.
   * - `connect`: connects `count` clients, prints "started", and if `duration` is set stays for that long.
   * - `stream`: prints "started", then sends numbered messages for `duration` or until `count`.
   */
  work: 'send' | 'drain' | 'transact' | 'forward' | 'request' | 'burst' | 'subscribe' | 'connect' | 'stream';
  /** A connection string; STOMP and AMQP clients get `host:port`. */
  url: string;
  destination: string;
  count: number;
  window: number;
  size: number;
  persistent: boolean;
  body: 'bytes' | 'text' | 'json' | 'map';
  properties: number;
  topic: boolean;
  /** Only our client has it. */
  groupCommit: boolean;
  /** One in this many sends is scheduled, for after the benchmark has ended. Zero for none. */
  delayEvery: number;
  /** Whether the connection also has an idle consumer. */
  hasConsumer: boolean;
  /** Milliseconds. */
  duration: number;
  /** Whether a `stream` waits for each confirmation. Without it, each client sends as it does by default. */
  confirmed: boolean;
  /** For TLS: a PEM file for Node, a PKCS12 one for Java. */
  trust: string;
}

/** Times are milliseconds. */
export interface Result {
  count: number;
  elapsed: number;
  cpu: number;
  /** Of `request`: the latency of a round trip. */
  p50?: number;
  p99?: number;
  /** Of `stream`: the longest time between two sends. */
  longestGap?: number;
}

export const DEFAULT_JOB: Omit<Job, 'work' | 'url' | 'destination'> = {
  count: 1,
  window: 1000,
  size: 1024,
  persistent: true,
  body: 'bytes',
  properties: 0,
  topic: false,
  groupCommit: false,
  delayEvery: 0,
  hasConsumer: false,
  duration: 0,
  confirmed: true,
  trust: '',
};

export const PREFETCH = 1000;
/** Of a scheduled send, in milliseconds. */
export const DELAY = 3_600_000;
