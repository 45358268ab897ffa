import type { Job } from '../job.ts';

export type Body = Buffer | string | object;

/** One connection of a Node client library, used the way that its own manual shows. */
export interface Connection {
  /** Calls back when the broker has confirmed it. `isDelayed` schedules it. */
  send(body: Body, done: () => void, isDelayed?: boolean): void;
  /** Reads each body, and acknowledges each message after `onMessage`. Resolves once the broker has the consumer. */
  consume(destination: string, onMessage: () => void): Promise<void>;
  transact(body: Body, count: number): Promise<void>;
  /** Resolves once the job's messages have all been forwarded. Closing waits for the last commit. */
  forward?(): Promise<void>;
  /** Answers each request with its own body. */
  respond(): Promise<void>;
  request(body: Body): Promise<unknown>;
  /** Resolves once the broker has dealt with every acknowledgement. */
  close(): Promise<void>;
}

export type Driver = (job: Job) => Promise<Connection>;

export function propertiesOf({ properties }: Job): Record<string, string> {
  return Object.fromEntries(Array.from({ length: properties }, (_, index) => [`property${index}`, `value ${index}`]));
}

/** About `size` bytes. JSON and maps have a field for each 32. */
export function bodyOf({ body, size }: Job): Body {
  if (body === 'bytes') return Buffer.alloc(size, 'x');
  if (body === 'text') return 'x'.repeat(size);
  const fields = Array.from(
    { length: size / 32 },
    (_, index) => [`field${index}`, index % 2 ? index : 'x'.repeat(36)] as const,
  );
  return body === 'map' ? new Map<string, unknown>(fields) : Object.fromEntries(fields);
}
