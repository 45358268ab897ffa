// Frames written by the official Java client and by real ActiveMQ; see test/record-frames.ts.
import { readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import {
  AckType,
  DestinationOperation,
  decodeFrame,
  decodeJavaObject,
  decodeMap,
  decodeStream,
  decodeText,
  encodeFrame,
  encodeJavaObject,
  encodeStream,
  encodeText,
  formatId,
  inflateContent,
  JavaValue,
  TransactionOperation,
} from '../src/index.ts';
import { BODIES, HEADERS, MORE_BODIES, PROPERTIES } from './fixtures/samples.ts';

const lines = readFileSync(new URL('fixtures/frames.txt', import.meta.url), 'utf8').match(/^[^#\s].*$/gm);
const recorded = new Map(lines.map((line) => line.split(' ')).map(([name, hex]) => [name, Buffer.from(hex, 'hex')]));
const frame = (name) => decodeFrame(recorded.get(name));

const mapValues = (entries, convert) => new Map(Object.entries(entries).map(([key, value]) => [key, convert(value)]));

/** What the codec should give for a value that the Java peer was told to send. */
function decoded({ type, value }) {
  if (type === 'map') return mapValues(value, decoded);
  if (type === 'list') return value.map(decoded);
  if (['null', 'boolean', 'string', 'bytes'].includes(type)) return value;
  return new JavaValue(type, type === 'long' ? BigInt(value) : value);
}

const queue = (name) => ({ kind: 'queue', name });
const javaId = { connectionId: expect.stringMatching(/^ID:java-/) };
const local = { kind: 'LocalTransactionId', value: 1 };
const thrown = (className, words) => ({ className, message: expect.stringContaining(words) });

const COMMANDS = {
  'wire-format': { kind: 'WireFormatInfo', version: 12 },
  'broker-wire-format': { kind: 'WireFormatInfo', version: 12 },
  'broker-info': { kind: 'BrokerInfo', brokerName: 'recorded', brokerId: { value: 'recorded-id' } },
  connection: {
    kind: 'ConnectionInfo',
    commandId: 1,
    responseRequired: true,
    clientId: 'client-1',
    userName: 'user',
    password: 'secret',
    manageable: true,
    faultTolerant: false,
  },
  'broker-connection-control': { kind: 'ConnectionControl', connectedBrokers: '', rebalanceConnection: false },
  'broker-response': { kind: 'Response', correlationId: 1 },
  session: { kind: 'SessionInfo', sessionId: { ...javaId, value: 1 } },
  producer: { kind: 'ProducerInfo', producerId: javaId, destination: queue('orders'), windowSize: 65536 },
  headers: { kind: 'Message', ...HEADERS, destination: queue('orders'), replyTo: { kind: 'topic', name: 'replies' } },
  'broker-producer-ack': { kind: 'ProducerAck', producerId: javaId, size: 1024 + 5 },
  consumer: { kind: 'ConsumerInfo', destination: queue('orders'), selector: 'int > 0', prefetchSize: 1000 },
  'broker-dispatch': {
    kind: 'MessageDispatch',
    destination: queue('orders'),
    message: { ...HEADERS, bodyType: 'text' },
  },
  ack: { kind: 'MessageAck', ackType: AckType.standard, messageCount: 1, destination: queue('orders') },
  'broker-consumer-control': { kind: 'ConsumerControl', consumerId: { value: 2 }, prefetch: 0 },
  pull: { kind: 'MessagePull', destination: queue('pulled'), timeout: 50 },
  'broker-dispatch-null': { kind: 'MessageDispatch', message: null },
  remove: { kind: 'RemoveInfo', objectId: { kind: 'ConsumerId', value: 2 }, lastDeliveredSequenceId: -1 },
  durable: { kind: 'ConsumerInfo', subscriptionName: 'kept', noLocal: true },
  unsubscribe: { kind: 'RemoveSubscriptionInfo', subscriptionName: 'kept', clientId: 'client-1' },
  'broker-exception': { kind: 'ExceptionResponse', exception: thrown('javax.jms.InvalidDestinationException', 'kept') },
  begin: { kind: 'TransactionInfo', type: TransactionOperation.begin, transactionId: local },
  transacted: { kind: 'Message', transactionId: local, responseRequired: false },
  commit: { kind: 'TransactionInfo', type: TransactionOperation.commit, transactionId: local },
  rollback: { kind: 'TransactionInfo', type: TransactionOperation.rollback, transactionId: { value: 2 } },
  destination: {
    kind: 'DestinationInfo',
    operationType: DestinationOperation.add,
    destination: { kind: 'temp-queue' },
  },
  'broker-advisory': { message: { bodyType: 'none', type: 'Advisory', dataStructure: { kind: 'DestinationInfo' } } },
  'broker-connection-error': {
    kind: 'ConnectionError',
    exception: { message: expect.stringContaining('temp-queue://ID:java') },
  },
  shutdown: { kind: 'ShutdownInfo' },
  'keep-alive': { kind: 'KeepAliveInfo' },
  'bridge-info': { kind: 'BrokerInfo', brokerName: 'far', networkConnection: true, duplexConnection: true },
  'bridge-consumer': { kind: 'ConsumerInfo', destination: { name: expect.stringContaining('Advisory.Consumer.>') } },
  'broker-bridge-advisory': { kind: 'Message', dataStructure: { kind: 'ConsumerInfo', destination: queue('demand') } },
};

it.each([...recorded.keys()])('%s re-encodes to the same bytes', (name) => {
  expect(encodeFrame(frame(name)).toString('hex')).toBe(recorded.get(name).toString('hex'));
});

it.each(Object.entries(COMMANDS))('%s decodes to what Java sent', (name, fields) => {
  expect(frame(name)).toMatchObject(fields);
});

it('reads the handshake with its exact types', () => {
  expect(Object.fromEntries(decodeMap(frame('wire-format').properties, true))).toMatchObject({
    TightEncodingEnabled: false,
    MaxFrameSize: new JavaValue('long', 2n ** 63n - 1n),
    CacheSize: new JavaValue('int', 1024),
  });
});

it('reads ids, times and every type of property', () => {
  const message = frame('headers');
  expect(formatId(message.messageId)).toMatch(/^ID:java-[\d-]+:1:1:1:1$/);
  expect(message.expiration - message.timestamp).toBe(600_000);
  expect(decodeMap(message.marshalledProperties, true)).toEqual(mapValues(PROPERTIES, decoded));
  expect(decodeMap(frame('big-property').marshalledProperties).get('big')).toBe('x'.repeat(8191));
});

const FORMS = {
  none: { read: (content) => content, expected: () => null },
  text: { read: (content) => content && decodeText(content), expected: ({ value }) => value, write: encodeText },
  bytes: { read: (content) => content ?? Buffer.of(), expected: decoded },
  map: { read: (content) => decodeMap(content, true), expected: decoded },
  stream: {
    read: (content) => decodeStream(content, true),
    expected: ({ value }) => value.map(decoded),
    write: encodeStream,
  },
  object: {
    read: (content) => content && decodeJavaObject(content),
    expected: ({ value }) => decoded(value),
    // Java follows the object with a reset marker, which no reader needs.
    write: (object) => Buffer.concat([encodeJavaObject(object), Buffer.of(0x79)]),
  },
};

describe.each([
  ['body', { ...BODIES, ...MORE_BODIES }],
  ['compressed', Object.fromEntries(Object.entries(BODIES).filter(([name]) => name !== 'bytes'))],
])('%s', (prefix, bodies) => {
  it.each(Object.entries(bodies))('%s holds what Java sent', (name, body) => {
    const message = frame(`${prefix}-${name}`);
    const { read, expected, write } = FORMS[body.type];
    const content = inflateContent(message, 10_000);
    expect(message).toMatchObject({ bodyType: body.type, compressed: prefix === 'compressed' });
    expect(read(content)).toEqual(expected(body));
    if (write && content) expect(write(expected(body))).toEqual(content);
  });
});

// Java deflates its whole buffer, spare room included, and only the length in front says where the body ends.
it('compressed bytes hold what Java sent, without its padding', () => {
  expect(inflateContent(frame('compressed-bytes'), 10_000)).toEqual(BODIES.bytes.value);
});
