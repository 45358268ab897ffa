import fc from 'fast-check';
import * as wire from '../src/index.ts';

export const SEEDED = { seed: 20_270_102, numRuns: 300 };

/** Any UTF-16, with NUL, emoji and lone surrogates made likely. */
export const text = fc.string({
  unit: fc.oneof(
    fc.constantFrom('\0', '😀', '\ud800', '\udfff', '\ufffd', 'é', '€', 'a'),
    fc.integer({ min: 0, max: 0xffff }).map((unit) => String.fromCharCode(unit)),
  ),
});

const orNull = <T>(arbitrary: fc.Arbitrary<T>) => fc.option(arbitrary, { nil: null });
const record = <T>(model: { [K in keyof T]: fc.Arbitrary<T[K]> }) => fc.record<T>(model, { noNullPrototype: true });
const bytes = fc.uint8Array().map((array) => Buffer.from(array));
const exactLong = fc
  .bigInt({ min: -(2n ** 63n), max: 2n ** 63n - 1n })
  .map((value) => (Number.isSafeInteger(Number(value)) ? Number(value) : value));

// Few distinct names, so that runs of frames both repeat and change their ids.
const name = fc.oneof(fc.constantFrom('a', 'b', 'ab'), text);
const producerId = record({ connectionId: name, sessionId: exactLong, value: exactLong }).map(wire.ProducerId.create);
const consumerId = record({ connectionId: name, sessionId: exactLong, value: exactLong }).map(wire.ConsumerId.create);
const connectionId = record({ value: name }).map(wire.ConnectionId.create);
const destination = record({ kind: fc.constantFrom('queue', 'topic', 'temp-queue', 'temp-topic'), name });
const transactionId = record({ value: exactLong, connectionId }).map(wire.LocalTransactionId.create);
const brokerPath = orNull(fc.array(record({ value: name }).map(wire.BrokerId.create), { maxLength: 3 }));
const exception = orNull(record({ className: orNull(text), message: orNull(text) }));
const messageId = record({
  textView: orNull(text),
  producerId,
  producerSequenceId: exactLong,
  brokerSequenceId: fc.maxSafeInteger(),
}).map(wire.MessageId.create);
const header = { commandId: fc.integer(), responseRequired: fc.boolean() };

const consumerInfo = record({
  ...header,
  consumerId,
  destination,
  selector: orNull(text),
  priority: fc.integer({ min: -128, max: 127 }),
  brokerPath,
}).map(wire.ConsumerInfo.create);

const message = fc
  .tuple(
    fc.constantFrom('none', 'bytes', 'map', 'object', 'stream', 'text', 'blob'),
    record({
      ...header,
      producerId,
      messageId,
      destination,
      transactionId: orNull(transactionId),
      replyTo: orNull(destination),
      groupId: orNull(text),
      expiration: fc.maxSafeInteger(),
      content: orNull(bytes),
      marshalledProperties: orNull(bytes),
      dataStructure: orNull(consumerInfo),
      brokerPath,
    }),
  )
  .map(([bodyType, init]) => wire.Message.create(bodyType, init));

export const frame = fc.oneof(
  message,
  consumerInfo,
  record({ consumerId, destination: orNull(destination), message: orNull(message) }).map(wire.MessageDispatch.create),
  record({ ...header, consumerId, lastMessageId: messageId, poisonCause: exception }).map(wire.MessageAck.create),
  record({ ...header, connectionId, password: orNull(text), brokerPath }).map(wire.ConnectionInfo.create),
  record({ ...header, objectId: fc.oneof(connectionId, producerId, consumerId) }).map(wire.RemoveInfo.create),
  record({ ...header, connectionId, transactionId }).map(wire.TransactionInfo.create),
  record({ correlationId: fc.integer(), exception }).map(wire.ExceptionResponse.create),
  record({ version: fc.integer(), properties: orNull(bytes) }).map(wire.WireFormatInfo.create),
  record(header).map(wire.KeepAliveInfo.create),
);

export const scalar = fc.oneof(
  fc.integer({ min: -128, max: 127 }).map(wire.java.byte),
  fc.integer({ min: -32768, max: 32767 }).map(wire.java.short),
  fc.integer().map(wire.java.int),
  exactLong.map(wire.java.long),
  fc.float().map(wire.java.float),
  fc.double().map(wire.java.double),
  fc.integer({ min: 0, max: 0xffff }).map((unit) => wire.java.char(String.fromCharCode(unit))),
);

export const { value, map } = fc.letrec((tie) => ({
  value: fc.oneof({ maxDepth: 3 }, scalar, text, fc.boolean(), fc.constant(null), bytes, tie('map'), tie('list')),
  list: fc.array(tie('value'), { maxLength: 3 }),
  map: fc.array(fc.tuple(text, tie('value')), { maxLength: 4 }).map((entries) => new Map(entries)),
}));
