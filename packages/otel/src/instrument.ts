import {
  type Context,
  context,
  type Link,
  ROOT_CONTEXT,
  type Span,
  SpanKind,
  SpanStatusCode,
  trace,
} from '@opentelemetry/api';
import {
  type Channel,
  channels,
  type Operation,
  type ProcessOperation,
  type ReceiveOperation,
  type RunOperation,
  type SendOperation,
  type SettleOperation,
} from '@steadywire/client';
import { type Description, describeMessaging, describeOperation, errorType, messageAttributes } from './attributes.ts';
import { recordMetrics } from './metrics.ts';
import { contextOf, extract, inject, linksTo } from './propagation.ts';

let stopCurrent: (() => void) | undefined;

function startSpan({ name, attributes }: Description, kind: SpanKind, parent: Context, links: Link[] = []): Span {
  return trace.getTracer('steadywire').startSpan(name, { kind, attributes, links }, parent);
}

function runWithin(operation: RunOperation, parent: Context, span: Span): Span {
  const { run } = operation;
  operation.run = () => context.with(trace.setSpan(parent, span), run);
  return span;
}

function startSend(operation: SendOperation): Span {
  const { destination, options } = operation;
  // The conventions leave alone a context that the sender has put in the message, and link to it.
  const links = linksTo(extract(options.properties));
  const kind = links.length > 0 ? SpanKind.CLIENT : SpanKind.PRODUCER;
  const span = startSpan(describeMessaging('send', operation, destination), kind, context.active(), links);
  const properties = links.length === 0 && inject(trace.setSpan(context.active(), span), options.properties);
  if (properties) operation.options = { ...options, properties };
  return span.setAttributes(messageAttributes(options));
}

function endSend(span: Span, { result }: SendOperation): void {
  if (result) span.setAttributes(messageAttributes(result));
}

function startReceive(operation: ReceiveOperation): Span {
  return startSpan(describeMessaging('receive', operation, operation.destination), SpanKind.CLIENT, context.active());
}

function endReceive(span: Span, { result }: ReceiveOperation): void {
  if (result) span.setAttributes(messageAttributes(result)).addLinks(linksTo(contextOf(result)));
}

/** A batch has no one parent, so its span begins a trace, and links to each message's. */
function startProcess(operation: ProcessOperation): Span {
  const { message, batch, durable } = operation;
  const parent = batch ? ROOT_CONTEXT : contextOf(message);
  const links = batch ? batch.flatMap((each) => linksTo(contextOf(each))) : linksTo(parent);
  const description = describeMessaging('process', operation, message.destination);
  const span = startSpan(description, SpanKind.CONSUMER, parent, links);
  span.setAttributes(batch ? { 'messaging.batch.message_count': batch.length } : messageAttributes(message));
  span.setAttributes({ 'messaging.destination.subscription.name': durable });
  return runWithin(operation, parent, span);
}

function startSettle(operation: SettleOperation): Span {
  const { message, name } = operation;
  const description = describeMessaging('settle', operation, message.destination, name);
  const span = startSpan(description, SpanKind.CLIENT, context.active(), linksTo(contextOf(message)));
  return runWithin(operation, context.active(), span.setAttributes(messageAttributes(message)));
}

function startTransaction(operation: RunOperation): Span {
  const span = startSpan(describeOperation('transaction', operation), SpanKind.INTERNAL, context.active());
  return runWithin(operation, context.active(), span);
}

/** Gives each operation of a channel a span. Returns the function that stops it, once the open spans have ended. */
function follow<Published extends Operation>(
  channel: Channel<Published>,
  start: (operation: Published) => Span,
  complete?: (span: Span, operation: Published) => void,
): () => void {
  const spans = new WeakMap<Published, Span>();
  let openCount = 0;
  let isStopped = false;
  const finish = (operation: Published): void => {
    const span = spans.get(operation);
    if (!span) return;
    spans.delete(operation);
    complete?.(span, operation);
    if ('error' in operation) {
      const { error } = operation;
      span.setAttribute('error.type', errorType(error));
      span.setStatus({ code: SpanStatusCode.ERROR, message: error instanceof Error ? error.message : undefined });
    }
    span.end();
    openCount--;
    // Deferred, since the channel is looping over its subscribers, and that list must not change meanwhile.
    if (isStopped) queueMicrotask(leaveIfIdle);
  };
  const subscribers = {
    start(operation: Published): void {
      if (isStopped) return;
      spans.set(operation, start(operation));
      openCount++;
    },
    asyncStart: finish,
    error: finish,
  } as Parameters<typeof channel.subscribe>[0];
  const leaveIfIdle = (): void => {
    if (isStopped && openCount === 0) channel.unsubscribe(subscribers);
  };
  channel.subscribe(subscribers);
  return () => {
    isStopped = true;
    leaveIfIdle();
  };
}

/**
 * Traces and measures every client in this process, with the providers and the propagator that are registered with
 * OpenTelemetry. Returns the function that stops it. A second call takes the place of the first.
 */
export function instrument(): () => void {
  stopCurrent?.();
  const stops = [
    follow(channels.send, startSend, endSend),
    follow(channels.receive, startReceive, endReceive),
    follow(channels.process, startProcess),
    follow(channels.settle, startSettle),
    follow(channels.transaction, startTransaction),
    ...recordMetrics(),
  ];
  stopCurrent = () => {
    for (const stop of stops) stop();
  };
  return stopCurrent;
}
