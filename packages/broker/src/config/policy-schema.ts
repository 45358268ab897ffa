import * as z from 'zod/mini';
import { destinations, flag, integer, MAX_INT32, size, text, word } from './values.ts';

/** What becomes of messages that cannot be delivered. */
export const deadLetterSchema = z.strictObject({
  /** One queue for all, a queue for each destination, or none. */
  strategy: z._default(word(['shared', 'individual', 'discard']), 'shared'),
  /** The shared queue's name. */
  queue: z._default(text, 'ActiveMQ.DLQ'),
  /** Put before a queue's name to name its individual dead-letter queue. */
  queuePrefix: z._default(z.string(), 'ActiveMQ.DLQ.Queue.'),
  queueSuffix: z._default(z.string(), ''),
  /** Put before a topic's name to name its individual dead-letter queue. */
  topicPrefix: z._default(z.string(), 'ActiveMQ.DLQ.Topic.'),
  topicSuffix: z._default(z.string(), ''),
  /** Whether expired messages are dead-lettered. */
  processExpired: z._default(flag, true),
  /** Whether non-persistent messages are dead-lettered. */
  processNonPersistent: z._default(flag, false),
  /** A dead letter's time to live; 0 is forever. */
  expiration: z._default(integer(0), 0),
});

/** The settings of the destinations that match a pattern. As in ActiveMQ, one policy applies: they are not merged. */
export const policySchema = z.strictObject({
  destinations,
  /** Bytes of messages that each destination may hold in memory; 0 leaves only the broker's limit. */
  memoryLimit: z._default(size, 0),
  /** Bytes of persistent messages that each destination may hold; 0 leaves only the broker's limit. */
  storeLimit: z._default(size, 0),
  /** Whether `memoryLimit` is enforced. The broker's own limits always are. */
  producerFlowControl: z._default(flag, true),
  /** Overrides the broker's setting. */
  sendFailIfNoSpace: z.optional(flag),
  /** Overrides the broker's setting. */
  sendFailIfNoSpaceAfterTimeout: z.optional(integer(0)),
  /** Whether messages of higher priority are delivered first. */
  prioritizedMessages: z._default(flag, false),
  /** Whether every consumer of a queue counts as exclusive. */
  allConsumersExclusiveByDefault: z._default(flag, false),
  /** Milliseconds between sweeps for expired messages; 0 is never. */
  expireMessagesPeriod: z._default(integer(0, MAX_INT32), 30_000),
  /** Whether a queue drops a message whose id it has seen recently. */
  enableAudit: z._default(flag, true),
  /** Messages kept for a slow, non-durable topic consumer beyond its prefetch; the oldest go first. -1 is no limit. */
  pendingMessageLimit: z._default(integer(-1), -1),
  /** Whether a queue without consumers may send a message back to a broker that it came through. */
  replayWhenNoConsumers: z._default(flag, false),
  /** Milliseconds that a message waits here before it may be sent back. */
  replayDelay: z._default(integer(0), 0),
  deadLetter: z.prefault(deadLetterSchema, {}),
});

/** Copies what is sent to a topic into the queues named `prefix + topic + postfix`. */
export const virtualTopicSchema = z.strictObject({
  /** The pattern of the topics. */
  name: z._default(text, '>'),
  prefix: z._default(z.string(), 'Consumer.*.'),
  postfix: z._default(z.string(), ''),
  /** Whether a queue gets only the messages that one of its present consumers selects. */
  selectorAware: z._default(flag, false),
});
