// Names, units and buckets follow OpenTelemetry's semantic conventions for messaging metrics.
import { type Attributes, type Counter, type Histogram, type MeterProvider, metrics } from '@opentelemetry/api';
import { type Channel, channels, type Operation } from '@steadywire/client';
import { describeMessaging, errorType } from './attributes.ts';

const SECONDS = {
  unit: 's',
  advice: { explicitBucketBoundaries: [0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10] },
};

interface Instruments {
  readonly provider: MeterProvider;
  readonly operationDuration: Histogram;
  readonly processDuration: Histogram;
  readonly sent: Counter;
  readonly consumed: Counter;
}

let current: Instruments | undefined;

/** Unlike a tracer, a meter that was taken before the SDK was registered stays mute, so each use asks again. */
function instruments(): Instruments {
  const provider = metrics.getMeterProvider();
  if (current?.provider === provider) return current;
  const meter = provider.getMeter('steadywire');
  const histogram = (name: string, description: string): Histogram =>
    meter.createHistogram(name, { ...SECONDS, description });
  const counter = (name: string, description: string): Counter =>
    meter.createCounter(name, { unit: '{message}', description });
  current = {
    provider,
    operationDuration: histogram('messaging.client.operation.duration', 'How long a send, receive or settle took.'),
    processDuration: histogram('messaging.process.duration', 'How long a handler ran.'),
    sent: counter('messaging.client.sent.messages', 'Messages whose send has settled.'),
    consumed: counter('messaging.client.consumed.messages', 'Messages delivered to the application.'),
  };
  return current;
}

/** Leaves out what is new for each client or temporary destination, since every value makes a time series. */
function attributesOf(...described: Parameters<typeof describeMessaging>): Attributes {
  const { 'messaging.client.id': _, ...attributes } = describeMessaging(...described).attributes;
  if (attributes['messaging.destination.temporary']) delete attributes['messaging.destination.name'];
  delete attributes['messaging.destination.temporary'];
  return attributes;
}

/** Times each operation of a channel. Returns the function that stops it. */
function time<Published extends Operation>(
  channel: Channel<Published>,
  start: (operation: Published) => Attributes,
  record: (seconds: number, attributes: Attributes, operation: Published) => void,
): () => void {
  const running = new WeakMap<Published, { startedAt: number; attributes: Attributes }>();
  const finish = (operation: Published): void => {
    const run = running.get(operation);
    if (!run) return;
    running.delete(operation);
    const failure = 'error' in operation && { 'error.type': errorType(operation.error) };
    record((performance.now() - run.startedAt) / 1000, { ...run.attributes, ...failure }, operation);
  };
  const subscribers = {
    start: (operation: Published) =>
      void running.set(operation, { attributes: start(operation), startedAt: performance.now() }),
    asyncStart: finish,
    error: finish,
  } as Parameters<typeof channel.subscribe>[0];
  channel.subscribe(subscribers);
  return () => channel.unsubscribe(subscribers);
}

/** Records the metrics of every client in this process. Returns the functions that stop it. */
export function recordMetrics(): (() => void)[] {
  return [
    time(
      channels.send,
      (operation) => attributesOf('send', operation, operation.destination),
      (seconds, attributes) => {
        instruments().operationDuration.record(seconds, attributes);
        instruments().sent.add(1, attributes);
      },
    ),
    time(
      channels.receive,
      (operation) => attributesOf('receive', operation, operation.destination),
      (seconds, attributes, { result }) => {
        instruments().operationDuration.record(seconds, attributes);
        if (result) instruments().consumed.add(1, attributes);
      },
    ),
    time(
      channels.settle,
      (operation) => attributesOf('settle', operation, operation.message.destination, operation.name),
      (seconds, attributes) => instruments().operationDuration.record(seconds, attributes),
    ),
    time(
      channels.process,
      (operation) => {
        const { message, batch, durable } = operation;
        const attributes = attributesOf('process', operation, message.destination);
        if (durable !== undefined) attributes['messaging.destination.subscription.name'] = durable;
        instruments().consumed.add(batch?.length ?? 1, attributes);
        return attributes;
      },
      (seconds, attributes) => instruments().processDuration.record(seconds, attributes),
    ),
  ];
}
