import { type Body, java, type MessageOptions } from '@steadywire/client';
import { messageOf } from '@steadywire/errors';
import type { JavaObject, TypedPrimitive } from '@steadywire/openwire';
import * as z from 'zod/mini';
import english from 'zod/v4/locales/en.js';
import { misuse } from '../common/failure.ts';
import { bodyAsWritten } from './body-text.ts';
import { isJsonObject, mapFromJson, readBase64, valueFromJson } from './values.ts';

// zod/mini has no messages of its own. The full zod has, but would slow the start of every client.
z.config(english());

/** A message to send. */
export interface Outgoing {
  readonly body: Body;
  readonly options: MessageOptions;
}

const text = z.nullish(z.string());
const whole = z.nullish(z.int());
/** What a broker or the sending client sets anew. */
const ignored = z.optional(z.unknown());

const RecordSchema = z.strictObject({
  body: z.optional(z.unknown()),
  bodyType: z.nullish(z.enum(['text', 'bytes', 'map', 'stream', 'object', 'none'])),
  properties: z.nullish(z.custom<Record<string, unknown>>(isJsonObject, 'expected an object')),
  persistent: z.nullish(z.boolean()),
  priority: z.nullish(z.int().check(z.gte(0), z.lte(9))),
  expiration: whole,
  ttl: whole,
  delay: whole,
  correlationId: text,
  replyTo: text,
  type: text,
  groupId: text,
  groupSequence: whole,
  id: ignored,
  destination: ignored,
  originalDestination: text,
  advisory: ignored,
  timestamp: ignored,
  redelivered: ignored,
  deliveryCount: ignored,
  userId: ignored,
});

type MessageRecord = z.infer<typeof RecordSchema>;

const NOT_JSON_LINES =
  "--json reads one object from each line, and not an array or indented JSON. Convert it with jq -c '.[]', or jq -c .";
const NOT_A_RECORD = 'With --json, each line is like {"body":"…"}; without it, a line of JSON is sent as it is';

/** Reads a line of `mq-recv --json`. `onExpired` is told of a message whose time has passed, and which still goes. */
export function readRecord(line: string, onExpired: () => void): Outgoing {
  if (/^\s*(\[|\{\s*$)/.test(line)) throw misuse(NOT_JSON_LINES);
  const parsed = RecordSchema.safeParse(parseJson(line));
  if (!parsed.success) {
    const { path, message } = parsed.error.issues[0] as z.core.$ZodIssue;
    throw misuse(path.length > 0 ? `"${path.join('.')}": ${message}` : `${message}. ${NOT_A_RECORD}`);
  }
  const record = parsed.data;
  const timeLeft = record.expiration ? record.expiration - Date.now() : undefined;
  if (timeLeft !== undefined && timeLeft < 1) onExpired();
  const options: MessageOptions = {
    persistent: record.persistent ?? undefined,
    priority: record.priority ?? undefined,
    ttl: record.ttl ?? (timeLeft === undefined ? undefined : Math.max(1, timeLeft)),
    delay: record.delay ?? undefined,
    correlationId: record.correlationId ?? undefined,
    replyTo: record.replyTo ?? undefined,
    originalDestination: record.originalDestination ?? undefined,
    type: record.type ?? undefined,
    groupId: record.groupId ?? undefined,
    groupSequence: record.groupSequence ?? undefined,
    properties: record.properties ? Object.fromEntries(mapFromJson(record.properties)) : undefined,
  };
  return { body: bodyOf(record, line), options };
}

/** Reads a JSON object as the body of a map message. */
export function readMap(json: string): Map<string, TypedPrimitive> {
  return mapBody(parseJson(json));
}

function parseJson(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch (error) {
    throw misuse(`not JSON (${messageOf(error)})`);
  }
}

function mapBody(json: unknown): Map<string, TypedPrimitive> {
  if (!isJsonObject(json)) throw misuse('the body of a map message must be a JSON object');
  return mapFromJson(json);
}

function bodyOf({ body, bodyType }: MessageRecord, line: string): Body {
  if (body === undefined && bodyType !== 'none') throw misuse(`"body" is missing. ${NOT_A_RECORD}`);
  if (body === undefined || body === null) return java.empty(bodyType ?? 'text');
  switch (bodyType ?? 'text') {
    case 'text':
      return typeof body === 'string' ? body : bodyAsWritten(line);
    case 'bytes':
      if (typeof body !== 'string') throw misuse('the body of a bytes message must be a string of base64');
      return readBase64(body);
    case 'map':
      return mapBody(body);
    case 'stream':
      if (!Array.isArray(body)) throw misuse('the body of a stream message must be an array');
      return java.stream(body.map((item) => valueFromJson(item)));
    case 'object':
      return objectBody(valueFromJson(body));
    case 'none':
      throw misuse('a message of bodyType "none" cannot have a body');
  }
}

function objectBody(value: TypedPrimitive): Body {
  if (value instanceof Uint8Array) return java.serialized(value);
  if (value instanceof Map || Array.isArray(value)) {
    throw misuse('the body of an object message must be a single value, or {"bytes":"…"} as Java serialized it');
  }
  return java.object(value as JavaObject);
}
