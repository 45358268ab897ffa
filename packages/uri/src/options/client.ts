import type { CACHE_OPTIONS } from './composite.ts';
import {
  anyText,
  bytes,
  type Effective,
  flag,
  integer,
  label,
  MIB,
  millis,
  multiplier,
  option,
  optional,
  prefetch,
  timeLimit,
} from './declare.ts';

/** The options of the connection as a whole. They may be written at any level. */
export const CLIENT_OPTIONS = {
  'jms.userName': optional(anyText, 'The user to log in as.'),
  'jms.password': optional(anyText, "That user's password."),
  'jms.clientID': optional(label, 'The client id, which durable subscriptions belong to. Unset, one is generated.'),
  'jms.clientIDPrefix': optional(label, 'The start of a generated client id.'),
  'jms.trustStore': optional(label, 'The file of certificates to trust: JKS, PKCS#12, PEM or DER.'),
  'jms.trustStorePassword': optional(anyText, "That file's password."),
  'jms.keyStore': optional(label, "The file of the client's certificate and key: JKS or PKCS#12."),
  'jms.keyStorePassword': optional(anyText, "That file's password."),
  'jms.keyStoreKeyPassword': optional(anyText, "The key's password, where it differs from a JKS file's."),
  'jms.keyStoreAlias': optional(label, 'The key to use, where the file has several.'),
  'jms.closeTimeout': option(timeLimit, 15_000, 'How long `close()` waits for work in progress.'),
  'jms.sendTimeout': option(timeLimit, 0, 'How long a send waits for its confirmation.'),
  'jms.requestTimeout': option(timeLimit, 0, 'The default for `jms.sendTimeout`.'),
  'jms.useCompression': option(flag, false, 'Compress the bodies sent.'),
  'jms.maxInflatedSize': option(bytes, 100 * MIB, 'The most that a compressed body may grow to when read.'),
  'jms.maxInflatedDataSizeRatio': optional(
    multiplier,
    'Makes the default of `jms.maxInflatedSize` this many times the least `wireFormat.maxFrameSize`.',
  ),
  'jms.groupCommit': option(flag, false, 'Let pending sends share one transaction, and so one disk sync.'),
  'jms.disableTimeStampsByDefault': option(flag, false, 'Send messages without a timestamp.'),
  'jms.checkForDuplicates': option(flag, true, 'Hold back a handled message that comes again after a lost link.'),
  'jms.dispatchAsync': option(
    flag,
    true,
    'Have the broker deliver from a separate thread, so that a slow consumer holds up no other.',
  ),
  'jms.exclusiveConsumer': option(flag, false, 'Make every queue consumer exclusive.'),
  'jms.useRetroactiveConsumer': option(
    flag,
    false,
    'Have topic consumers ask for the past messages that the broker has kept.',
  ),
  'jms.consumerExpiryCheckEnabled': option(flag, true, 'Skip a message that expires while it waits in the client.'),
  'jms.messagePrioritySupported': option(flag, false, 'Hand over prefetched messages in order of priority.'),
  'jms.nonBlockingRedelivery': option(
    flag,
    false,
    'Go on with later messages while a failed one waits for its next try.',
  ),
  'jms.prefetchPolicy.all': optional(prefetch, 'The default for the next four.'),
  'jms.prefetchPolicy.queuePrefetch': option(prefetch, 1000, 'How many messages a queue consumer is sent ahead.'),
  'jms.prefetchPolicy.queueBrowserPrefetch': option(prefetch, 500, 'The same for a browser.'),
  'jms.prefetchPolicy.topicPrefetch': option(prefetch, 32_767, 'The same for a topic consumer.'),
  'jms.prefetchPolicy.durableTopicPrefetch': option(prefetch, 100, 'The same for a durable subscriber.'),
  'jms.prefetchPolicy.maximumPendingMessageLimit': option(
    integer(-1),
    0,
    "How many messages the broker keeps for a slow topic consumer, if it has a limit of its own and this is lower. 0 leaves it at the broker's.",
  ),
  'jms.redeliveryPolicy.maximumRedeliveries': option(
    integer(-1),
    6,
    'Further tries before a message is dead-lettered. -1 sets no limit.',
  ),
  'jms.redeliveryPolicy.initialRedeliveryDelay': option(millis(0), 1000, 'The wait before the first redelivery.'),
  'jms.redeliveryPolicy.redeliveryDelay': option(millis(0), 1000, 'The wait before each later one.'),
  'jms.redeliveryPolicy.useExponentialBackOff': option(flag, false, 'Lengthen the wait with each redelivery.'),
  'jms.redeliveryPolicy.backOffMultiplier': option(multiplier, 5, 'The factor by which the wait grows.'),
  'jms.redeliveryPolicy.maximumRedeliveryDelay': option(millis(-1), -1, 'The longest wait. -1 sets no limit.'),
  'jms.redeliveryPolicy.useCollisionAvoidance': option(flag, false, 'Vary each wait at random.'),
  'jms.redeliveryPolicy.collisionAvoidancePercent': option(
    integer(0, 100),
    15,
    'By how much the wait varies, either way.',
  ),
};

/** The settings of the connection as a whole. */
export type ClientOptions = Effective<typeof CLIENT_OPTIONS & typeof CACHE_OPTIONS>;
