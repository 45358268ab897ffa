import type { SendOutcome } from 'steadywire';

/** One producer's messages to one destination. The body of each is `name:index`. */
export interface Stream {
  readonly name: string;
  /** More than one makes a composite destination. */
  readonly queues: readonly string[];
  /** How each send ended, by index. */
  readonly outcomes: ('pending' | 'confirmed' | SendOutcome)[];
}

/** A message that reached a handler. */
export interface Delivery {
  readonly site: string;
  readonly queue: string;
  readonly body: string;
}

/** A message on its way to a consumer, seen on the wire, where the consumer cannot suppress it. */
export interface Dispatch extends Delivery {
  /** The broker's marks of arrival. A redelivery has the same ones, and a second copy has its own. */
  readonly copy: string;
  readonly isTransacted: boolean;
  /** The id of the broker that sent it, which is new each time that a broker starts. */
  readonly brokerRun: string | undefined;
}

/** Everything that happened in a run. */
export interface History {
  readonly streams: Stream[];
  /** To the consumers that work through the faults. */
  readonly handled: Delivery[];
  readonly dispatches: Dispatch[];
  /** The contents of the audit queues, which nobody reads until the faults are over. */
  readonly audited: Delivery[];
  readonly deadLetters: string[];
  /** What the clients reported as errors. */
  readonly errors: string[];
  /** The waits that came to nothing. */
  readonly hangs: string[];
  /** The sockets and timers that outlived their client. */
  readonly leaks: string[];
}

export function emptyHistory(): History {
  return { streams: [], handled: [], dispatches: [], audited: [], deadLetters: [], errors: [], hangs: [], leaks: [] };
}

export function bodyOf(stream: Stream, index: number): string {
  return `${stream.name}:${index}`;
}

export function parseBody(body: string): { name: string; index: number } {
  const [, name = '', index] = /^(.*):(\d+)$/.exec(body) ?? [];
  return { name, index: Number(index) };
}
