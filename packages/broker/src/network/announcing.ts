import { announce } from '@steadywire/transports';
import { parseMulticastUri } from '@steadywire/uri';
import type { Service } from '../broker.ts';

/** Announces a listener to the multicast group that its `discoveryUri` names. */
export async function announceListener(
  discoveryUri: string,
  publicUri: string,
  warn: (text: string) => void,
): Promise<Service> {
  const announcement = await announce(parseMulticastUri(discoveryUri), publicUri, ({ message }) => warn(message));
  return { stop: (isAbrupt) => announcement.close({ silently: isAbrupt }) };
}
