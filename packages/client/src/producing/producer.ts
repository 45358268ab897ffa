import { SteadywireError } from '@steadywire/errors';
import * as wire from '@steadywire/openwire';
import { checkOptions, invalidArgument } from '../checks.ts';
import type { Connection } from '../connection.ts';
import { Message, wireMessageOf } from '../consuming/message.ts';
import { mayHaveRetryCount, RETRY_PROPERTY } from '../consuming/retry-count.ts';
import { parseDestination } from '../destination.ts';
import { type Body, encodeBody } from './body.ts';
import { type MessageOptions, SCHEDULE_RULES } from './send-options.ts';

const DEFAULT_PRIORITY = 4;

/** Selectors and Java read these names from the headers, so a property of that name would never be seen. */
const HEADER_OPTIONS = new Map([
  ['JMSCorrelationID', 'correlationId'],
  ['JMSDeliveryMode', 'persistent'],
  ['JMSExpiration', 'ttl'],
  ['JMSPriority', 'priority'],
  ['JMSReplyTo', 'replyTo'],
  ['JMSType', 'type'],
]);

/** One sequence of message ids, and the making of the messages that bear them. */
export class Producer {
  readonly id: wire.ProducerId;
  readonly #connection: Connection;
  readonly #idPrefix: string;
  #lastSequence = 0;

  constructor(connection: Connection) {
    this.#connection = connection;
    this.id = connection.identity.newProducerId();
    this.#idPrefix = `${wire.formatId(this.id)}:`;
  }

  idOf(message: wire.Message): string {
    return this.#idPrefix + message.messageId.producerSequenceId;
  }

  /** The options must have been checked against their rules. */
  compose(destination: wire.Destination, body: Body, options: MessageOptions): wire.Message {
    const settings = this.#connection.options;
    const original = body instanceof Message ? forwardable(body) : undefined;
    const { bodyType, content } = original ?? encodeBody(body);
    const compresses =
      settings['jms.useCompression'] && !original?.compressed && content !== null && content.length > 0;
    const { ttl, replyTo, originalDestination, properties } = options;
    const now = Date.now();
    return wire.Message.create(bodyType, {
      producerId: this.id,
      messageId: wire.MessageId.create({ producerId: this.id, producerSequenceId: ++this.#lastSequence }),
      destination,
      content: compresses ? wire.deflateContent(bodyType, content) : content,
      compressed: compresses || original?.compressed,
      marshalledProperties: encodeProperties(options, original),
      persistent: options.persistent ?? original?.persistent ?? true,
      priority: options.priority ?? original?.priority ?? DEFAULT_PRIORITY,
      timestamp: settings['jms.disableTimeStampsByDefault'] ? 0 : now,
      expiration: ttl === undefined ? original?.expiration : ttl && now + Math.ceil(ttl),
      replyTo: replyTo === undefined ? original?.replyTo : parseDestination(replyTo).destination,
      originalDestination: originalDestination === undefined ? null : parseDestination(originalDestination).destination,
      correlationId: header(options.correlationId, 'correlationId') ?? original?.correlationId,
      type: header(options.type, 'type') ?? original?.type,
      // Java code sets these two as properties, but they travel as headers.
      groupId: header(options.groupId ?? properties?.JMSXGroupID?.toString(), 'groupId') ?? original?.groupId,
      groupSequence: options.groupSequence ?? groupSequenceIn(properties) ?? original?.groupSequence,
    });
  }
}

function forwardable(message: Message): wire.Message {
  if (message.bodyType === 'blob') throw new SteadywireError('UNSUPPORTED', 'A BlobMessage cannot be sent on');
  return wireMessageOf(message);
}

function header(value: string | undefined, name: string): string | undefined {
  if (value !== undefined) wire.checkShortText(value, name);
  return value;
}

function groupSequenceIn(properties: MessageOptions['properties']): number | undefined {
  const given = properties?.JMSXGroupSeq;
  if (given === undefined) return undefined;
  return wire.java.int(Number(given instanceof wire.JavaValue ? given.value : given)).value as number;
}

function encodeProperties(
  { properties, delay, schedule }: MessageOptions,
  original: wire.Message | undefined,
): Buffer | null {
  const wasRetried = original !== undefined && mayHaveRetryCount(original);
  if (!properties && !delay && !schedule && !wasRetried) return original?.marshalledProperties ?? null;
  const all = wire.decodeMap(original?.marshalledProperties ?? null, true) as Map<
    string,
    wire.TypedPrimitive | undefined
  >;
  // A message that is sent on, or replayed, starts with all its tries.
  all.delete(RETRY_PROPERTY);
  for (const name in properties) {
    if (name === '') throw invalidArgument('A property name must not be empty');
    if (HEADER_OPTIONS.has(name))
      throw invalidArgument(`${name} is a header: use the option ${HEADER_OPTIONS.get(name)}`);
    if (name !== 'JMSXGroupID' && name !== 'JMSXGroupSeq') all.set(name, properties[name]);
  }
  // The broker takes a message that has a job id for one that its scheduler has already released. Without the id, the
  // rest of that message's old schedule would apply again.
  if ((delay || schedule) && all.delete('scheduledJobId'))
    for (const name of all.keys()) if (name.startsWith('AMQ_SCHEDULED_')) all.delete(name);
  if (delay) all.set('AMQ_SCHEDULED_DELAY', wire.java.long(Math.ceil(delay)));
  if (schedule) {
    checkOptions(schedule, SCHEDULE_RULES);
    all.set('AMQ_SCHEDULED_CRON', schedule.cron);
    all.set(
      'AMQ_SCHEDULED_PERIOD',
      schedule.period === undefined ? undefined : wire.java.long(Math.ceil(schedule.period)),
    );
    all.set('AMQ_SCHEDULED_REPEAT', schedule.repeat);
  }
  return wire.encodeMap(all);
}
