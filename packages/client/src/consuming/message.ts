import type { StandardSchemaV1 } from '@standard-schema/spec';
import { messageOf, SteadywireError } from '@steadywire/errors';
import * as wire from '@steadywire/openwire';
import { checkOptions, duration } from '../checks.ts';
import type { Connection } from '../connection.ts';
import { channels, traced } from '../diagnostics.ts';
import type { Body } from '../producing/body.ts';
import type { SendOptions, SendResult } from '../producing/send-options.ts';
import { describeThrown } from '../reporter.ts';
import { decodeBytes } from './decode-bytes.ts';
import type { Delivery } from './delivery.ts';
import { parseJson } from './json.ts';
import { type RetryOptions, retryLater } from './retry.ts';

const EMPTY = Buffer.alloc(0);
const [ACKNOWLEDGED, TOO_LATE] = [Promise.resolve(true), Promise.resolve(false)];

/** Asks for numbers and chars as `JavaValue`s, which keep their Java type when they are sent again. */
export interface Typed {
  /** Must be true. */
  readonly typed: true;
}

/** What a message needs of the client that received it. */
export interface MessageContext {
  readonly connection: Connection;
  send(destination: string, body: Body, options: SendOptions): Promise<SendResult>;
  reply(request: Message, body: Body, options: SendOptions | undefined): Promise<SendResult>;
}

/** For the rest of this package: what a message keeps from its users. */
export let wireMessageOf: (message: Message) => wire.Message;
export let deliveryOf: (message: Message) => Delivery;
/** Undefined if the message came by another connection, or has had its `ack` or `nack`. */
export let openDeliveryOf: (message: Message, connection: Connection) => Delivery | undefined;

/** A received message. Its body and properties are decoded when they are first read, so a bad one harms no other. */
export class Message {
  readonly #wire: wire.Message;
  readonly #delivery: Delivery;
  readonly #context: MessageContext;
  #properties: Record<string, wire.Primitive> | undefined;
  #signal: AbortSignal | undefined;
  /** How many times the message has been delivered, this time included. */
  readonly deliveryCount: number;

  static {
    wireMessageOf = (message) => message.#wire;
    deliveryOf = (message) => message.#delivery;
    openDeliveryOf = (message, connection) =>
      message.#context.connection === connection && message.#isCurrent('handling') ? message.#delivery : undefined;
  }

  /** Messages are made by the client. */
  constructor(delivery: Delivery, context: MessageContext) {
    this.#wire = delivery.message as wire.Message;
    this.#context = context;
    this.#delivery = delivery;
    this.deliveryCount = delivery.count;
  }

