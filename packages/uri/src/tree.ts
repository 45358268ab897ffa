import type { SocketScheme } from './address.ts';
import type { CLIENT_OPTIONS } from './options/client.ts';
import type { FAILOVER_OPTIONS, FANOUT_OPTIONS } from './options/composite.ts';
import type { OptionTable, OptionValue, Written } from './options/declare.ts';
import type { DNS_OPTIONS, MULTICAST_OPTIONS } from './options/discovery.ts';
import type { PEER_OPTIONS, VM_OPTIONS } from './options/embedded.ts';
import type { LISTEN_OPTIONS, SOCKET_OPTIONS } from './options/socket.ts';

/** The options written on a node, under their canonical names. Only the root holds the `jms.*` ones. */
type NodeOptions<Table extends OptionTable> = Written<Table> & Written<typeof CLIENT_OPTIONS>;

/** The socket options that a composite hands to its members. */
type NestedOptions = { readonly [name: `${'nested' | 'discovered'}.${string}`]: OptionValue };

/** One broker, reached over TCP or TLS. */
export interface SocketUri {
  readonly kind: 'socket';
  readonly scheme: SocketScheme;
  /** A name or an IP address; IPv6 comes without brackets. */
  readonly host: string;
  readonly port: number;
  /** The local end to bind, from `tcp://host:port/localAddress:localPort`. */
  readonly localAddress?: string;
  readonly localPort?: number;
  /** The name that its certificate must bear, where `host` was found by looking that name up. */
  readonly serverName?: string;
  readonly options: NodeOptions<typeof SOCKET_OPTIONS>;
}

/** Several members, of which one is in use at a time. */
export interface FailoverUri {
  readonly kind: 'failover';
  readonly scheme: 'failover' | 'static' | 'masterslave' | 'discovery';
  readonly members: readonly UriNode[];
  readonly options: NodeOptions<typeof FAILOVER_OPTIONS> & NestedOptions;
}

/** Several members, all in use at once. */
export interface FanoutUri {
  readonly kind: 'fanout';
  readonly scheme: 'fanout';
  readonly members: readonly UriNode[];
  readonly options: NodeOptions<typeof FANOUT_OPTIONS> & NestedOptions;
}

/** The brokers that announce themselves by UDP multicast. */
export interface MulticastUri {
  readonly kind: 'multicast';
  readonly scheme: 'multicast';
  /** `default` or a multicast address. `multicastOptions` gives the address and port to use. */
  readonly host: string;
  readonly port?: number;
  readonly options: NodeOptions<typeof MULTICAST_OPTIONS>;
}

/** The brokers behind a name's A and AAAA records (`dns`), or its SRV records (`dns+srv`). */
export interface DnsUri {
  readonly kind: 'dns';
  readonly scheme: 'dns' | 'dns+srv';
  /** The name to look up. */
  readonly host: string;
  /** Present for `dns` alone, since SRV records carry their own ports. */
  readonly port?: number;
  readonly options: NodeOptions<typeof DNS_OPTIONS>;
}

/** A broker in this process. */
export interface VmUri {
  readonly kind: 'vm';
  readonly scheme: 'vm';
  readonly name: string;
  /** The addresses of `vm:(broker:(...))`; otherwise empty. */
  readonly listeners: readonly ListenUri[];
  readonly options: NodeOptions<typeof VM_OPTIONS>;
  /** The `nested.*` options of the composites around it, without the prefix. */
  readonly inherited?: Written<typeof SOCKET_OPTIONS>;
}

/** A broker in this process that bridges to the others of its group. */
export interface PeerUri {
  readonly kind: 'peer';
  readonly scheme: 'peer';
  readonly group: string;
  /** Absent when the name is to be generated. */
  readonly name?: string;
  readonly options: NodeOptions<typeof PEER_OPTIONS>;
  /** The `nested.*` options of the composites around it, without the prefix. */
  readonly inherited?: Written<typeof SOCKET_OPTIONS>;
}

/** An address in one of the `customSchemes`, left for a plug-in to interpret. */
export interface CustomUri {
  /** Tells it from the built-in kinds of address. */
  readonly kind: 'custom';
  /** In lower case. */
  readonly scheme: string;
  /** The text between `scheme://` and `?`, as written. */
  readonly target: string;
  /** The plug-in's own options are decoded text, and unchecked. */
  readonly options: Readonly<Record<string, OptionValue>> & Written<typeof CLIENT_OPTIONS>;
  /** The `nested.*` options of the composites around it, without the prefix. */
  readonly inherited?: Written<typeof SOCKET_OPTIONS>;
}

/** A connection string, or one part of it. */
export type UriNode = SocketUri | FailoverUri | FanoutUri | MulticastUri | DnsUri | VmUri | PeerUri | CustomUri;

/** An address on which a broker listens. */
export interface ListenUri {
  readonly kind: 'listener';
  readonly scheme: SocketScheme;
  readonly host: string;
  /** 0 asks for any free port. */
  readonly port: number;
  readonly options: Written<typeof LISTEN_OPTIONS>;
}

/** A node and all below it, parents first. */
export function nodesOf(node: UriNode): UriNode[] {
  return 'members' in node ? [node, ...node.members.flatMap(nodesOf)] : [node];
}
