// The types that subscribers of the tracing channels see. They name `Client`, so nothing inside the client imports them.
import type { TracingChannel } from 'node:diagnostics_channel';
import type { Client } from './client.ts';
import type { Message } from './consuming/message.ts';
import { channels as untyped } from './diagnostics.ts';
import type { SendOptions, SendResult } from './producing/send-options.ts';

/** What a tracing channel publishes. One object serves all the events of one operation. */
export interface Operation<Result = unknown> {
  /** The client that does it. */
  readonly client: Client;
  /** That client's id on the broker. */
  readonly clientId: string;
  /** The broker's address, while there is a connection. */
  readonly uri: string | undefined;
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
  /** What the handler is given, or the first of its batch. */
  readonly message: Message;
  /** What the handler of `consumeBatch` is given. */
  readonly batch: readonly Message[] | undefined;
  /** The name of the durable subscription, if it is one. */
  readonly durable: string | undefined;
}

/** A `deadLetter` or a `retry`, on `steadywire:settle`. */
export interface SettleOperation extends RunOperation<void> {
  /** Which of the two. */
  readonly name: 'dead-letter' | 'retry';
  /** The message that it settles. */
  readonly message: Message;
}

export type Channel<Published extends object> = TracingChannel<unknown, Published>;

export const channels = untyped as {
  readonly send: Channel<SendOperation>;
  readonly receive: Channel<ReceiveOperation>;
  readonly process: Channel<ProcessOperation>;
  readonly settle: Channel<SettleOperation>;
  readonly transaction: Channel<RunOperation>;
};
