import type { StandardSchemaV1 } from '@standard-schema/spec';
import { SendError, SteadywireError } from '@steadywire/errors';
import { decodeText } from '@steadywire/openwire';
import { invalidArgument } from './checks.ts';
import type { BatchOptions, ConsumeOptions } from './consuming/consume-options.ts';
import type { BatchHandler, Consumer, MessageHandler } from './consuming/consumer.ts';
import { parseJson, validateJson } from './consuming/json.ts';
import type { Message } from './consuming/message.ts';
import { parseDestination } from './destination.ts';
import { type Body, encodeBody } from './producing/body.ts';
import type { SendOptions, SendResult } from './producing/send-options.ts';
import type { Transaction } from './transaction.ts';

type Transacted = { readonly ack: 'transacted' };

/** What a typed destination needs of its client. */
export interface TypedHost {
  send(destination: string, body: Body, options?: SendOptions): Promise<SendResult>;
  consume(destination: string, handler: MessageHandler, options?: ConsumeOptions): Promise<Consumer>;
  consumeBatch(destination: string, handler: BatchHandler, options?: BatchOptions): Promise<Consumer>;
}

const INVALID = Symbol('invalid');

/** A queue or a topic whose bodies are JSON of one schema. Get one from `queue` or `topic`. */
export class TypedDestination<Input, Output = Input> {
  /** Such as `queue://orders`. */
  readonly destination: string;
  readonly #host: TypedHost;
  readonly #schema: StandardSchemaV1<Input, Output>;
  /** The latest send that waits for an asynchronous check. Later ones wait for it, to keep their order. */
  #checking: Promise<unknown> | undefined;

  /** Typed destinations are made by the client. */
  constructor(host: TypedHost, kind: 'queue' | 'topic', name: string, schema: StandardSchemaV1<Input, Output>) {
    if (typeof name !== 'string' || typeof schema?.['~standard']?.validate !== 'function')
      throw invalidArgument(`${kind} takes a name and a Standard Schema, such as one of zod's`);
    this.destination = name.includes('://') ? name : `${kind}://${name}`;
    if (!parseDestination(this.destination).destination.kind.endsWith(kind))
      throw invalidArgument(`${name} is not a ${kind}`);
    this.#host = host;
    this.#schema = schema;
  }

  /** Sends the body as JSON. One that a consumer would refuse rejects with `INVALID_BODY`, and is not sent. */
  async send(body: Input, options?: SendOptions): Promise<SendResult> {
    let json: string;
    let check: Output | Promise<Output>;
    try {
      json = typeof body === 'string' ? JSON.stringify(body) : jsonOf(body as Body);
      // As the consumer will see it: a Date is a string by then.
      check = validateJson(parseJson(json, undefined), this.#schema);
    } catch (error) {
      throw notSent(error);
    }
    if (check instanceof Promise || this.#checking) {
      const turn = Promise.allSettled([check, this.#checking]);
      this.#checking = turn;
      const [result] = await turn;
      if (this.#checking === turn) this.#checking = undefined;
      if (result.status === 'rejected') throw notSent(result.reason);
    }
    return this.#host.send(this.destination, json, options);
  }

  /** As the client's `consume`, with the checked body first. A message with a wrong body is dead-lettered at once. */
  consume(
    handler: (body: Output, message: Message, transaction: Transaction) => unknown,
    options: ConsumeOptions & Transacted,
  ): Promise<Consumer>;
  consume(handler: (body: Output, message: Message) => unknown, options?: ConsumeOptions): Promise<Consumer>;
  async consume(
    handler: (body: Output, message: Message, transaction: Transaction) => unknown,
    options?: ConsumeOptions,
  ): Promise<Consumer> {
    assertHandler(handler);
    const handle = async (message: Message, transaction: Transaction): Promise<void> => {
      const body = await this.#read(message);
      if (body !== INVALID) await handler(body, message, transaction);
    };
    return this.#host.consume(this.destination, handle as MessageHandler, options);
  }

  /** As the client's `consumeBatch`, with the checked bodies first. Wrong ones are dead-lettered, and left out. */
  consumeBatch(
    handler: (bodies: Output[], messages: Message[], transaction: Transaction) => unknown,
    options: BatchOptions & Transacted,
  ): Promise<Consumer>;
  consumeBatch(handler: (bodies: Output[], messages: Message[]) => unknown, options?: BatchOptions): Promise<Consumer>;
  async consumeBatch(
    handler: (bodies: Output[], messages: Message[], transaction: Transaction) => unknown,
    options?: BatchOptions,
  ): Promise<Consumer> {
    assertHandler(handler);
    const handle = async (messages: Message[], transaction: Transaction): Promise<void> => {
      const bodies = await Promise.all(messages.map((message) => this.#read(message)));
      const valid = messages.filter((_, index) => bodies[index] !== INVALID);
      // A dead letter rolls a transaction back, and the rest of the batch then comes again.
      if (valid.length === 0 || (transaction && valid.length < messages.length)) return;
      await handler(bodies.filter((body) => body !== INVALID) as Output[], valid, transaction);
    };
    return this.#host.consumeBatch(this.destination, handle as BatchHandler, options);
  }

  /** A schema that throws, as one that asks a database may, fails the try like a handler. */
  async #read(message: Message): Promise<Output | typeof INVALID> {
    try {
      return await validateJson(message.json(), this.#schema);
    } catch (error) {
      if (!(error instanceof SteadywireError && error.code === 'INVALID_BODY')) throw error;
      await message.deadLetter(error);
      return INVALID;
    }
  }
}

function jsonOf(body: Body): string {
  const { bodyType, content } = encodeBody(body);
  if (bodyType !== 'text' || !content) throw new SteadywireError('INVALID_BODY', 'The body must be a JSON value');
  return decodeText(content) ?? '';
}

function notSent(cause: unknown): SendError {
  return new SendError('not-sent', cause instanceof SteadywireError ? cause : invalidArgument(String(cause), cause));
}

function assertHandler(handler: unknown): void {
  if (typeof handler !== 'function') throw invalidArgument('A consumer takes a handler function, and then options');
}
