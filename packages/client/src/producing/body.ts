import { types } from 'node:util';
import { messageOf, printable } from '@steadywire/errors';
import {
  type BodyType,
  encodeJavaObject,
  encodeMap,
  encodeStream,
  encodeText,
  type JavaObject,
  JavaValue,
  java as javaScalars,
  type TypedPrimitive,
} from '@steadywire/openwire';
import { invalidArgument } from '../checks.ts';
import { findLoss, survivesJson, typeNameOf } from './json-loss.ts';
import type { MessageOptions } from './send-options.ts';

/** A body in the form that it has on the wire. `java.object(…)` and its like make one. */
export class EncodedBody {
  /** Which kind of JMS message it makes. */
  readonly bodyType: BodyType;
  /** Null for a message with no content. */
  readonly content: Buffer | null;

  constructor(bodyType: BodyType, content: Buffer | null) {
    this.bodyType = bodyType;
    this.content = content;
  }
}

/**
 * What can be sent. A string is a TextMessage, a `Uint8Array` a BytesMessage, a `Map` a MapMessage, and any other
 * JSON value a TextMessage of JSON. A received `Message` is sent on with its body, headers and properties.
 */
export type Body = string | Uint8Array | ReadonlyMap<string, TypedPrimitive> | number | boolean | null | object;

/** A body with headers of its own, for `sendAll`. Make one with `envelope`. */
export class Envelope {
  /** What to send. */
  readonly body: Body;
  /** These override the options given to `sendAll`. */
  readonly options: MessageOptions;

  constructor(body: Body, options: MessageOptions) {
    this.body = body;
    this.options = options;
  }
}

/** Chooses Java types: for properties and map values, and for the bodies that JavaScript has no counterpart of. */
export const java = {
  ...javaScalars,
  /** An ObjectMessage that holds a String or a boxed primitive, such as `java.object(java.long(7))`. */
  object: (value: JavaObject): EncodedBody =>
    new EncodedBody('object', value === null ? null : encodeJavaObject(value)),
  /** An ObjectMessage from bytes that Java serialized. */
  serialized: (bytes: Uint8Array): EncodedBody => new EncodedBody('object', Buffer.from(bytes)),
  /** A StreamMessage. */
  stream: (values: Iterable<TypedPrimitive>): EncodedBody => new EncodedBody('stream', encodeStream(values)),
  /** A message with no body at all, or one of the given type with null content, such as a null text. */
  empty: (bodyType: Exclude<BodyType, 'blob'> = 'none'): EncodedBody => new EncodedBody(bodyType, null),
};

export function encodeBody(body: Body): EncodedBody {
  if (typeof body === 'string') return new EncodedBody('text', encodeText(body));
  if (body instanceof EncodedBody) return body;
  // Copied, because the caller may reuse its buffer while the send still waits or is repeated.
  if (types.isUint8Array(body)) return new EncodedBody('bytes', Buffer.from(body));
  if (types.isMap(body)) return new EncodedBody('map', encodeMap(body as Map<string, TypedPrimitive>));
  return new EncodedBody('text', encodeText(toJson(body)));
}

function toJson(body: unknown): string {
  if (body instanceof JavaValue) throw invalidArgument('To send one Java value, wrap it in java.object(…)');
  if (body instanceof Envelope) throw invalidArgument('An envelope is for sendAll; give send the body and options');
  let json: string | undefined;
  try {
    json = survivesJson(body) ? JSON.stringify(body) : undefined;
  } catch (cause) {
    throw invalidArgument(`The body cannot be written as JSON: ${messageOf(cause)}`, cause);
  }
  if (json !== undefined) {
    const loss = findLoss(body);
    if (!loss) return json;
    const place = printable(loss.path.join('.') || 'body');
    throw invalidArgument(`The body cannot be written as JSON, which would lose the ${loss.what} at "${place}"`);
  }
  const type = typeNameOf(body);
  throw invalidArgument(
    `A body must be a string, a Uint8Array, a Map or a JSON value, and this ${type} is none of these`,
  );
}
