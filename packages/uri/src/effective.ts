import { isTlsScheme } from './address.ts';
import { CLIENT_OPTIONS, type ClientOptions } from './options/client.ts';
import {
  CACHE_OPTIONS,
  FAILOVER_OPTIONS,
  FANOUT_OPTIONS,
  type FailoverOptions,
  type FanoutOptions,
} from './options/composite.ts';
import type { Effective, OptionTable, Written } from './options/declare.ts';
import { DNS_OPTIONS, type DnsOptions, MULTICAST_OPTIONS, type MulticastOptions } from './options/discovery.ts';
import { PEER_OPTIONS, type PeerOptions, VM_OPTIONS, type VmOptions } from './options/embedded.ts';
import { findOption, NESTED_PREFIX } from './options/levels.ts';
import {
  LISTEN_OPTIONS,
  type ListenOptions,
  SOCKET_OPTIONS,
  type SocketOptions,
  TLS_OPTIONS,
} from './options/socket.ts';
import { conceal } from './secrets.ts';
import {
  type CustomUri,
  type DnsUri,
  type FailoverUri,
  type FanoutUri,
  type ListenUri,
  type MulticastUri,
  nodesOf,
  type PeerUri,
  type SocketUri,
  type UriNode,
  type VmUri,
} from './tree.ts';

function withDefaults<Table extends OptionTable>(table: Table, written: Written<Table>): Effective<Table> {
  const entries = Object.entries(table).map(([name, option]) => [name, written[name] ?? option.default]);
  return Object.fromEntries(entries);
}

/** The settings of a link, with defaults filled in. Apply `withNestedOptions` first. */
export function socketOptions(node: SocketUri): SocketOptions {
  return withDefaults(SOCKET_OPTIONS, node.options);
}

/** The settings of a listener, with defaults filled in. */
export function listenOptions(node: ListenUri): ListenOptions {
  return withDefaults(LISTEN_OPTIONS, node.options);
}

/** The settings of a failover, with defaults filled in. */
export function failoverOptions(node: FailoverUri): FailoverOptions {
  return conceal(withDefaults(FAILOVER_OPTIONS, { randomize: node.scheme !== 'masterslave', ...node.options }));
}

/** The settings of a fanout, with defaults filled in. */
export function fanoutOptions(node: FanoutUri): FanoutOptions {
  const minAckCount = Math.min(FANOUT_OPTIONS.minAckCount.default, fixedSize(node));
  return withDefaults(FANOUT_OPTIONS, { minAckCount, ...node.options });
}

/** How many targets a fanout has: a `static:` list counts in full, a failover as one, and an agent as unlimited. */
export function fixedSize(node: FanoutUri | FailoverUri): number {
  if ('updateURIsURL' in node.options) return Number.POSITIVE_INFINITY;
  return node.members.reduce((size: number, member: UriNode) => {
    if (member.kind === 'failover' && member.scheme === 'static') return size + fixedSize(member);
    return size + (['multicast', 'dns', 'custom'].includes(member.kind) ? Number.POSITIVE_INFINITY : 1);
  }, 0);
}

/** The settings of multicast discovery, with defaults filled in. */
export function multicastOptions({ host, port = 6155, options }: MulticastUri): MulticastOptions {
  return { ...withDefaults(MULTICAST_OPTIONS, options), address: host === 'default' ? '239.255.2.3' : host, port };
}

/** The settings of DNS discovery, with defaults filled in. */
export function dnsOptions(node: DnsUri): DnsOptions {
  return withDefaults(DNS_OPTIONS, node.options);
}

/** The settings of an in-process broker, with defaults filled in. */
export function vmOptions({ options }: VmUri): VmOptions {
  return withDefaults(VM_OPTIONS, { 'broker.persistent': 'broker.dataDirectory' in options, ...options });
}

/** The settings of a peer, with defaults filled in. */
export function peerOptions({ options }: PeerUri): PeerOptions {
  return withDefaults(PEER_OPTIONS, { 'broker.persistent': 'broker.dataDirectory' in options, ...options });
}

