/** A datagram is UTF-8 text with no terminator: `<group>.ActiveMQ-4.<alive|dead>.%<broker name>%<address>`. */
const NOTICE = /^(alive|dead)\.%[^%]*%(.+)$/s;
const MAX_DATAGRAM_SIZE = 8192;

/** What a broker says of itself. */
export interface Notice {
  readonly state: 'alive' | 'dead';
  readonly address: string;
}

function prefixOf(group: string): string {
  return `${group}.ActiveMQ-4.`;
}

/** The address is a broker's identity. Java writes `localhost` for every name, and reads none. */
export function encodeNotice(group: string, { state, address }: Notice): string {
  return `${prefixOf(group)}${state}.%localhost%${address}`;
}

/** Undefined for a datagram that is malformed, or meant for another group. */
export function decodeNotice(group: string, datagram: Buffer): Notice | undefined {
  if (datagram.length > MAX_DATAGRAM_SIZE) return undefined;
  const [text, prefix] = [datagram.toString(), prefixOf(group)];
  const [, state, address] = (text.startsWith(prefix) && NOTICE.exec(text.slice(prefix.length))) || [];
  return address === undefined ? undefined : { state: state as Notice['state'], address };
}
