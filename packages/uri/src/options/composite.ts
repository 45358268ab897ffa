import { canonicalEndpoint } from '../address.ts';
import {
  bytes,
  type Effective,
  flag,
  integer,
  listOf,
  MIB,
  matching,
  millis,
  multiplier,
  option,
  optional,
} from './declare.ts';

const BACK_OFF = {
  initialReconnectDelay: option(
    millis(0),
    10,
    'The first wait between attempts. Jitter shortens each wait by up to half.',
  ),
  maxReconnectDelay: option(millis(0), 30_000, 'The longest wait between attempts.'),
  useExponentialBackOff: option(flag, true, 'Lengthen the wait after each failed attempt.'),
  backOffMultiplier: option(multiplier, 2, 'The factor by which the wait grows.'),
};

/** The bound on unconfirmed sends. It holds for the whole connection, whichever composite it is written on. */
export const CACHE_OPTIONS = {
  maxCacheSize: option(bytes, 8 * MIB, 'Sends wait while this much is unconfirmed. The lowest in the string wins.'),
};

/** The options of `failover:`, `static:`, `masterslave:` and `discovery:`. */
export const FAILOVER_OPTIONS = {
  ...BACK_OFF,
  maxReconnectAttempts: option(
    integer(-1),
    -1,
    'Passes over all addresses before giving up. -1 never gives up; 0 never reconnects.',
  ),
  startupMaxReconnectAttempts: option(
    integer(-1),
    -1,
    'The same for the first connection. -1 follows `maxReconnectAttempts`; 0 and 1 make one pass.',
  ),
  warnAfterReconnectAttempts: option(integer(-1), 10, 'Failed passes between warnings. 0 and -1 never warn.'),
  timeout: option(millis(-1), -1, 'How long a send waits for a connection. 0 and -1 set no limit.'),
  randomize: option(flag, true, 'Try the addresses in random order. For `masterslave:` the default is false.'),
  backup: option(flag, false, 'Keep backup connections open, not logged in, to fail over faster.'),
  backupPoolSize: option(integer(0), 1, 'How many backup connections.'),
  priorityBackup: option(flag, false, 'Return to a preferred broker once it is up.'),
  priorityURIs: optional(
    listOf('addresses such as tcp://host:61616', canonicalEndpoint),
    'The preferred brokers. Unset, the first address.',
  ),
  ...CACHE_OPTIONS,
  updateURIsSupported: option(flag, true, 'Add the cluster members that a broker announces.'),
  reconnectSupported: option(flag, true, 'Move to another broker when this one says so.'),
  rebalanceUpdateURIs: option(flag, true, 'Let a new list from `updateURIsURL` move a working connection.'),
  updateURIsURL: optional(
    matching('a file path, or a file:, http: or https: URL', /^(file:.|https?:\/\/.|(?![a-z][a-z\d+.-]+:).)/i),
    'Further addresses, comma-separated, read before each pass and every 5 s.',
  ),
};

/** The options of `fanout:`. */
export const FANOUT_OPTIONS = {
  minAckCount: option(integer(1), 2, 'How many brokers must confirm a send. For a fixed list of one the default is 1.'),
  fanOutQueues: option(flag, false, 'Send queue messages to every broker too.'),
  maxBacklogSize: option(bytes, 16 * MIB, 'How much is kept for a broker that is away or slow.'),
  ...BACK_OFF,
  maxReconnectAttempts: option(integer(-1), 0, 'Attempts on one broker before giving it up. 0 and -1 never give up.'),
  ...CACHE_OPTIONS,
};

/** The settings of a failover. */
export type FailoverOptions = Effective<typeof FAILOVER_OPTIONS>;

/** The settings of a fanout. */
export type FanoutOptions = Effective<typeof FANOUT_OPTIONS>;
