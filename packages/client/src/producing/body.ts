import { messageOf } from '@steadywire/errors';
import {
  type BodyType,
  encodeJavaObject,
  encodeMap,
  encodeStream,
  encodeText,
  type JavaObject,
  java as javaScalars,
  type TypedPrimitive,
} from '@steadywire/openwire';
import { invalidArgument } from '../checks.ts';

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
  if (body instanceof Uint8Array) return new EncodedBody('bytes', Buffer.from(body));
  if (body instanceof Map) return new EncodedBody('map', encodeMap(body));
  return new EncodedBody('text', encodeText(toJson(body)));
}

function toJson(body: unknown): string {
  // JSON.stringify would turn each of these into {} or null without a word.
  const losesItsContent =
    typeof body === 'number'
      ? !Number.isFinite(body)
      : body instanceof Set ||
        body instanceof Promise ||
        body instanceof Error ||
        body instanceof ArrayBuffer ||
        ArrayBuffer.isView(body);
  let json: string | undefined;
  try {
    json = losesItsContent ? undefined : JSON.stringify(body);
  } catch (cause) {
    throw invalidArgument(`The body cannot be written as JSON: ${messageOf(cause)}`, cause);
  }
  if (json !== undefined) return json;
  const type = typeof body === 'number' ? body : Object.prototype.toString.call(body).slice('[object '.length, -1);
  throw invalidArgument(`A body must be a string, a Uint8Array, a Map or a JSON value, and ${type} is none of these`);
}
