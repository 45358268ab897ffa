import { isIP } from 'node:net';
import { isSocketScheme, isTlsScheme, readHostAndPort, readHostPort, type SocketScheme } from './address.ts';
import { invalid, quote } from './errors.ts';
import type { Level } from './options/declare.ts';
import { findOption } from './options/levels.ts';
import { LISTEN_TLS_OPTIONS, TLS_OPTIONS } from './options/socket.ts';
import { assignOptions, type Options, type Pair, type Scope, splitQuery } from './query.ts';
import { type Part, refuseBareList, splitScheme } from './scheme.ts';
import { conceal } from './secrets.ts';
import { cut, decode, refusePlaceholder, splitGroup, splitMembers } from './syntax.ts';
import type { CustomUri, DnsUri, ListenUri, MulticastUri, PeerUri, SocketUri, VmUri } from './tree.ts';

/** What the parser knows of a part's surroundings. */
export interface Context {
  /** The enclosing composites that have no parentheses, and so share this part's query; innermost first. */
  readonly sharing: readonly Scope[];
  /** Gathers the `jms.*` options of the whole string, one entry for each place that has some. */
  readonly client: Options[];
}

/** Reads a node's query: keeps its own options, and passes the others on to where they belong. */
export function readOptions(level: Level, pairs: readonly Pair[], context: Context, place?: string): Options {
  const own: Scope = { level, options: conceal({}), place };
  const client: Scope = { level: 'client', options: {} };
  assignOptions(pairs, [own, ...context.sharing, client]);
  context.client.push(client.options);
  return own.options;
}

/** Splits `//authority/path?query`. */
function splitLeaf({ scheme, rest, hasSlashes }: Part): { authority: string; path: string; pairs: Pair[] } {
  if (!hasSlashes && scheme !== 'vm') throw invalid(`"//" is missing after ${quote(`${scheme}:`)}`);
  const [address, query] = cut(rest, '?');
  const afterUser = address.slice(address.lastIndexOf('@') + 1);
  refusePlaceholder(address, 'value');
  refusePlaceholder(afterUser, 'address');
  refuseBareList(afterUser);
  if (afterUser.includes(';'))
    throw invalid(`${quote(afterUser)} holds ";"; commas separate addresses, and options follow ?`);
  if (afterUser.includes('&'))
    throw invalid(`${quote(cut(afterUser, '&')[0])} is followed by &; the first option follows ?`);
  if (/\s/.test(afterUser)) throw invalid(`${quote(afterUser)} holds a space or a line break; is a comma missing?`);
  const [authority, path = ''] = cut(address, '/');
  return { authority, path: path.replace(/\/$/, ''), pairs: splitQuery(query) };
}

function refusePath(scheme: string, path: string): void {
  if (path !== '') throw invalid(`${scheme}:// takes no path such as ${quote(`/${path}`)}`);
}

function refuseTlsOptions(scheme: SocketScheme, options: Options, tlsOnly: object): void {
  const name = Object.keys(tlsOnly).find((candidate: string) => candidate in options);
  if (name && !isTlsScheme(scheme))
    throw invalid(`option ${quote(name)} needs TLS, which ${scheme}:// does not use; write ssl://`);
}

function readName(text: string): string {
  if (/[(),@]/.test(text)) throw invalid(`${quote(text)} is not a valid name for a broker or a group`);
  return decode(text);
}

/** Reads `tcp://user:password@host:port/localAddress:localPort?options`. */
export function readSocket(scheme: SocketScheme, part: Part, context: Context): SocketUri {
  const { authority, path, pairs } = splitLeaf(part);
  const at = authority.lastIndexOf('@');
  if (at > 0) {
    const [user, password] = cut(authority.slice(0, at), ':');
    context.client.push({ 'jms.userName': decode(user) });
    if (password !== undefined) context.client.push({ 'jms.password': decode(password) });
  }
  const remote = readHostAndPort(authority.slice(at + 1));
  if (!path.includes(':')) refusePath(scheme, path);
  const local = path === '' ? undefined : readHostAndPort(path, 0);
  const options = readOptions('socket', pairs, context);
  refuseTlsOptions(scheme, options, TLS_OPTIONS);
  return {
    kind: 'socket',
    scheme,
    ...remote,
    ...(local && { localAddress: local.host, localPort: local.port }),
    options,
  };
}

/** Reads the address of a broker's listener. */
export function readListener(text: string): ListenUri {
  const part = splitScheme(text);
  const { scheme } = part;
  if (!isSocketScheme(scheme)) throw invalid(`a broker listens on tcp, ssl, nio or auto, not on ${quote(scheme)}`);
  const { authority, path, pairs } = splitLeaf(part);
  if (authority.includes('@')) throw invalid("a listener's address takes no user or password");
  const address = readHostAndPort(authority, 0);
  refusePath(scheme, path);
  const options: Options = {};
  assignOptions(pairs, [{ level: 'listener', options }]);
  refuseTlsOptions(scheme, options, LISTEN_TLS_OPTIONS);
  return { kind: 'listener', scheme, ...address, options };
}

