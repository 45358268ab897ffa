import { type Client, connect } from 'steadywire';
import { startFaultProxy } from 'steadywire/testing';
import { owned } from '../support/vitest.ts';

/** A client that the test closes. */
export const open = (uri: string, options = {}): Promise<Client> => owned(connect(uri, options));

/** A client behind a proxy, with every frame that has passed in each direction. */
export async function openProxied(broker, options = {}, query = '') {
  const proxy = await owned(startFaultProxy(broker.uri));
  const frames = { toBroker: [], toClient: [] };
  proxy.onFrame(({ direction, decode }) => void frames[direction].push(decode()));
  const client = await open(`failover:(${proxy.uri}${query})?maxReconnectDelay=50`, options);
  return { client, proxy, frames };
}

/** Takes so many messages, and gives their texts. */
export async function take(client: Client, destination: string, count: number, options = {}): Promise<string[]> {
  const texts: string[] = [];
  for await (const message of client.messages(destination, options)) {
    texts.push(message.text());
    await message.ack();
    if (texts.length === count) break;
  }
  return texts;
}

export async function fill(client: Client, destination: string, bodies: string[], options = {}): Promise<void> {
  await Promise.all(bodies.map((body) => client.send(destination, body, options)));
}

/** Runs a management operation that takes no arguments, as the console does. */
export async function manage(client: Client, resource: string, operation: string): Promise<void> {
  const properties = { _AMQ_ResourceName: resource, _AMQ_OperationName: operation };
  await client.send('topic://activemq.management', '[]', { properties });
}
