import { formatUri, type PeerUri, peerOptions } from '@steadywire/uri';
import type { StartOptions } from '../start.ts';

/** Sent and heard on the loopback interface alone. Its connector then dials no other machine either. */
const THIS_MACHINE = { interface: '127.0.0.1', timeToLive: 0 };

/** The broker of a `peer://` address: it announces itself to its group, and bridges to each other member. */
export function peerSettings(node: PeerUri): StartOptions {
  const { network } = peerOptions(node);
  const options = { group: node.group, ...(!network && THIS_MACHINE) };
  const group = formatUri({ kind: 'multicast', scheme: 'multicast', host: 'default', options });
  return {
    name: node.name ?? `peer-${crypto.randomUUID()}`,
    listen: [{ uri: `tcp://${network ? '0.0.0.0' : '127.0.0.1'}:0`, discoveryUri: group }],
    networkConnectors: [{ uri: group }],
    // Peers come and go, and what a consumer leaves behind must not stay with a peer that no longer wants it.
    policies: [{ destinations: 'queue://>', replayWhenNoConsumers: true }],
  };
}
