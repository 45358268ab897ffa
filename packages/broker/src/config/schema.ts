import * as z from 'zod/mini';
import { toDotPath } from 'zod/v4/core';
import { invalidConfig } from './errors.ts';
import { networkConnectorSchema } from './network-schema.ts';
import { policySchema, virtualTopicSchema } from './policy-schema.ts';
import { authenticationSchema, authorizationSchema, tlsSchema } from './security-schema.ts';
import { destinations, flag, integer, MAX_INT32, size, text } from './values.ts';

/** A listener in its long form. */
export const listenerFields = z.strictObject({
  /** Where to listen, with options such as `maximumConnections` and `wireFormat.maxFrameSize`. */
  uri: text,
  name: z.optional(text),
  /** Where to announce this listener, such as `multicast://default`. */
  discoveryUri: z.optional(text),
  /** Whether failover clients are told of brokers that join the network. */
  updateClusterClients: z._default(flag, false),
  /** Whether they are also told of brokers that leave. */
  updateClusterClientsOnRemove: z._default(flag, false),
  /** Whether they are asked to spread over the brokers. */
  rebalanceClusterClients: z._default(flag, false),
  /** Whether a new connection may take over a client id that is in use. */
  allowLinkStealing: z._default(flag, false),
});

const listenerSchema = z.pipe(
  z.transform((value: string | z.input<typeof listenerFields>) => (typeof value === 'string' ? { uri: value } : value)),
  listenerFields,
);

/** The limits of the whole broker. */
export const limitsSchema = z.strictObject({
  /** Bytes of messages held in memory; 0 is no limit. */
  memory: z._default(size, 1024 ** 3),
  /** Bytes of persistent messages; 0 is no limit. */
  store: z._default(size, 100 * 1024 ** 3),
  /** Whether a send that meets a limit fails at once, where it would otherwise wait. */
  sendFailIfNoSpace: z._default(flag, false),
  /** Milliseconds after which a waiting send fails; 0 is never. */
  sendFailIfNoSpaceAfterTimeout: z._default(integer(0, MAX_INT32), 0),
});

/** The whole configuration. */
export const brokerSchema = z.strictObject({
  name: z._default(text, 'localhost'),
  listen: z.prefault(z.array(listenerSchema), ['tcp://127.0.0.1:0']),
  /** The journal's directory. Without one, nothing outlives the broker. */
  dataDir: z.optional(text),
  /** Whether to fail, and not stand by, when another broker holds `dataDir`. */
  failIfLocked: z._default(flag, false),
  /** Whether to empty the store on starting. */
  deleteAllMessagesOnStartup: z._default(flag, false),
  /** Whether advisories are published. Bridges need them to learn of demand. */
  advisorySupport: z._default(flag, true),
  /** Whether `AMQ_SCHEDULED_DELAY` is obeyed. */
  schedulerSupport: z._default(flag, true),
  /** Whether each message is stamped with its sender's user name, as JMSXUserID. */
  populateJMSXUserID: z._default(flag, false),
  /** Whether consumers of a virtual topic's queues count as demand for the topic, for `useVirtualDestSubs` bridges. */
  useVirtualDestSubs: z._default(flag, false),
  tls: z.optional(tlsSchema),
  limits: z.prefault(limitsSchema, {}),
  policies: z._default(z.array(policySchema), []),
  /** Destinations that exist from the start. */
  destinations: z._default(destinations, []),
  virtualTopics: z.prefault(z.array(virtualTopicSchema), [{ name: 'VirtualTopic.>' }]),
  /** Without it, anyone may connect. */
  authentication: z.optional(authenticationSchema),
  /** Without it, whoever may connect may do anything. */
  authorization: z.optional(authorizationSchema),
  networkConnectors: z._default(z.array(networkConnectorSchema), []),
});

type Plain<T> = T extends Uint8Array ? T : T extends object ? { [Key in keyof T]: Plain<T[Key]> } : T;

/** TypeScript spells out a type that it infers, which keeps zod, a bundled library, out of the published types. */
const spelledOut = <T>(): Plain<T> | undefined => undefined;
const written = spelledOut<z.input<typeof brokerSchema>>();
const checked = spelledOut<z.output<typeof brokerSchema>>();

/** A broker's configuration as it is written, in code or JSON. */
export type BrokerOptions = NonNullable<typeof written>;
/** A checked configuration with its defaults filled in. It is also valid as `BrokerOptions`. */
export type BrokerConfig = NonNullable<typeof checked>;
/** One address that the broker listens on. */
export type ListenerConfig = BrokerConfig['listen'][number];
/** The settings of the destinations that match a pattern. */
export type DestinationPolicy = BrokerConfig['policies'][number];
/** One virtual topic rule. */
export type VirtualTopicConfig = BrokerConfig['virtualTopics'][number];
/** One network connector. */
export type NetworkConnectorConfig = BrokerConfig['networkConnectors'][number];

// Compiling a validator takes longer than the one run that it would speed up.
const ONE_RUN = { jitless: true };

/** The policy of a destination that matches no pattern. */
export function defaultPolicy(): DestinationPolicy {
  return policySchema.parse({ destinations: [] }, ONE_RUN);
}

function describeIssue({ path, message }: z.core.$ZodIssue): string {
  return path.length === 0 ? message : `${toDotPath(path)}: ${message}`;
}

/** The faults that lie between fields. */
function conflictsIn({ authentication, authorization, tls }: BrokerConfig): string[] {
  const faults: string[] = [];
  if (authorization && !authentication) {
    faults.push('authorization needs authentication, which gives users their groups');
  }
  const seen = new Set<string>();
  for (const { username } of authentication?.users ?? []) {
    if (seen.has(username)) faults.push(`the user ${username} is listed twice`);
    seen.add(username);
  }
  for (const part of ['key', 'cert', 'pfx', 'ca'] as const) {
    if (tls?.[part] && tls[`${part}File`]) faults.push(`tls: give ${part} or ${part}File, not both`);
  }
  return faults;
}

/** Checks a configuration and fills in its defaults. Throws INVALID_CONFIG, naming each fault. */
export function parseConfig(options: unknown = {}, source: string = 'the options'): BrokerConfig {
  const { data, error } = brokerSchema.safeParse(options, ONE_RUN);
  const faults = data ? conflictsIn(data) : error.issues.map(describeIssue);
  if (data && faults.length === 0) return data;
  throw invalidConfig(source, faults.join('; '), error);
}
