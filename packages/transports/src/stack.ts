import { SteadywireError } from '@steadywire/errors';
import type { Frame } from '@steadywire/openwire';
import type { UriNode } from '@steadywire/uri';
import { FailoverTransport } from './failover/failover-transport.ts';
import { GroupCommitTransport } from './group-commit/group-commit-transport.ts';
import type { Identity } from './identity.ts';
import { DirectTransport, type Endpoint } from './link/direct-transport.ts';
import type { Tracer } from './link/link.ts';
import { socketEndpoint } from './link/socket.ts';
import type { TlsOptions } from './link/tls.ts';
import type { Transport } from './transport.ts';

/** What every layer of a stack shares, beyond what its connection string says. */
export interface StackContext {
  readonly identity: Identity;
  readonly tls?: TlsOptions | undefined;
  /** Whether many pending sends may share one transaction. */
  readonly groupCommit: boolean;
  /** Sees the frames of each address that has `trace=true`. A ConnectionInfo holds the password. */
  readonly trace?: ((uri: string, direction: 'sent' | 'received', frame: Frame) => void) | undefined;
}

/** Turns a parsed connection string into a stack of transports. Nothing is opened until `connect`. */
export function createStack(node: UriNode, context: StackContext): Transport {
  switch (node.kind) {
    case 'socket':
      return createLeaf(socketEndpoint(node, context.tls), context);
    case 'failover':
      return new FailoverTransport(node, (member) => createStack(member, context));
    default:
      throw new SteadywireError('UNSUPPORTED', `${node.scheme}: is not a transport that this client has`);
  }
}

/** The bottom of a stack: the transport to one broker. */
export function createLeaf(endpoint: Endpoint, { identity, groupCommit, trace }: StackContext): Transport {
  const tracer: Tracer | undefined = endpoint.isTraced ? trace?.bind(undefined, endpoint.uri) : undefined;
  return new GroupCommitTransport((who) => new DirectTransport(endpoint, who, tracer), identity, groupCommit);
}
