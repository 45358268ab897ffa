import type { Duplex } from 'node:stream';
import { messageOf, printable, SteadywireError } from '@steadywire/errors';
import type { Frame } from '@steadywire/openwire';
import {
  type CustomUri,
  type FailoverUri,
  failoverOptions,
  isSecure,
  nameOf,
  nodesOf,
  type PeerUri,
  parseUri,
  type SocketUri,
  type UriNode,
  type VmUri,
  withNestedOptions,
} from '@steadywire/uri';
import { DirectTransport } from './direct/direct-transport.ts';
import { FailoverTransport } from './failover/failover-transport.ts';
import { FanoutTransport, NO_TRANSACTIONS } from './fanout/fanout-transport.ts';
import type { Identity } from './identity.ts';
import type { Tracer } from './link/link.ts';
import { type Endpoint, socketEndpoint, type TlsSource } from './link/socket.ts';
import type { Plugins } from './plugins.ts';
import type { Transport } from './transport.ts';

/** Opens a stream to a broker in this process, which is the caller's to use until the signal aborts. */
export type OpenEmbedded = (node: VmUri | PeerUri, signal: AbortSignal) => Promise<Duplex>;

/** What every layer of a stack shares, beyond what its connection string says. */
export interface StackContext {
  readonly identity: Identity;
  readonly tls?: TlsSource | undefined;
  /** Whether many pending sends may share one transaction. */
  readonly groupCommit: boolean;
  /** The most bytes of sends that may await a response on one connection. */
  readonly maxCacheSize: number;
  /** Sees the frames of each address that has `trace=true`. A ConnectionInfo holds the password. */
  readonly trace?: ((uri: string, direction: 'sent' | 'received', frame: Frame) => void) | undefined;
  /** Whether discovered addresses must use TLS. They must anyway in a composite of which any part does. */
  readonly requireTls?: boolean | undefined;
  readonly plugins?: Plugins | undefined;
  /** Passed in, because the broker depends on this package. */
  readonly openEmbedded?: OpenEmbedded | undefined;
}

/** Both ends share one event loop, so silence proves nothing, and `waitForStart` is the only limit. */
const IN_PROCESS: SocketUri['options'] = { useInactivityMonitor: false, connectionTimeout: 0 };

/** Turns a parsed connection string into a stack of transports. Nothing is opened until `connect`. */
export function createStack(node: UriNode, context: StackContext): Transport {
  const discovery = { plugins: context.plugins, requireTls: context.requireTls || isSecure(node) };
  const build = (member: UriNode): Transport => createStack(member, { ...context, ...discovery });
  const { openEmbedded } = context;
  switch (node.kind) {
    case 'socket':
      return createLeaf(socketEndpoint(node, context.tls), context);
    case 'failover':
      return new FailoverTransport(withListLifted(node), build, discovery);
    case 'fanout':
      return new FanoutTransport(node, build, discovery, context.identity);
    case 'custom':
      return createFromPlugin(node, context);
    case 'vm':
    case 'peer':
      if (!openEmbedded) throw unsupported(node);
      return createLeaf(
        streamEndpoint(node, { ...IN_PROCESS, ...node.inherited }, (signal) => openEmbedded(node, signal)),
        context,
      );
    default:
      throw unsupported(node);
  }
}

/** The error for a transaction over this stack, if it can have none. */
export function whyNoTransactions(node: UriNode): SteadywireError | undefined {
  return nodesOf(node).some(({ kind }) => kind === 'fanout') ? NO_TRANSACTIONS : undefined;
}

/** The bottom of a stack: the transport to one broker. */
function createLeaf(endpoint: Endpoint, { identity, groupCommit, maxCacheSize, trace }: StackContext): Transport {
  const tracer: Tracer | undefined = endpoint.isTraced ? trace?.bind(undefined, endpoint.uri) : undefined;
  return new DirectTransport(endpoint, identity, { groupCommit, maxCacheSize, trace: tracer });
}

/** `discovery:(static:(a,b))` is one failover over a and b. As two, the outer one's options would never come into play. */
function withListLifted(node: FailoverUri): FailoverUri {
  const [list, ...others] = node.members;
  const isList = list?.kind === 'failover' && (list.scheme === 'static' || list.scheme === 'masterslave');
  if (!isList || others.length > 0) return node;
  const options = { ...list.options, randomize: failoverOptions(list).randomize, ...node.options };
  return withListLifted({ ...node, members: list.members, options });
}

function createFromPlugin(node: CustomUri, context: StackContext): Transport {
  const { plugins = {} } = context;
  const plugin = plugins[node.scheme];
  if (plugin && 'open' in plugin) {
    return createLeaf(
      streamEndpoint(node, node.inherited ?? {}, (signal) => plugin.open(node, signal)),
      context,
    );
  }
  if (!plugin || !('createTransport' in plugin)) throw unsupported(node);
  const customSchemes = Object.keys(plugins);
  return plugin.createTransport(node, (uri) => {
    const tree = parseUri(uri, { customSchemes });
    assertNoClientOptions(tree, node);
    return createStack(withNestedOptions(node, tree), context);
  });
}

/** The client has read its options by the time that a plug-in builds a stack, so these could have no effect. */
function assertNoClientOptions(tree: UriNode, { scheme }: CustomUri): void {
  const names = nodesOf(tree).flatMap(({ kind, options }) =>
    Object.keys(options).filter((name) => name.startsWith('jms.') || (kind !== 'custom' && name === 'maxCacheSize')),
  );
  if (names.length === 0) return;
  const problem = `${scheme}:// gave ${names.join(', ')} to build, which takes no options of the whole client`;
  throw new SteadywireError('UNSUPPORTED', `${problem}; give them to connect`);
}

/** OpenWire over any byte stream, with the settings that a socket would have. */
function streamEndpoint(
  node: UriNode,
  options: SocketUri['options'],
  open: (signal: AbortSignal) => Duplex | Promise<Duplex>,
): Endpoint {
  const uri = printable(nameOf(node));
  return {
    ...socketEndpoint({ kind: 'socket', scheme: 'tcp', host: '', port: 0, options }),
    uri,
    async open(signal) {
      try {
        return await open(signal);
      } catch (cause) {
        const code = cause instanceof SteadywireError ? cause.code : 'CONNECT_FAILED';
        throw new SteadywireError(code, `${uri}: ${messageOf(cause)}`, { cause });
      }
    },
  };
}

function unsupported({ scheme }: UriNode): SteadywireError {
  return new SteadywireError('UNSUPPORTED', `${scheme}:// cannot be used as a transport here`);
}
