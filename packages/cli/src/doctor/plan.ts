import { type BackoffPolicy, longestDelay } from '@steadywire/transports';
import * as uri from '@steadywire/uri';

const MAX_DELAYS_SHOWN = 16;

/** Settings by name, with secrets masked. */
export type Settings = Record<string, unknown>;

/** The waits between failed attempts. */
export interface Schedule {
  /** The longest that each can be, in milliseconds, up to where they stop growing. */
  readonly delays: number[];
  /** After how many failures it gives up. Absent if it never does. */
  readonly attempts?: number | undefined;
}

/** One transport of a stack. */
export interface Layer {
  readonly kind: uri.UriNode['kind'];
  /** A composite's scheme, or a leaf's address. */
  readonly name: string;
  /** The effective value of each option. */
  readonly options: Settings;
  /** The options that the string sets here, or hands down to here. */
  readonly written: string[];
  readonly backOff?: Schedule | undefined;
  readonly members?: Layer[] | undefined;
}

/** What a connection string becomes. */
export interface Plan {
  readonly uri: string;
  readonly client: Pick<Layer, 'options' | 'written'>;
  readonly stack: Layer;
  readonly noEffect: uri.IgnoredOption[];
}

export function planOf(tree: uri.UriNode): Plan {
  const client = settingsOf(uri.clientOptions(tree), tree);
  return { uri: uri.displayUri(tree), client, stack: layerOf(tree), noEffect: uri.ignoredOptions(tree) };
}

/** A composite's members, each with the options that it hands down. */
export function membersOf(node: uri.FailoverUri | uri.FanoutUri): uri.UriNode[] {
  return node.members.map((member) => uri.withNestedOptions(node, member));
}

function layerOf(node: uri.UriNode): Layer {
  const isComposite = 'members' in node;
  return {
    kind: node.kind,
    name: isComposite ? node.scheme : uri.nameOf(node),
    ...settingsOf(effectiveOptions(node), node),
    backOff: backOffOf(node),
    members: isComposite ? membersOf(node).map(layerOf) : undefined,
  };
}

function settingsOf(effective: object, node: uri.UriNode): Plan['client'] {
  const options = uri.maskOptions(effective);
  return { options, written: Object.keys(node.options).filter((name) => name in options) };
}

function effectiveOptions(node: uri.UriNode): object {
  switch (node.kind) {
    case 'socket':
      return uri.socketOptions(node);
    case 'failover':
      return uri.failoverOptions(node);
    case 'fanout':
      return uri.fanoutOptions(node);
    case 'multicast':
      return uri.multicastOptions(node);
    case 'dns':
      return uri.dnsOptions(node);
    case 'vm':
      return uri.vmOptions(node);
    case 'peer':
      return uri.peerOptions(node);
    case 'custom':
      return node.options;
  }
}

function backOffOf(node: uri.UriNode): Schedule | undefined {
  if (node.kind !== 'failover' && node.kind !== 'fanout') return undefined;
  const options = node.kind === 'failover' ? uri.failoverOptions(node) : uri.fanoutOptions(node);
  const limit = options.maxReconnectAttempts;
  const attempts = limit < 0 || (limit === 0 && node.kind === 'fanout') ? undefined : limit;
  return { delays: delaysOf(options, Math.min(MAX_DELAYS_SHOWN, attempts ?? MAX_DELAYS_SHOWN)), attempts };
}

function delaysOf(policy: BackoffPolicy, count: number): number[] {
  const delays = Array.from({ length: count }, (_, failures) => longestDelay(policy, failures + 1));
  return delays.slice(0, delays.indexOf(delays.at(-1) ?? 0) + 1);
}
