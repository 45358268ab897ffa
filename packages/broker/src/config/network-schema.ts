import * as z from 'zod';
import { destinations, flag, integer, MAX_INT32, text } from './values.ts';

const hops = integer(-1, MAX_INT32);

/** A bridge, or a set of bridges, to other brokers. Names and defaults are ActiveMQ's. */
export const networkConnectorSchema = z
  .strictObject({
    /** `static:(…)`, `masterslave:(…)` or `multicast://…`. */
    uri: text,
    name: text.default('NC'),
    userName: z.string().optional(),
    password: z.string().optional(),
    duplex: flag.default(false),
    dynamicallyIncludedDestinations: destinations.default([]),
    staticallyIncludedDestinations: destinations.default([]),
    excludedDestinations: destinations.default([]),
    staticBridge: flag.default(false),
    dynamicOnly: flag.default(false),
    /** The default of `messageTTL` and `consumerTTL`. -1 is no limit. */
    networkTTL: hops.default(1),
    messageTTL: hops.optional(),
    consumerTTL: hops.optional(),
    conduitSubscriptions: flag.default(true),
    decreaseNetworkConsumerPriority: flag.default(false),
    suppressDuplicateQueueSubscriptions: flag.default(false),
    prefetchSize: integer(1, MAX_INT32).default(1000),
    alwaysSyncSend: flag.default(true),
    bridgeTempDestinations: flag.default(true),
    useVirtualDestSubs: flag.default(false),
  })
  .transform((connector) => ({
    ...connector,
    messageTTL: connector.messageTTL ?? connector.networkTTL,
    consumerTTL: connector.consumerTTL ?? connector.networkTTL,
  }));
