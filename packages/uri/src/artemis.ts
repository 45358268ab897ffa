// The connection strings of Artemis's own Java client, which are rewritten as Classic's and then parsed as those.
import { invalid, quote } from './errors.ts';
import { cut } from './syntax.ts';

type Pair = readonly [name: string, value: string];

/** By lower-case name, what each option is called on an address, and on the failover. */
const ON_ADDRESS = new Map([
  ['verifyhost', 'verifyHostName'],
  ['user', 'jms.userName'],
  ['clientid', 'jms.clientID'],
  ['connect-timeout-millis', 'connectionTimeout'],
  ['connectionttl', 'wireFormat.maxInactivityDuration'],
]);
const ON_FAILOVER = new Map([
  ['reconnectattempts', 'maxReconnectAttempts'],
  ['initialconnectattempts', 'startupMaxReconnectAttempts'],
  ['retryinterval', 'initialReconnectDelay'],
  ['retryintervalmultiplier', 'backOffMultiplier'],
  ['maxretryinterval', 'maxReconnectDelay'],
]);
const NO_EFFECT = /^(name|type|blockOn\w+|confirmationWindowSize|minLargeMessageSize|clientFailureCheckPeriod)$/i;
/** Each is refused with its advice, unless it is false. */
const REFUSED = new Map([
  ['calltimeout', 'use jms.sendTimeout, or the timeout option of a call'],
  ['trustall', 'give the certificate to trust as trustStorePath'],
  ['snihost', 'use the tls option of connect()'],
  ['httpenabled', "use an acceptor's plain or TLS port"],
  ['httpupgradeenabled', "use an acceptor's plain or TLS port"],
  ['preacknowledge', 'a message is acknowledged only after its handler'],
]);
/** An address with one of these is in Artemis's form. Classic's strings have none of them. */
const TELLTALE =
  /[?&;](sslEnabled|ha|(re|initial)connectAttempts|(max)?retryInterval\w*|connectionTTL|consumerWindowSize|callTimeout|verifyHost|user|blockOn\w+|confirmationWindowSize|minLargeMessageSize|clientFailureCheckPeriod|connect-timeout-millis|trustAll|preAcknowledge)=/i;

/** Gives any other string back as it is. */
export function fromArtemisForm(text: string): string {
  const [, inside, after = ''] = /^\((tcp:\/\/[^()]*)\)(?:\?(.*))?$/is.exec(text) ?? [];
  const isAddress = /^tcp:\/\/(?![^?]*,)/i.test(text) && (TELLTALE.test(text) || /#tcp:\/\//i.test(text));
  if (inside === undefined && !isAddress) return text;

  const members = (inside ?? text).split(/\s*[,#]\s*(?=[a-z+]+:\/\/)/i).map((member: string) => {
    const [address, query = ''] = cut(member, '?');
    return { address, pairs: splitPairs(query) };
  });
  // Artemis applies the options after the bracket, and those of the first address, to every address.
  const shared = [...(members[0]?.pairs ?? []), ...splitPairs(after)];
  const all = [...shared, ...members.flatMap(({ pairs }) => pairs)];
  if (members.length === 1 && isOn(all, 'ha'))
    throw invalid(
      'ha=true needs the backups listed too, as OpenWire is never told of them; write (tcp://a:61616,tcp://b:61616)',
    );
  // A backup must never be dialled in the clear because the option was written on another address.
  const isTls = isOn(all, 'sslEnabled');
  const addresses = members.map(({ address, pairs }) => {
    const options = [...shared, ...pairs].flatMap(forAddress);
    return withQuery(isTls ? address.replace(/^tcp:/i, 'ssl:') : address, options);
  });
  const failover = all.flatMap(([name, value]: Pair): Pair[] => {
    const ours = ON_FAILOVER.get(name.toLowerCase());
    return ours ? [[ours, value]] : [];
  });
  const isAlone = inside === undefined && addresses.length === 1 && failover.length === 0;
  return isAlone ? addresses.join() : withQuery(`failover:(${addresses.join()})`, failover);
}

/** Refuses a string of Qpid JMS or rhea. It cannot be mapped: its port may take only AMQP, or belong to a router. */
export function refuseAmqp(text: string): void {
  if (!/^(failover:[/(\s]*)?amqps?:\/\//i.test(text)) return;
  const addresses = [
    ...text.matchAll(/amqp(s?):\/\/(?:[^\s,?]*@)?([\w.-]+|\[[\da-f:]+\])(?=(?::\d+)?(?:$|[,)?/]))/gi),
  ].map(([, secure, host]) => (secure ? `ssl://${host}:61617` : `tcp://${host}:61616`));
  // Without a clean split, what looks like a host may be part of a password.
  if (addresses.length === 0 || text.split('@').length > addresses.length + 1 || /[,?][^:]*@/.test(text)) return;
  const likely = /^failover/i.test(text) ? `failover:(${addresses.join()})` : addresses[0];
  throw invalid(`the scheme "amqp" is not supported; use the broker's OpenWire address, which is probably ${likely}`);
}

function splitPairs(query: string): Pair[] {
  return query
    .split(/[&;]/)
    .filter((pair: string) => pair.trim())
    .map((pair: string) => {
      const [name, value = ''] = cut(pair, '=');
      return [name.trim(), value];
    });
}

function isOn(pairs: readonly Pair[], name: string): boolean {
  const values = pairs.filter(([each]: Pair) => each.toLowerCase() === name.toLowerCase());
  if (values.some(([, value]: Pair) => !/^(true|false)$/i.test(value))) throw invalid(`${name} must be true or false`);
  return values.some(([, value]: Pair) => value.toLowerCase() === 'true');
}

function forAddress([name, value]: Pair): Pair[] {
  const key = name.toLowerCase();
  const advice = REFUSED.get(key);
  if (advice && value.toLowerCase() !== 'false') throw invalid(`${quote(name)} is not supported; ${advice}`);
  if (advice || key === 'ha' || key === 'sslenabled' || ON_FAILOVER.has(key) || NO_EFFECT.test(name)) return [];
  if (key.endsWith('password') && /^ENC(\(|%28)/.test(value))
    throw invalid(`${quote(name)} is masked with ENC(...), which only Artemis's own client can read`);
  if (key === 'consumerwindowsize') {
    if (value !== '0') throw invalid('consumerWindowSize counts bytes; use 0, or jms.prefetchPolicy.all for messages');
    return [['jms.prefetchPolicy.all', '0']];
  }
  // The text goes inside a list, which these characters would end.
  const escaped = value.replace(/[(),]/g, (character: string) => `%${character.charCodeAt(0).toString(16)}`);
  return [[ON_ADDRESS.get(key) ?? name, key === 'connectionttl' && value === '-1' ? '0' : escaped]];
}

function withQuery(address: string, pairs: readonly Pair[]): string {
  const query = [...new Map(pairs)].map((pair: Pair) => pair.join('=')).join('&');
  return query ? `${address}?${query}` : address;
}