/** Reads `multicast://default` or `multicast://address:port`. */
export function readMulticast(part: Part, context: Context): MulticastUri {
  const { authority, path, pairs } = splitLeaf(part);
  const address = readHostPort(authority);
  const host = address.host.toLowerCase();
  refusePath('multicast', path);
  if (host !== 'default' && !(isIP(host) && /^(22[4-9]\.|23\d\.|ff\w\w:)/.test(host))) {
    throw invalid(
      `${quote(address.host)} is not a multicast address; to name a group, write multicast://default?group=NAME`,
    );
  }
  return {
    kind: 'multicast',
    scheme: 'multicast',
    ...address,
    host,
    options: readOptions('multicast', pairs, context),
  };
}

/** Reads `dns://name:port` or `dns+srv://name`. */
export function readDns(scheme: DnsUri['scheme'], part: Part, context: Context): DnsUri {
  const { authority, path, pairs } = splitLeaf(part);
  const address = scheme === 'dns' ? readHostAndPort(authority) : readHostPort(authority);
  refusePath(scheme, path);
  if (isIP(address.host)) throw invalid(`${scheme}:// takes a name to look up, not the address ${quote(address.host)}`);
  if (scheme === 'dns+srv' && 'port' in address)
    throw invalid('dns+srv:// takes no port, since SRV records carry their own');
  return { kind: 'dns', scheme, ...address, options: readOptions('dns', pairs, context) };
}

/** Reads `vm://name` or `vm:(broker:(listeners)/name?brokerOptions)?options`. */
export function readVm(part: Part, context: Context): VmUri {
  const outer = splitGroup(part.rest);
  if (!outer && !/^broker:\s*(\/\/)?\(/i.test(part.rest)) {
    const { authority, path, pairs } = splitLeaf(part);
    refusePath('vm', path);
    const name = readName(authority.replace(/:\d+$/, '')) || 'localhost';
    return { kind: 'vm', scheme: 'vm', name, listeners: [], options: readOptions('vm', pairs, context) };
  }

  const broker = splitScheme(outer?.inside ?? part.rest);
  const group = broker.scheme === 'broker' ? splitGroup(broker.rest) : undefined;
  const [path, brokerQuery] = cut(group?.after ?? '', '?');
  if (!group || !/^(\/|$)/.test(path)) throw invalid('write vm://name or vm:(broker:(tcp://host:port)/name)');
  const options = readOptions('vm', [...splitQuery(brokerQuery), ...pairsAfterGroup(outer?.after ?? '')], context);
  const name = readName(path.slice(1)) || String(options['broker.brokerName'] || 'localhost');
  if (options['broker.brokerName'] === name && path.length <= 1) delete options['broker.brokerName'];
  return { kind: 'vm', scheme: 'vm', name, listeners: splitMembers(group.inside, true).map(readListener), options };
}

/** Reads `peer://group/name`. */
export function readPeer(part: Part, context: Context): PeerUri {
  const { authority, path, pairs } = splitLeaf(part);
  if (authority === '') throw invalid('peer:// needs a group, as in peer://group/name');
  const options = readOptions('peer', pairs, context);
  return { kind: 'peer', scheme: 'peer', group: readName(authority), ...(path && { name: readName(path) }), options };
}

/** Reads an address that a plug-in interprets. Of its options, only those with `jms.` or the like are the client's. */
export function readCustom({ scheme, rest }: Part, context: Context): CustomUri {
  const [target, query] = cut(rest, '?');
  const own: [string, string][] = [];
  const shared: Pair[] = [];
  for (const [name, value] of splitQuery(query)) {
    const isClients = /^jms\./i.test(name) || (name.includes('.') && findOption('client', name));
    if (isClients || context.sharing.some(({ level }: Scope) => findOption(level, name))) shared.push([name, value]);
    else own.push([decode(name), decode(value ?? '')]);
  }
  context.client.push(readOptions('client', shared, context));
  return conceal({ kind: 'custom', scheme, target, options: conceal(Object.fromEntries(own)) });
}

/** Reads what follows a closing parenthesis, which can only be a query. */
export function pairsAfterGroup(after: string): Pair[] {
  const [stray, query] = cut(after, '?');
  if (stray === '' || stray === '/') return splitQuery(query);
  throw invalid(`${quote(cut(stray, '=')[0])} follows a closing parenthesis; only ?options may stand there`);
}
