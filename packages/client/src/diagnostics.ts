// Publishes what operations.ts describes. Hot paths check `hasSubscribers` before they come here.
import { type TracingChannel, tracingChannel } from 'node:diagnostics_channel';
import type { SendError } from '@steadywire/errors';
import type { Connection } from './connection.ts';
import type { Target } from './destination.ts';
import type { SendOptions, SendResult } from './producing/send-options.ts';

export const channels = {
  send: tracingChannel('steadywire:send'),
  receive: tracingChannel('steadywire:receive'),
  process: tracingChannel('steadywire:process'),
  settle: tracingChannel('steadywire:settle'),
  transaction: tracingChannel('steadywire:transaction'),
};

interface Outcome {
  resolve(result: SendResult): void;
  reject(error: SendError): void;
}

/** Runs work as an operation of the channel, or just runs it if nobody subscribes. */
export function traced<Result>(
  channel: TracingChannel,
  { reporter, clientId, transport }: Connection,
  details: object,
  run: () => Promise<Result>,
): Promise<Result> {
  if (!channel.hasSubscribers) return run();
  const operation = { client: reporter.client, clientId, uri: transport.status.uri, ...details, run };
  return channel.tracePromise(() => operation.run(), operation);
}

/** Starts a send as an operation. What `start` throws is thrown on, and the listener is told no later than otherwise. */
export function traceSend<Started>(
  { reporter, clientId, transport }: Connection,
  { key }: Target,
  options: SendOptions,
  listener: Outcome,
  start: (options: SendOptions, listener: Outcome) => Started,
): Started {
  const operation = { client: reporter.client, clientId, uri: transport.status.uri, destination: key, options };
  type Done = (error: SendError | undefined, result?: SendResult) => void;
  const send = (done: Done): Started =>
    start(operation.options, { resolve: (result) => done(undefined, result), reject: done });
  const tell: Done = (error, result) => (error ? listener.reject(error) : listener.resolve(result as SendResult));
  return channels.send.traceCallback(send, 0, operation, undefined, tell);
}
