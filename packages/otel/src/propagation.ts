import {
  type Context,
  type Link,
  propagation,
  ROOT_CONTEXT,
  type TextMapGetter,
  type TextMapSetter,
  trace,
} from '@opentelemetry/api';
import type { Message, MessageOptions } from '@steadywire/client';

type Properties = NonNullable<MessageOptions['properties']>;

/** A JMS property's name cannot hold a hyphen, so OpenTelemetry's Java agent writes this for one. */
const HYPHEN = '__dash__';

const propertyFor = (field: string): string => field.replaceAll('-', HYPHEN);

const getter: TextMapGetter<Readonly<Record<string, unknown>>> = {
  keys: (properties) => Object.keys(properties).map((name) => name.replaceAll(HYPHEN, '-')),
  get(properties, field) {
    const value = properties[propertyFor(field)];
    return typeof value === 'string' ? value : undefined;
  },
};

const setter: TextMapSetter<Record<string, string>> = {
  set(properties, field, value) {
    properties[propertyFor(field)] = value;
  },
};

export function extract(properties: Readonly<Record<string, unknown>> = {}): Context {
  return propagation.extract(ROOT_CONTEXT, properties, getter);
}

/** The trace context and baggage that a message's sender gave it, as a parent for spans of your own. */
export function contextOf(message: Message): Context {
  try {
    return extract(message.properties);
  } catch {
    // Tracing must not fail a message. The application gets the error when it reads the damaged properties.
    return ROOT_CONTEXT;
  }
}

/** Adds a context to a message's properties, and overwrites none that the sender set. */
export function inject(context: Context, own: Properties = {}): Properties | undefined {
  const fields: Record<string, string> = {};
  propagation.inject(context, fields, setter);
  if (Object.keys(fields).length === 0) return undefined;
  // A message that is sent on would otherwise keep parts of its old context, such as a tracestate.
  const cleared = propagation.fields().map((field) => [propertyFor(field), undefined]);
  const kept = Object.entries(own).filter(([name, value]) => value !== undefined || !(name in fields));
  return { ...Object.fromEntries(cleared), ...fields, ...Object.fromEntries(kept) };
}

/** A link to the context's span, if it has one. */
export function linksTo(context: Context): Link[] {
  const spanContext = trace.getSpanContext(context);
  return spanContext ? [{ context: spanContext }] : [];
}
