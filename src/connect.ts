import * as client from '@steadywire/client';
import type { OpenEmbedded } from '@steadywire/transports';

// Imported on first use, so that a program without vm:// or peer:// never loads the broker.
const openEmbedded: OpenEmbedded = async (node, signal) =>
  (await import('@steadywire/broker')).openEmbedded(node, signal);

/** Makes a client at once, and connects in the background. Its calls wait for the link; its `status` and events do not. */
export function createClient(uri: string, options?: client.ConnectOptions): client.Client {
  return client.createClient(uri, options, openEmbedded);
}

/** Connects to the brokers that a connection string names, and resolves once one has accepted the login. */
export function connect(uri: string, options?: client.ConnectOptions): Promise<client.Client> {
  return client.connect(uri, options, openEmbedded);
}
