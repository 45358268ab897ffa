import { setTimeout as sleep } from 'node:timers/promises';
import { formatUri, type PeerUri, peerOptions } from '@steadywire/uri';
import type { Broker } from '../broker.ts';
import type { StartOptions } from '../start.ts';

/** Announcements stay on the loopback interface, so the connector connects to no other machine either. */
const THIS_MACHINE = { interface: '127.0.0.1', timeToLive: 0 };
const ANNOUNCE_INTERVAL = 100;
/** A peer cannot know when it has discovered all the others, so it listens for this long before its first send. */
const JOIN_TIME = 3 * ANNOUNCE_INTERVAL;
/** Until a peer is this old, a queue without consumers may have remote ones that it has not yet discovered. */
const DISCOVERY_TIME = 2000;
/** How long a peer that is leaving waits for the others to take one more message. */
const FORWARD_TIMEOUT = 5000;
const POLL_INTERVAL = 20;

const startTimes = new WeakMap<Broker, number>();

/** The broker of a `peer://` address: it announces itself to its group, and bridges to each other member. */
export function peerSettings(node: PeerUri): StartOptions {
  const { network } = peerOptions(node);
  const options = { group: node.group, ...(!network && THIS_MACHINE) };
  const group = { kind: 'multicast', scheme: 'multicast', host: 'default', options } as const;
  const discoveryUri = formatUri({ ...group, options: { ...options, keepAliveInterval: ANNOUNCE_INTERVAL } });
  return {
    name: node.name ?? `peer-${crypto.randomUUID()}`,
    listen: [{ uri: `tcp://${network ? '0.0.0.0' : '127.0.0.1'}:0`, discoveryUri }],
    networkConnectors: [{ uri: formatUri(group) }],
    // Peers come and go, and what a consumer leaves behind must not stay with a peer that no longer wants it.
    policies: [{ destinations: 'queue://>', replayWhenNoConsumers: true }],
  };
}

/** Uses a peer's broker from when it has had time to join, until the signal aborts and its backlog is forwarded. */
export async function usePeer(use: (end: AbortSignal) => Promise<Broker>, signal: AbortSignal): Promise<Broker> {
  const end = new AbortController();
  let broker: Broker | undefined;
  const leave = async (): Promise<void> => {
    if (broker) await forwardBacklog(broker);
    end.abort();
  };
  signal.addEventListener('abort', leave, { once: true });
  broker = await use(end.signal);
  if (!startTimes.has(broker)) startTimes.set(broker, performance.now());
  await sleep(Math.max(JOIN_TIME - ageOf(broker), 0), undefined, { signal });
  return broker;
}

function ageOf(broker: Broker): number {
  return performance.now() - (startTimes.get(broker) ?? 0);
}

/** Waits while the backlog that other peers may want is shrinking. It would be lost with the broker. */
async function forwardBacklog(broker: Broker): Promise<void> {
  let [least, deadline] = [Number.POSITIVE_INFINITY, 0];
  for (;;) {
    const isYoung = ageOf(broker) < DISCOVERY_TIME;
    const wanted = Object.values(broker.stats().destinations).filter(({ consumers }) => isYoung || consumers > 0);
    const backlog = wanted.reduce((sum, { depth }) => sum + depth, 0);
    if (backlog < least) [least, deadline] = [backlog, performance.now() + FORWARD_TIMEOUT];
    if (backlog === 0 || performance.now() > deadline) return;
    await sleep(POLL_INTERVAL);
  }
}
