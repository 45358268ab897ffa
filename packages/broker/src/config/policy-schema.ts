import * as z from 'zod';
import { destinations, flag, integer, MAX_INT32, size, text, word } from './values.ts';

/** What becomes of messages that cannot be delivered. */
export const deadLetterSchema = z.strictObject({
  /** One queue for all, a queue for each destination, or none. */
  strategy: word(['shared', 'individual', 'discard']).default('shared'),
  /** The shared queue's name. */
  queue: text.default('ActiveMQ.DLQ'),
  /** Put before a queue's name to name its individual dead-letter queue. */
  queuePrefix: z.string().default('ActiveMQ.DLQ.Queue.'),
  queueSuffix: z.string().default(''),
  /** Put before a topic's name to name its individual dead-letter queue. */
  topicPrefix: z.string().default('ActiveMQ.DLQ.Topic.'),
  topicSuffix: z.string().default(''),
  /** Whether expired messages are dead-lettered. */
  processExpired: flag.default(true),
  /** Whether non-persistent messages are dead-lettered. */
  processNonPersistent: flag.default(false),
  /** A dead letter's time to live; 0 is forever. */
  expiration: integer(0).default(0),
});

/** The settings of the destinations that match a pattern. As in ActiveMQ, one policy applies: they are not merged. */
export const policySchema = z.strictObject({
  destinations,
  /** Bytes of messages that each destination may hold in memory; 0 leaves only the broker's limit. */
  memoryLimit: size.default(0),
  /** Bytes of persistent messages that each destination may hold; 0 leaves only the broker's limit. */
  storeLimit: size.default(0),
  /** Whether `memoryLimit` is enforced. The broker's own limits always are. */
  producerFlowControl: flag.default(true),
  /** Overrides the broker's setting. */
  sendFailIfNoSpace: flag.optional(),
  /** Overrides the broker's setting. */
  sendFailIfNoSpaceAfterTimeout: integer(0).optional(),
  /** Whether messages of higher priority are delivered first. */
  prioritizedMessages: flag.default(false),
  /** Whether every consumer of a queue counts as exclusive. */
  allConsumersExclusiveByDefault: flag.default(false),
  /** Milliseconds between sweeps for expired messages; 0 is never. */
  expireMessagesPeriod: integer(0, MAX_INT32).default(30_000),
  /** Whether a queue drops a message whose id it has seen recently. */
  enableAudit: flag.default(true),
  /** Messages kept for a slow, non-durable topic consumer beyond its prefetch; the oldest go first. -1 is no limit. */
  pendingMessageLimit: integer(-1).default(-1),
  /** Whether a queue without consumers may send a message back to a broker that it came through. */
  replayWhenNoConsumers: flag.default(false),
  /** Milliseconds that a message waits here before it may be sent back. */
  replayDelay: integer(0).default(0),
  deadLetter: deadLetterSchema.prefault({}),
});

/** Copies what is sent to a topic into the queues named `prefix + topic + postfix`. */
export const virtualTopicSchema = z.strictObject({
  /** The pattern of the topics. */
  name: text.default('>'),
  prefix: z.string().default('Consumer.*.'),
  postfix: z.string().default(''),
  /** Whether a queue gets only the messages that one of its present consumers selects. */
  selectorAware: flag.default(false),
});
