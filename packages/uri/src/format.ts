import { printable } from '@steadywire/errors';
import { formatHostPort } from './address.ts';
import { maskOptions, maskUrl } from './secrets.ts';
import { type ListenUri, nodesOf, type UriNode } from './tree.ts';

type Leaf = Exclude<UriNode, { members: unknown }> | ListenUri;

/** Writes a tree as a string that `parseUri` reads back to the same tree. It holds the password: log `displayUri`. */
export function formatUri(tree: UriNode | ListenUri): string {
  return write(tree, false);
}

/** Writes a tree for people to read, in errors and logs, with its secrets masked. */
export function displayUri(tree: UriNode | ListenUri): string {
  return printable(write(tree, true));
}

/** The leaves of a tree as `scheme://host:port`, in the order written and without options. */
export function endpoints(tree: UriNode): string[] {
  return nodesOf(tree).flatMap((node: UriNode) => ('members' in node ? [] : [endpoint(node, true)]));
}

/** A node's endpoints as one text. It holds no options or secrets, and two nodes with one name are the same. */
export function nameOf(node: UriNode): string {
  return endpoints(node).join();
}

function encode(text: string): string {
  return encodeURIComponent(text).replace(/[()']/g, (character: string) => `%${character.charCodeAt(0).toString(16)}`);
}

function endpoint(leaf: Leaf, masked: boolean): string {
  switch (leaf.kind) {
    case 'vm':
      return `vm://${encode(leaf.name)}`;
    case 'peer':
      return `peer://${encode(leaf.group)}`;
    case 'custom':
      return `${leaf.scheme}://${masked ? maskUrl(leaf.target) : leaf.target}`;
    default:
      return `${leaf.scheme}://${formatHostPort(leaf)}`;
  }
}

function writeAddress(node: UriNode | ListenUri, masked: boolean): string {
  const list = (nodes: readonly (UriNode | ListenUri)[]): string => nodes.map((each) => write(each, masked)).join(',');
  if ('members' in node) return `${node.scheme}:(${list(node.members)})`;
  if (node.kind === 'vm' && node.listeners.length > 0)
    return `vm:(broker:(${list(node.listeners)})/${encode(node.name)})`;
  const base = endpoint(node, masked);
  if (node.kind === 'peer' && node.name !== undefined) return `${base}/${encode(node.name)}`;
  if (node.kind === 'socket' && node.localAddress !== undefined) {
    return `${base}/${formatHostPort({ host: node.localAddress, port: node.localPort ?? 0 })}`;
  }
  return base;
}

function write(node: UriNode | ListenUri, masked: boolean): string {
  const query = Object.entries(masked ? maskOptions(node.options) : node.options)
    .filter(([, value]) => value !== undefined)
    .map(([name, value]) => `${encode(name)}=${masked ? value : encode(String(value))}`)
    .join('&');
  return `${writeAddress(node, masked)}${query && `?${query}`}`;
}
