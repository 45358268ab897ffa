import type { SendError } from '@steadywire/errors';
import type { TypedPrimitive } from '@steadywire/openwire';
import { flag, integer, MAX_INT32, object, type Rule, type Rules, text } from '../checks.ts';
import { WAIT_RULES, type WaitOptions } from '../wait.ts';

/** A message's headers and properties. */
export interface MessageOptions {
  /** Whether the broker stores the message. Default true. */
  readonly persistent?: boolean | undefined;
  /** From 0 to 9. Default 4. */
  readonly priority?: number | undefined;
  /** Milliseconds until the message expires. Default 0: never. */
  readonly ttl?: number | undefined;
  /** Milliseconds before the broker delivers it. It is refused if the broker's scheduler is off. */
  readonly delay?: number | undefined;
  /** Repeated delivery, by the broker's scheduler. */
  readonly schedule?: Schedule | undefined;
  /** JMSCorrelationID. */
  readonly correlationId?: string | undefined;
  /** JMSReplyTo, written like any destination. */
  readonly replyTo?: string | undefined;
  /** Where a dead letter was first sent, so that a copy of it can be replayed. */
  readonly originalDestination?: string | undefined;
  /** JMSType. */
  readonly type?: string | undefined;
  /** JMSXGroupID: messages of one group go to one consumer, in order. */
  readonly groupId?: string | undefined;
  /** JMSXGroupSeq. -1 closes the group. */
  readonly groupSequence?: number | undefined;
  /** A whole number goes as an int, or a long if it must; `java.short(…)` and its like choose the type. */
  readonly properties?: Readonly<Record<string, TypedPrimitive | undefined>> | undefined;
}

/** When the broker's scheduler delivers a message again. */
export interface Schedule {
  /** A cron expression of five fields. */
  readonly cron?: string | undefined;
  /** Milliseconds between deliveries. */
  readonly period?: number | undefined;
  /** How many deliveries follow the first. -1 has no end. */
  readonly repeat?: number | undefined;
}

/** The options of a send. `timeout` defaults to `jms.sendTimeout`, which is none. */
export interface SendOptions extends MessageOptions, WaitOptions {
  /** With false, a send that would have to wait for a link or for room rejects at once, as not sent. Default true. */
  readonly wait?: boolean | undefined;
}

/** What a send resolves with. */
export interface SendResult {
  /** JMSMessageID. */
  readonly id: string;
}

/** Told how a send ends. A promise's two functions fit. */
export interface SendListener {
  resolve(result: SendResult): void;
  reject(error: SendError): void;
}

const span: Rule = {
  expected: 'milliseconds, from 0 up',
  test: (value) => typeof value === 'number' && value >= 0 && value <= Number.MAX_SAFE_INTEGER / 2,
};

export const SCHEDULE_RULES: Rules<Schedule> = { cron: text, period: span, repeat: integer(-1, MAX_INT32) };

export const MESSAGE_RULES: Rules<MessageOptions> = {
  persistent: flag,
  priority: integer(0, 9),
  ttl: span,
  delay: span,
  schedule: object,
  correlationId: text,
  replyTo: text,
  originalDestination: text,
  type: text,
  groupId: text,
  groupSequence: integer(-MAX_INT32 - 1, MAX_INT32),
  properties: {
    expected: 'a plain object',
    test: (value) => object.test(value) && !(Symbol.iterator in (value as object)),
  },
};

export const SEND_RULES: Rules<SendOptions> = { ...MESSAGE_RULES, ...WAIT_RULES, wait: flag };

/** Lays options over defaults. Unlike in a spread, one that is undefined counts as left out. */
export function withDefaults(defaults: SendOptions, given: SendOptions | undefined): SendOptions {
  const options: Record<string, unknown> = { ...defaults };
  for (const name in given) {
    const value = given[name as keyof SendOptions];
    if (value !== undefined) options[name] = value;
  }
  return options;
}