  /** JMSMessageID. */
  get id(): string {
    return wire.formatId(this.#wire.messageId);
  }

  /** Where it was sent, such as `queue://orders`. */
  get destination(): string {
    return wire.formatDestination(this.#wire.destination);
  }

  /** Where it was first sent, if the broker has moved it, as it does a dead letter. */
  get originalDestination(): string | undefined {
    const { originalDestination } = this.#wire;
    return originalDestination ? wire.formatDestination(originalDestination) : undefined;
  }

  /** JMSReplyTo. */
  get replyTo(): string | undefined {
    return this.#wire.replyTo ? wire.formatDestination(this.#wire.replyTo) : undefined;
  }

  /** Whether some consumer may have seen it before. */
  get redelivered(): boolean {
    return this.deliveryCount > 1 || this.#wire.redeliveryCounter > 0;
  }

  /** Whether the broker stored it. */
  get persistent(): boolean {
    return this.#wire.persistent;
  }

  /** From 0 to 9. */
  get priority(): number {
    return this.#wire.priority;
  }

  /** When it was sent, by the sender's clock, in milliseconds since 1970. */
  get timestamp(): number {
    return this.#wire.timestamp;
  }

  /** When it expires, in milliseconds since 1970; 0 for never. */
  get expiration(): number {
    return this.#wire.expiration;
  }

  /** JMSCorrelationID. */
  get correlationId(): string | undefined {
    return this.#wire.correlationId ?? undefined;
  }

  /** JMSType. */
  get type(): string | undefined {
    return this.#wire.type ?? undefined;
  }

  /** JMSXGroupID. */
  get groupId(): string | undefined {
    return this.#wire.groupId ?? undefined;
  }

  /** JMSXGroupSeq. */
  get groupSequence(): number {
    return this.#wire.groupSequence;
  }

  /** JMSXUserID: the sender's login, where the broker is set to add it. */
  get userId(): string | undefined {
    return this.#wire.userId ?? undefined;
  }

  /** Which kind of JMS message it is. */
  get bodyType(): wire.BodyType {
    return this.#wire.bodyType;
  }

  /** False for null content, such as a null text, which `text()` reads as an empty string. */
  get hasBody(): boolean {
    return this.#wire.content !== null;
  }

  /** Whether the connection that delivered it is lost, and the broker has not sent it again. */
  get stale(): boolean {
    return this.#delivery.isStale;
  }

  /** Aborts at `handlerTimeout`, or when its consumer closes without it. Pass it to the work that the message starts. */
  get signal(): AbortSignal {
    this.#signal ??= this.#delivery.signalOf(this.deliveryCount);
    return this.#signal;
  }

  /** Its properties. A long is a number where that is exact, and a bigint beyond 2^53. */
  get properties(): Readonly<Record<string, wire.Primitive>> {
    this.#properties ??= this.#decode('properties', () =>
      Object.fromEntries(wire.decodeMap(this.#wire.marshalledProperties)),
    );
    return this.#properties;
  }

  /** Its properties, with each number and char as a `JavaValue`. */
  get typedProperties(): Record<string, wire.TypedPrimitive> {
    return this.#decode('properties', () => Object.fromEntries(wire.decodeMap(this.#wire.marshalledProperties, true)));
  }

  /** The body of a text message, or that of a bytes message in this encoding. Bytes that do not fit it are refused. */
  text(encoding: string = 'utf-8'): string {
    const content = this.#content('text', 'bytes', 'none');
    if (this.bodyType === 'bytes' || content.length === 0) return decodeBytes(content, encoding);
    return this.#decode('text', () => wire.decodeText(content) ?? '');
  }

  /** The body of a bytes message, a text as UTF-8, or an object as Java serialized it. */
  bytes(): Buffer {
    return this.bodyType === 'text' ? Buffer.from(this.text()) : this.#content('bytes', 'text', 'object', 'none');
  }

  /** The text, parsed as JSON. With a Standard Schema, such as one of zod's, it is checked and typed too. */
  json(): unknown;
  json<Schema extends StandardSchemaV1>(schema: Schema): StandardSchemaV1.InferOutput<Schema>;
  json(schema?: StandardSchemaV1): unknown {
    return parseJson(this.text(), schema);
  }

  /** The body of a map message. */
  map(): Map<string, wire.Primitive>;
  map(options: Typed): Map<string, wire.TypedPrimitive>;
  map(options?: Typed): Map<string, wire.TypedPrimitive> {
    const content = this.#content('map');
    return this.#decode('map', () => wire.decodeMap(content, options?.typed ?? false));
  }

  /** The values of a stream message. */
  stream(): wire.Primitive[];
  stream(options: Typed): wire.TypedPrimitive[];
  stream(options?: Typed): wire.TypedPrimitive[] {
    const content = this.#content('stream');
    return this.#decode('stream', () => wire.decodeStream(content, options?.typed ?? false));
  }

  /** The String or boxed primitive in an object message. Any other class comes as its serialized bytes. */
  object(): Exclude<wire.JavaObject, wire.JavaValue> | Buffer;
  object(options: Typed): wire.JavaObject | Buffer;
  object(options?: Typed): wire.JavaObject | Buffer {
    const content = this.#content('object');
    const object = content.length === 0 ? null : this.#decode('object', () => wire.decodeJavaObject(content));
    if (object === undefined) return content;
    return object instanceof wire.JavaValue && !options?.typed ? object.value : object;
  }

  /**
   * Acknowledges the message; that is sent within this turn of the event loop, or on a durable subscription once all
   * earlier messages are settled. Resolves false if the message is stale: then, should it come to this client again,
   * it is acknowledged without being delivered.
   */
  ack(): Promise<boolean> {
    if (this.#isCurrent('handling')) this.#delivery.acknowledge();
    return this.#isCurrent('acknowledged') && !this.stale ? ACKNOWLEDGED : TOO_LATE;
  }

  /** Has the message redelivered by the consumer's policy, and in the end dead-lettered with this cause. */
  async nack(cause?: unknown): Promise<void> {
    this.#giveUp(() => this.#delivery.failInHandler(cause ?? 'nack() was called'));
  }

  /** Gives up on the message: the broker dead-letters it with this reason, and no further try. */
  async deadLetter(reason: unknown = 'deadLetter() was called'): Promise<void> {
    return this.#settle('dead-letter', async () => this.#delivery.reject(describeThrown(reason)));
  }

  /**
   * Uses up one try, and has the message delivered again later, while others go ahead. Where the broker can schedule,
   * it waits there, as a copy with a new id, and keeps its count across restarts. Elsewhere it waits in this client.
   */
  async retry(options: RetryOptions = {}): Promise<void> {
    checkOptions(options, { delay: duration });
    return this.#settle('retry', () => this.#retry(options.delay));
  }

  /** Sends a reply to the message's `replyTo`, correlated with it. */
  reply(body: Body, options?: SendOptions): Promise<SendResult> {
    return this.#context.reply(this, body, options);
  }

  /** Names the message for a log, which its body and properties stay out of. */
  toJSON(): Pick<Message, 'id' | 'destination' | 'bodyType' | 'deliveryCount'> {
    const { id, destination, bodyType, deliveryCount } = this;
    return { id, destination, bodyType, deliveryCount };
  }

  /** What `console.log` shows. */
  [Symbol.for('nodejs.util.inspect.custom')](): object {
    return this.toJSON();
  }

  /** A later delivery of the same message has a `Message` of its own, which this one must not speak for. */
  #isCurrent(state: Delivery['state']): boolean {
    return this.#delivery.state === state && this.#delivery.count === this.deliveryCount;
  }

  #settle(name: 'dead-letter' | 'retry', action: () => Promise<void>): Promise<void> | undefined {
    return this.#giveUp(() => traced(channels.settle, this.#context.connection, { name, message: this }, action));
  }

  /** In a transacted handler the action must wait, and it rolls the transaction back. */
  #giveUp<Result>(action: () => Result): Result | undefined {
    const delivery = this.#delivery;
    if (this.#isCurrent('transacted') && delivery.returnsToHandler) delivery.verdict ??= action;
    return this.#isCurrent('handling') ? action() : undefined;
  }

  #retry(delay: number | undefined): Promise<void> {
    const delivery = this.#delivery;
    const { counters, reporter } = this.#context.connection;
    if (!delivery.isOnLastTry) counters.retried++;
    delivery.wasRetried = true;
    const retrying = retryLater(delivery, this.#wire.destination, delay, (destination, options) =>
      this.#context.send(destination, this, options),
    );
    delivery.retrying = retrying.then((cause) => {
      delivery.retrying = undefined;
      if (!cause) return;
      const text = `The retry of message ${this.id} waits in this client, since it could not be scheduled: ${cause.message}`;
      reporter.report('warning', new SteadywireError(cause.code, text, { cause }));
    });
    return delivery.retrying;
  }

  #content(...bodyTypes: wire.BodyType[]): Buffer {
    if (!bodyTypes.includes(this.bodyType)) {
      const advice = this.bodyType === 'blob' || this.bodyType === 'none' ? '' : `; read it with ${this.bodyType}()`;
      throw new SteadywireError('INVALID_BODY', `The body's type is ${this.bodyType}, not ${bodyTypes[0]}${advice}`);
    }
    return wire.inflateContent(this.#wire, this.#context.connection.options['jms.maxInflatedSize']) ?? EMPTY;
  }

  #decode<T>(part: string, decode: () => T): T {
    try {
      return decode();
    } catch (cause) {
      throw new SteadywireError('INVALID_BODY', `The message's ${part} cannot be decoded: ${messageOf(cause)}`, {
        cause,
      });
    }
  }
}
