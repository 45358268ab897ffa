import type { BrokerOptions } from '@steadywire/broker';
import { SteadywireError } from '@steadywire/errors';
import { type BrokerGroup, type GroupOptions, type Layout, ManagedGroup } from './group.ts';

const MAX_SIZE = 16;

type ConnectorOptions = NonNullable<BrokerOptions['networkConnectors']>[number];

/** The options of `startCluster`. */
export interface ClusterOptions extends GroupOptions {
  /** How many brokers, from 1 to 16. Default 3. */
  readonly size?: number | undefined;
  /** The settings of the bridges from each member to every other, or false for brokers that know nothing of each other. */
  readonly bridge?: Omit<ConnectorOptions, 'uri'> | false | undefined;
}

/** Starts brokers that each have a store of their own, and resolves once all of them serve. */
export async function startCluster({ size = 3, bridge = {}, ...options }: ClusterOptions = {}): Promise<BrokerGroup> {
  if (!Number.isInteger(size) || size < 1 || size > MAX_SIZE) {
    throw new SteadywireError('INVALID_CONFIG', `A cluster's size must be an integer from 1 to ${MAX_SIZE}`);
  }
  const connectorsTo: Layout['connectorsTo'] = (others) => {
    if (!bridge || others.length === 0) return [];
    const uri = `static:(${others.map((other) => other.uri).join()})?maxReconnectDelay=100`;
    return [{ messageTTL: bridge.networkTTL ?? -1, ...bridge, uri }];
  };
  // With this and no limit on its hops, a message follows a consumer that has failed over to another member.
  const policies = [...(options.policies ?? []), { destinations: ['queue://>'] }].map((policy) => {
    return { replayWhenNoConsumers: true, ...policy };
  });
  return new ManagedGroup().open({ ...options, policies }, { size, sharesStore: false, connectorsTo });
}
