import { metrics } from '@opentelemetry/api';
import { MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics';
import { connect } from 'steadywire';
import { startBroker } from 'steadywire/broker';
import { instrument } from 'steadywire/otel';
import { beforeEach, expect, it } from 'vitest';
import { eventually, failureOf, portOf, shared } from '../support/vitest.ts';

class Reader extends MetricReader {
  async onShutdown() {}
  async onForceFlush() {}
}

const broker = shared(() => startBroker());
const mq = shared(() => connect(broker.uri).then((client) => client.on('error', () => {})));
let reader = new Reader();
let stop = () => {};

beforeEach(() => {
  // Before the SDK, which is the order that leaves a meter mute.
  stop = instrument();
  reader = new Reader();
  metrics.disable();
  metrics.setGlobalMeterProvider(new MeterProvider({ readers: [reader] }));
  return () => stop();
});

async function metric(name) {
  const { resourceMetrics } = await reader.collect();
  return resourceMetrics.scopeMetrics.flatMap((scope) => scope.metrics).find((each) => each.descriptor.name === name);
}

/** Each series as its operation, its error and its count. */
const counts = async (name) =>
  ((await metric(name))?.dataPoints ?? []).map(({ attributes, value }) => [
    attributes['messaging.operation.name'],
    attributes['error.type'],
    value.count ?? value,
  ]);

it('counts and times sends, with the attributes of the conventions', async () => {
  await mq.sendAll('orders', [1, 2, 3]);
  await failureOf(mq.send('orders', { tags: new Set() }));
  const expected = [
    ['send', undefined, 3],
    ['send', 'INVALID_ARGUMENT', 1],
  ];
  expect(await counts('messaging.client.sent.messages')).toEqual(expected);
  expect(await counts('messaging.client.operation.duration')).toEqual(expected);
  const { descriptor, dataPoints } = await metric('messaging.client.operation.duration');
  expect([descriptor.unit, dataPoints[0].value.buckets.boundaries[0]]).toEqual(['s', 0.005]);
  expect(dataPoints[0].attributes).toEqual({
    'messaging.system': 'activemq',
    'messaging.operation.name': 'send',
    'messaging.operation.type': 'send',
    'messaging.destination.name': 'orders',
    'server.address': '127.0.0.1',
    'server.port': portOf(broker.uri),
  });
});

it('counts each delivery, and times handlers in seconds', async () => {
  await mq.sendAll('jobs', ['good', 'bad']);
  const startedAt = performance.now();
  const handler = async (message) => {
    await new Promise((resolve) => setTimeout(resolve, 20));
    if (message.text() === 'bad') throw new RangeError('bad');
  };
  await using _ = await mq.consume('jobs', handler, { redelivery: { maximumRedeliveries: 0 } });
  await eventually(() => counts('messaging.process.duration')).toEqual([
    ['process', undefined, 1],
    ['process', 'RangeError', 1],
  ]);
  expect(await counts('messaging.client.consumed.messages')).toEqual([['process', undefined, 2]]);
  const { sum } = (await metric('messaging.process.duration')).dataPoints[0].value;
  expect(sum).toBeGreaterThan(0.015);
  expect(sum).toBeLessThan((performance.now() - startedAt) / 1000);
});

it('counts every message of a batch', async () => {
  await mq.sendAll('rows', [1, 2, 3]);
  await using _ = await mq.consumeBatch('rows', () => {}, { size: 3, wait: 60_000 });
  await eventually(() => counts('messaging.process.duration')).toEqual([['process', undefined, 1]]);
  expect(await counts('messaging.client.consumed.messages')).toEqual([['process', undefined, 3]]);
});

it('counts a receive only when it gets a message, and names no temporary destination', async () => {
  const { name } = await mq.createTemporary();
  expect(await mq.receive(name, { timeout: 1 })).toBeUndefined();
  await mq.send(name, 1);
  await mq.receive(name);
  expect(await counts('messaging.client.operation.duration')).toContainEqual(['receive', undefined, 2]);
  const { dataPoints } = await metric('messaging.client.consumed.messages');
  expect(dataPoints.map(({ value, attributes }) => [value, attributes['messaging.destination.name']])).toEqual([
    [1, undefined],
  ]);
});

it('records nothing once it is stopped', async () => {
  await mq.send('late', 1);
  stop();
  await mq.send('late', 2);
  expect(await counts('messaging.client.sent.messages')).toEqual([['send', undefined, 1]]);
});
