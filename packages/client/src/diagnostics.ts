// What the client publishes through node:diagnostics_channel. Hot paths check `hasSubscribers` before they come here.
import { type TracingChannel, tracingChannel } from 'node:diagnostics_channel';
import type { Client } from './client.ts';
import type { Connection } from './connection.ts';
import type { Message } from './consuming/message.ts';
import type { Target } from './destination.ts';
import type { SendListener } from './producing/outbox.ts';
import type { SendOptions, SendResult } from './producing/send-options.ts';

/** What a tracing channel publishes. One object serves all the events of one operation. */
export interface Operation<Result = unknown> {
  /** The client that does it. */
  readonly client: Client;
  /** That client's id on the broker. */
  readonly clientId: string;
  /** There once it has succeeded. */
  readonly result?: Result;
  /** There once it has failed. */
  readonly error?: unknown;
}

/** One message on its way, on `steadywire:send`. */
export interface SendOperation extends Operation<SendResult> {
  /** Such as `queue://orders`. */
  readonly destination: string;
  /** A `start` subscriber may put other options here, to add properties to the message. */
  options: SendOptions;
}

/** A transaction, on `steadywire:transaction`, or any other work that can be given a context. */
export interface RunOperation<Result = unknown> extends Operation<Result> {
  /** Does the work. A `start` subscriber may put a wrapper here. */
  run: () => Promise<Result>;
}

/** A wait for one message, on `steadywire:receive`. */
export interface ReceiveOperation extends RunOperation<Message | undefined> {
  /** Such as `queue://orders`. */
  readonly destination: string;
}

/** One call of a handler, on `steadywire:process`. */
export interface ProcessOperation extends RunOperation {
  /** What the handler is given. */
  readonly message: Message;
  /** The name of the durable subscription, if it is one. */
  readonly durable: string | undefined;
}

export type Channel<Published extends object> = TracingChannel<unknown, Published>;

export const channels = {
  send: tracingChannel<unknown, SendOperation>('steadywire:send'),
  receive: tracingChannel<unknown, ReceiveOperation>('steadywire:receive'),
  process: tracingChannel<unknown, ProcessOperation>('steadywire:process'),
  transaction: tracingChannel<unknown, RunOperation>('steadywire:transaction'),
};

function originOf({ reporter, clientId }: Connection): Operation<never> {
  return { client: reporter.client, clientId };
}

/** Runs work as an operation of the channel, or just runs it if nobody subscribes. */
export function traced<Published extends RunOperation, Result>(
  channel: Channel<Published>,
  connection: Connection,
  details: Omit<Published, keyof RunOperation>,
  run: () => Promise<Result>,
): Promise<Result> {
  if (!channel.hasSubscribers) return run();
  const operation = { ...originOf(connection), ...details, run } as RunOperation<Result>;
  return channel.tracePromise(() => operation.run(), operation as Published);
}

/** Starts a send as an operation. What `start` throws is thrown on, and the listener is told no later than otherwise. */
export function traceSend<Started>(
  connection: Connection,
  { key }: Target,
  options: SendOptions,
  listener: SendListener,
  start: (options: SendOptions, listener: SendListener) => Started,
): Started {
  const operation: SendOperation = { ...originOf(connection), destination: key, options };
  type Done = (error: Parameters<SendListener['reject']>[0] | undefined, result?: SendResult) => void;
  const send = (done: Done): Started =>
    start(operation.options, { resolve: (result) => done(undefined, result), reject: done });
  const tell: Done = (error, result) => (error ? listener.reject(error) : listener.resolve(result as SendResult));
  return channels.send.traceCallback(send, 0, operation, undefined, tell);
}
