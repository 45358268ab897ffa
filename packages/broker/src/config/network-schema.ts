import * as z from 'zod/mini';
import { destinations, flag, integer, MAX_INT32, text } from './values.ts';

const hops = integer(-1, MAX_INT32);

/** A bridge, or a set of bridges, to other brokers. Names and defaults are ActiveMQ's. */
export const networkConnectorSchema = z.pipe(
  z.strictObject({
    /** `static:(…)`, `masterslave:(…)` or `multicast://…`. */
    uri: text,
    name: z._default(text, 'NC'),
    userName: z.optional(z.string()),
    password: z.optional(z.string()),
    duplex: z._default(flag, false),
    dynamicallyIncludedDestinations: z._default(destinations, []),
    staticallyIncludedDestinations: z._default(destinations, []),
    excludedDestinations: z._default(destinations, []),
    staticBridge: z._default(flag, false),
    dynamicOnly: z._default(flag, false),
    /** The default of `messageTTL` and `consumerTTL`. -1 is no limit. */
    networkTTL: z._default(hops, 1),
    messageTTL: z.optional(hops),
    consumerTTL: z.optional(hops),
    conduitSubscriptions: z._default(flag, true),
    decreaseNetworkConsumerPriority: z._default(flag, false),
    suppressDuplicateQueueSubscriptions: z._default(flag, false),
    prefetchSize: z._default(integer(1, MAX_INT32), 1000),
    alwaysSyncSend: z._default(flag, true),
    bridgeTempDestinations: z._default(flag, true),
    useVirtualDestSubs: z._default(flag, false),
  }),
  z.transform((connector) => ({
    ...connector,
    messageTTL: connector.messageTTL ?? connector.networkTTL,
    consumerTTL: connector.consumerTTL ?? connector.networkTTL,
  })),
);
