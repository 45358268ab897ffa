import { isSocketScheme, isTlsScheme } from './address.ts';
import { fromArtemisForm, refuseAmqp } from './artemis.ts';
import { fanoutOptions, fixedSize } from './effective.ts';
import { invalid, quote } from './errors.ts';
import {
  type Context,
  pairsAfterGroup,
  readCustom,
  readDns,
  readListener,
  readMulticast,
  readOptions,
  readPeer,
  readSocket,
  readVm,
} from './leaves.ts';
import { findOption } from './options/levels.ts';
import { type Options, type Pair, type Scope, splitQuery } from './query.ts';
import { explainScheme, type Part, refuseBareList, splitScheme } from './scheme.ts';
import { conceal, withoutLeaks } from './secrets.ts';
import { checkParentheses, cut, decode, MAX_URI_DEPTH, normalise, splitGroup, splitMembers } from './syntax.ts';
import type { FailoverUri, FanoutUri, ListenUri, MulticastUri, SocketUri, UriNode } from './tree.ts';

/** Settings for `parseUri`. */
export interface ParseOptions {
  /** Schemes to accept besides the built-in ones. Each gives a `CustomUri`. */
  readonly customSchemes?: Iterable<string>;
}

interface TreeContext extends Context {
  readonly customSchemes: readonly string[];
  readonly depth: number;
}

/**
 * Reads a connection string into a tree. It does no I/O.
 * @throws A `SteadywireError` with the code `INVALID_URI`, which names the faulty part and holds no password.
 */
export function parseUri(text: string, { customSchemes = [] }: ParseOptions = {}): UriNode {
  const schemes = [...customSchemes].map((scheme: string) => scheme.toLowerCase());
  const { root, client } = withoutLeaks(normalise(text), (clean: string) => {
    const context: TreeContext = { sharing: [], client: [], customSchemes: schemes, depth: 0 };
    refuseAmqp(clean);
    return { root: readRoot(fromArtemisForm(clean), context), client: context.client };
  });
  Object.assign(root.options, mergeClientOptions(client));
  return root;
}

/** Reads the address of a broker's listener, as `activemq.xml` has it. Port 0 asks for any free port. */
export function parseListenUri(text: string): ListenUri {
  return withoutLeaks(normalise(text), readListener);
}

/** Reads the `multicast://` address at which a broker announces itself. */
export function parseMulticastUri(text: string): MulticastUri {
  return withoutLeaks(normalise(text), (clean: string) => {
    const part = splitScheme(clean);
    if (part.scheme !== 'multicast') throw invalid(`expected multicast://, not ${quote(part.scheme)}`);
    return readMulticast(part, { sharing: [], client: [] });
  });
}

/**
 * Reads an address that came from the network, and so is not trusted. Only its scheme, host and port are kept.
 * @throws For anything but a socket, and for one without TLS when `requireTls` is set.
 */
export function parseLearnedAddress(text: string, { requireTls }: { readonly requireTls: boolean }): SocketUri {
  const { scheme, host, port } = withoutLeaks(cut(normalise(text), '?')[0], (clean: string) => {
    const part = splitScheme(clean);
    if (!isSocketScheme(part.scheme)) throw invalid(`an address from the network cannot use ${quote(part.scheme)}`);
    if (requireTls && !isTlsScheme(part.scheme))
      throw invalid(`an address from the network cannot drop TLS for ${part.scheme}://`);
    return readSocket(part.scheme, part, { sharing: [], client: [] });
  });
  return { kind: 'socket', scheme, host, port, options: {} };
}

function readRoot(text: string, context: TreeContext): UriNode {
  checkParentheses(text);
  const root = readNode(text, context);
  if (root.kind === 'socket') refuseBareList(text);
  if (root.kind === 'multicast' || root.kind === 'dns') {
    throw invalid(`${root.scheme}:// only finds brokers; write discovery:(${root.scheme}://...)`);
  }
  return root;
}

function readNode(text: string, context: TreeContext): UriNode {
  const part = splitScheme(text);
  const { scheme } = part;
  if (isSocketScheme(scheme)) return readSocket(scheme, part, context);
  switch (scheme) {
    case 'failover':
    case 'static':
    case 'masterslave':
    case 'discovery':
      return readFailover(scheme, part, context);
    case 'simple':
      return readFailover('static', part, context);
    case 'fanout':
      return readFanout(part, context);
    case 'multicast':
      return readMulticast(part, context);
    case 'dns':
    case 'dns+srv':
      return readDns(scheme, part, context);
    case 'vm':
      return readVm(part, context);
    case 'peer':
      return readPeer(part, context);
    default:
      if (context.customSchemes.includes(scheme)) return readCustom(part, context);
      throw invalid(explainScheme(scheme));
  }
}

function readFailover(scheme: FailoverUri['scheme'], part: Part, context: TreeContext): FailoverUri {
  return { kind: 'failover', scheme, ...readComposite('failover', part, context) };
}

function readFanout(part: Part, context: TreeContext): FanoutUri {
  const node: FanoutUri = { kind: 'fanout', scheme: 'fanout', ...readComposite('fanout', part, context) };
  const { minAckCount } = fanoutOptions(node);
  const size = fixedSize(node);
  if (minAckCount > size) throw invalid(`minAckCount=${minAckCount} can never be met by a fanout to ${size}`);
  return node;
}

function readComposite(
  level: 'failover' | 'fanout',
  { scheme, rest }: Part,
  context: TreeContext,
): { members: UriNode[]; options: Options } {
  const depth = context.depth + 1;
  if (depth > MAX_URI_DEPTH) throw invalid(`it is nested deeper than the limit of ${MAX_URI_DEPTH} levels`);
  const group = splitGroup(rest.startsWith('?') ? `()${rest}` : rest);
  const pairs = pairsAfterGroup(group?.after ?? '').flatMap((pair: Pair) => withMemberPrefix(pair, level, scheme));
  const options = group ? readOptions(level, pairs, context, `${scheme}:(...)`) : conceal({});
  const sharing: Scope[] = group ? [] : [{ level, options }, ...context.sharing];
  const members = splitMembers(group?.inside ?? rest, group !== undefined).map((member: string) =>
    readNode(member, { ...context, sharing, depth }),
  );
  if (members.length === 0 && !('updateURIsURL' in options))
    throw invalid(`the list of ${scheme}:(...) is empty; it needs an address`);
  return { members, options };
}

/** Java has two more ways to write options for a composite's members. Both become the prefixed form. */
function withMemberPrefix([name, value]: Pair, level: 'failover' | 'fanout', scheme: string): Pair[] {
  if (name.toLowerCase() === 'nestedextraqueryoptions') {
    return splitQuery(decode(value ?? '')).map(([inner, text]: Pair) => [`nested.${inner}`, text]);
  }
  // Java refuses an address's option on failover:, but takes it on these two.
  const isLenient = scheme === 'discovery' || scheme === 'fanout';
  const isForMembers = isLenient && !findOption(level, name) && findOption('socket', name);
  return [[isForMembers ? `discovered.${name}` : name, value]];
}

/** One connection has one value of each `jms.*` option, wherever it is written. */
function mergeClientOptions(places: readonly Options[]): Options {
  const merged: Options = {};
  for (const [name, value] of places.flatMap(Object.entries)) {
    if (name in merged && merged[name] !== value) {
      throw invalid(`${name} is given conflicting values, but one holds for the whole connection`);
    }
    merged[name] = value;
  }
  return merged;
}