/** The settings of the connection as a whole, with defaults filled in and `jms.prefetchPolicy.all` applied. */
export function clientOptions(tree: UriNode): ClientOptions {
  const all = tree.options['jms.prefetchPolicy.all'];
  const cacheSizes = nodesOf(tree).flatMap((node: UriNode) => ('members' in node && node.options.maxCacheSize) || []);
  const ratio = tree.options['jms.maxInflatedDataSizeRatio'];
  return conceal({
    ...withDefaults(CLIENT_OPTIONS, {
      'jms.sendTimeout': tree.options['jms.requestTimeout'],
      'jms.maxInflatedSize': ratio && Math.min(Math.floor(ratio * leastFrameSize(tree)), Number.MAX_SAFE_INTEGER),
      'jms.prefetchPolicy.queuePrefetch': all,
      'jms.prefetchPolicy.queueBrowserPrefetch': all,
      'jms.prefetchPolicy.topicPrefetch': all,
      'jms.prefetchPolicy.durableTopicPrefetch': all,
      ...tree.options,
    }),
    maxCacheSize: cacheSizes.length > 0 ? Math.min(...cacheSizes) : CACHE_OPTIONS.maxCacheSize.default,
  });
}

function leastFrameSize(tree: UriNode): number {
  const written = nodesOf(tree)
    .flatMap((node: UriNode) => Object.entries(node.options))
    .flatMap(([name, value]) => (name.endsWith('wireFormat.maxFrameSize') ? Number(value) : []));
  return written.length > 0 ? Math.min(...written) : SOCKET_OPTIONS['wireFormat.maxFrameSize'].default;
}

/** Whether a node uses TLS. A composite does if any member does, and then so must each address that it learns. */
export function isSecure(node: UriNode | ListenUri): boolean {
  if (node.kind === 'socket' || node.kind === 'listener') return isTlsScheme(node.scheme);
  if (node.kind === 'dns') return dnsOptions(node).ssl;
  return 'members' in node && node.members.some(isSecure);
}

function handedDown(node: FailoverUri | FanoutUri | CustomUri): [string, unknown][] {
  if (node.kind === 'custom') return Object.entries(node.inherited ?? {});
  return Object.entries(node.options)
    .filter(([name]) => NESTED_PREFIX.test(name))
    .map(([name, value]) => [name.replace(NESTED_PREFIX, ''), value]);
}

/**
 * A member, listed or learned, with its parent's `nested.*` and `discovered.*` options. The member's own win.
 * A composite member keeps them as `nested.*`, and a plug-in's or an in-process address as `inherited`.
 */
export function withNestedOptions<Member extends UriNode>(
  parent: FailoverUri | FanoutUri | CustomUri,
  member: Member,
): Member {
  const node: UriNode = member;
  let inherited = handedDown(parent);
  if (node.kind === 'socket') {
    inherited = inherited.filter(([name]) => isSecure(node) || !(name in TLS_OPTIONS));
  } else if ('members' in node) {
    const own = new Map(handedDown(node));
    inherited = inherited.filter(([name]) => !own.has(name)).map(([name, value]) => [`nested.${name}`, value]);
  } else if (['custom', 'vm', 'peer'].includes(node.kind) && inherited.length > 0) {
    return conceal({ ...member, inherited: conceal(Object.fromEntries(inherited)) });
  } else {
    return member;
  }
  return { ...member, options: conceal({ ...Object.fromEntries(inherited), ...member.options }) };
}

/** An option that was written and has no effect. */
export interface IgnoredOption {
  readonly name: string;
  readonly reason: string;
}

/** The options in a tree that have no effect, each listed once. */
export function ignoredOptions(tree: UriNode | ListenUri): IgnoredOption[] {
  const nodes = tree.kind === 'listener' ? [tree] : nodesOf(tree);
  const found = new Map<string, IgnoredOption>();
  for (const node of nodes.flatMap<UriNode | ListenUri>((each) =>
    each.kind === 'vm' ? [each, ...each.listeners] : [each],
  )) {
    for (const name of Object.keys(node.options)) {
      const known = findOption('client', name) ?? (node.kind === 'custom' ? undefined : findOption(node.kind, name));
      if (known?.ignored) found.set(name, { name, reason: known.ignored });
    }
  }
  return [...found.values()];
}
