import { tracingChannel } from 'node:diagnostics_channel';
import { context, propagation, SpanKind, SpanStatusCode, trace } from '@opentelemetry/api';
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-node';
import { envelope, java } from 'steadywire';
import { startBroker } from 'steadywire/broker';
import { contextOf, instrument } from 'steadywire/otel';
import { beforeEach, describe, expect, it, onTestFinished, vi } from 'vitest';
import { expectErrors, open, openThroughProxy } from '../client/helpers.ts';
import {
  describeWithActiveMq,
  failureOf,
  numbers,
  owned,
  shared,
  sharedActiveMq,
  sharedJavaPeer,
  typed,
  until,
} from '../support/vitest.ts';

const exporter = new InMemorySpanExporter();
new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register();

const [TRACE_ID, SPAN_ID] = ['0af7651916cd43dd8448eb211c80319c', 'b7ad6b7169203331'];
const FOREIGN = { traceparent: `00-${TRACE_ID}-${SPAN_ID}-01`, tracestate: 'vendor=one', baggage: 'tenant=acme' };

const named = (name) => exporter.getFinishedSpans().filter((span) => span.name === name);
const spanNamed = (name) => until(() => named(name)[0]);
const idOf = (span) => span.spanContext().spanId;
const parentOf = (span) => span.parentSpanContext?.spanId;
const linksOf = (span) => span.links.map((link) => link.context.spanId);
const traceparentOf = (span) => `00-${span.spanContext().traceId}-${idOf(span)}-01`;
const inSpan = (name, work) => trace.getTracer('app').startActiveSpan(name, (span) => work().finally(() => span.end()));

let stop = () => {};
beforeEach(() => {
  exporter.reset();
  stop = instrument();
  return () => stop();
});

describe('OpenTelemetry', () => {
  const broker = shared(() => startBroker());

  it('links a batch to its messages, and shows a retry and a dead letter within it', async () => {
    const mq = await open(broker);
    await mq.sendAll('rows', ['later', 'never']);
    const settle = ([later, never]) => Promise.all([later.retry({ delay: 600_000 }), never.deadLetter('bad row')]);
    await mq.consumeBatch('rows', settle, { size: 2, wait: 60_000 });
    const batch = await spanNamed('process rows');
    expect([batch.attributes['messaging.batch.message_count'], parentOf(batch)]).toEqual([2, undefined]);
    expect(linksOf(batch)).toEqual(named('send rows').slice(0, 2).map(idOf));
    expect([...named('retry rows'), ...named('dead-letter rows')].map(parentOf)).toEqual([idOf(batch), idOf(batch)]);
  });

  it('carries one trace from the caller, through the send, into the handler', async () => {
    // The span in which a client was opened must not adopt its handlers.
    const mq = await inSpan('start-up', () => open(broker, '', { clientId: 'shop' }));
    const consumer = await mq.consume('orders', async () => {
      await mq.ready();
      await inSpan('query', async () => {});
    });
    const { id } = await inSpan('checkout', () => mq.send('orders', 'tea', { correlationId: 'order-7' }));
    const [send, process] = [await spanNamed('send orders'), await spanNamed('process orders')];
    const attributes = (operation) => ({
      'messaging.system': 'activemq',
      'messaging.operation.name': operation,
      'messaging.operation.type': operation,
      'messaging.destination.name': 'orders',
      'messaging.client.id': 'shop',
      'messaging.message.id': id,
      'messaging.message.conversation_id': 'order-7',
      'server.address': '127.0.0.1',
      'server.port': Number(new URL(broker.uri).port),
    });
    expect([send.kind, send.attributes]).toEqual([SpanKind.PRODUCER, attributes('send')]);
    expect([process.kind, process.attributes]).toEqual([SpanKind.CONSUMER, attributes('process')]);
    expect([send, process, ...named('query')].map(parentOf)).toEqual([...named('checkout'), send, process].map(idOf));
    expect([linksOf(process), process.status.code]).toEqual([[idOf(send)], SpanStatusCode.UNSET]);

    stop();
    consumer.pause();
    await mq.send('orders', 'untraced');
    stop = instrument();
    await inSpan('resuming', async () => consumer.resume());
    await until(() => named('process orders').length === 2);
    expect(parentOf(named('process orders')[1])).toBeUndefined();
  });

  it("gives each message of sendAll its own span, across a lost link, and keeps the sender's properties", async () => {
    const { mq, proxy } = await openThroughProxy(broker);
    const options = Object.freeze({ properties: Object.freeze({ size: java.short(1) }) });
    const items = [...numbers(199), envelope('last', { properties: { own: true } })];
    let frames = 0;
    proxy.onFrame(({ decode }) => (decode().kind === 'Message' && ++frames === 50 ? 'cut' : undefined));
    await inSpan('import', () => mq.sendAll('bulk', items, options));

    const sends = named('send bulk');
    expect(sends.map(parentOf)).toEqual(Array(200).fill(idOf(named('import')[0])));
    const stored = new Map();
    for await (const message of mq.browse('bulk')) stored.set(message.id, message.typedProperties);
    expect(sends.map((span) => stored.get(span.attributes['messaging.message.id']))).toEqual(
      sends.map((span, index) => ({
        ...(index < 199 ? options.properties : { own: true }),
        traceparent: traceparentOf(span),
      })),
    );
    expect(frames).toBeGreaterThan(200);
  });

  it('follows a request to its service and the reply back', async () => {
    const mq = await open(broker);
    await mq.consume('pricing', (request) => request.reply('10'));
    await inSpan('quote', () => mq.request('pricing', 'tea'));
    const names = ['quote', 'send pricing', 'process pricing', 'send', 'receive'];
    const [quote, request, service, reply, receive] = await Promise.all(names.map(spanNamed));
    expect([request, service, reply, receive].map(parentOf)).toEqual([quote, request, service, quote].map(idOf));
    expect([receive.kind, linksOf(receive)]).toEqual([SpanKind.CLIENT, [idOf(reply)]]);
    for (const { attributes } of [reply, receive]) expect(attributes['messaging.destination.temporary']).toBe(true);
  });

  it('nests a transaction and its sends under a transacted handler, and marks a rollback', async () => {
    const mq = await open(broker);
    await mq.consume('in', (_, tx) => tx.send('out', 'result'), { ack: 'transacted' });
    await mq.send('in', 'job');
    const [process, transaction, send] = await Promise.all(['process in', 'transaction', 'send out'].map(spanNamed));
    expect([transaction, send].map(parentOf)).toEqual([process, transaction].map(idOf));
    expect((await mq.receive('out')).properties).toEqual({ traceparent: traceparentOf(send) });
    expect(linksOf(named('receive out')[0])).toEqual([idOf(send)]);

    const doomed = mq.transaction((tx) => void tx.send('out', Symbol('no body')));
    await expect(doomed).rejects.toMatchObject({ code: 'TRANSACTION_ROLLED_BACK' });
    const types = [named('send out')[1], named('transaction')[1]].map(({ attributes }) => attributes['error.type']);
    expect(types).toEqual(['INVALID_ARGUMENT', 'TRANSACTION_ROLLED_BACK']);
  });

  it('marks each failed try of a handler, whatever it throws', async () => {
    const mq = await open(broker, '', { clientId: 'audit' });
    expectErrors(mq);
    const redelivery = { initialRedeliveryDelay: 0, redeliveryDelay: 0 };
    const handler = ({ deliveryCount }) => {
      if (deliveryCount < 3) throw deliveryCount === 1 ? new RangeError('too far') : undefined;
    };
    await mq.consume('topic://news', handler, { durable: 'all', redelivery });
    await mq.send('topic://news', 'one');
    await until(() => named('process news').length === 3);
    expect(named('process news').map(({ status, attributes }) => [status, attributes['error.type']])).toEqual([
      [{ code: SpanStatusCode.ERROR, message: 'too far' }, 'RangeError'],
      [{ code: SpanStatusCode.ERROR }, '_OTHER'],
      [{ code: SpanStatusCode.UNSET }, undefined],
    ]);
    expect(named('process news')[0].attributes['messaging.destination.subscription.name']).toBe('all');
  });

  it('marks sends that fail at once or later, and ends an open span after it is stopped', async () => {
    const { mq, block, unblock } = await openThroughProxy(broker);
    await block();
    await failureOf(mq.send('late', 'now', { wait: false }));
    await failureOf(mq.send('late', 'soon', { timeout: 1 }));
    const waiting = mq.send('late', 'whenever');
    stop();
    await unblock();
    await waiting;
    await mq.send('late', 'untraced');
    const types = named('send late').map(({ attributes }) => attributes['error.type']);
    expect(types).toEqual(['CONNECTION_LOST', 'TIMEOUT', undefined]);
    for (const name of ['send', 'receive', 'process', 'transaction']) {
      expect(tracingChannel(`steadywire:${name}`).hasSubscribers).toBe(false);
    }
  });

  it("keeps a context that the sender set, and replaces all of a forwarded message's", async () => {
    instrument();
    stop = instrument();
    const mq = await open(broker);
    await mq.send('given', 'one', { properties: { ...FOREIGN, n: 1 } });
    expect(named('send given').map((span) => [span.kind, linksOf(span)])).toEqual([[SpanKind.CLIENT, [SPAN_ID]]]);
    const message = await mq.receive('given');
    expect(message.properties).toEqual({ ...FOREIGN, n: 1 });

    await mq.send('moved', message);
    expect((await mq.receive('moved')).properties).toEqual({
      traceparent: traceparentOf(named('send moved')[0]),
      n: 1,
    });
    await context.with(contextOf(message), () => mq.send('continued', 'two'));
    expect(named('send continued').map(parentOf)).toEqual([SPAN_ID]);
  });

  it.each([['not a context'], [7], [Buffer.from('00')]])('handles a message whose traceparent is %j', async (value) => {
    const mq = await open(broker);
    await mq.consume('odd', () => {});
    await mq.send('odd', 'one', { properties: { traceparent: value } });
    const process = await spanNamed('process odd');
    expect([parentOf(process), process.links, process.status.code]).toEqual([undefined, [], SpanStatusCode.UNSET]);
  });

  it("writes a hyphen in another propagator's field as Java's agent does", async () => {
    const read = [];
    vi.spyOn(propagation, 'inject').mockImplementation((_, carrier, setter) => setter.set(carrier, 'x-b3-id', '7'));
    vi.spyOn(propagation, 'extract').mockImplementation((root, carrier, getter) => {
      read.push(...getter.keys(carrier).map((field) => [field, getter.get(carrier, field)]));
      return root;
    });
    onTestFinished(() => vi.restoreAllMocks());
    const mq = await open(broker);
    await mq.send('b3', 'one');
    expect([(await mq.receive('b3')).properties, read]).toEqual([{ x__dash__b3__dash__id: '7' }, [['x-b3-id', '7']]]);
  });
});

describeWithActiveMq('OpenTelemetry with Java', () => {
  const broker = sharedActiveMq({ persistent: false });
  const peer = sharedJavaPeer();

  it("continues Java's trace, and hands it back with its state and baggage", async () => {
    const asJava = (fields) => Object.fromEntries(Object.entries(fields).map(([k, v]) => [k, typed('string', v)]));
    const mq = await open(broker);
    await mq.consume('pricing', (request) => request.reply(propagation.getActiveBaggage().getEntry('tenant').value));
    const session = await (await owned(peer.connect(broker.uri))).session();
    const reply = await session.request('pricing', 'tea', { properties: asJava(FOREIGN) });

    const [process, send] = await Promise.all(['process pricing', 'send'].map(spanNamed));
    expect([parentOf(process), send.spanContext().traceId]).toEqual([SPAN_ID, TRACE_ID]);
    expect(reply.body.value).toBe('acme');
    expect(reply.properties).toEqual(asJava({ ...FOREIGN, traceparent: traceparentOf(send) }));
  });
});
