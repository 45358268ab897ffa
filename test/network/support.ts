import type { Message } from '@steadywire/openwire';
import { startFaultProxy } from '@steadywire/testing';
import { type Client, connect } from 'steadywire';
import { type StartOptions, startBroker } from 'steadywire/broker';
import { describe } from 'vitest';
import {
  claimPort,
  describeWithActiveMq,
  eventually,
  numbers,
  owned,
  subscribe,
  uniqueName,
  until,
} from '../support/vitest.ts';
import { type Kind, toEach } from './nodes.ts';

/** Defines the same tests for two bundled brokers, and for ActiveMQ on either side. */
export function describePairings(title: string, define: (first: Kind, second: Kind) => void): void {
  describe(`${title}: bundled and bundled`, () => define('bundled', 'bundled'));
  describeWithActiveMq(`${title}: bundled and ActiveMQ`, () => define('bundled', 'ActiveMQ'));
  describeWithActiveMq(`${title}: ActiveMQ and bundled`, () => define('ActiveMQ', 'bundled'));
}

/** Bodies that tell their sender: the prefix, then 0, 1, 2... */
export const labelled = (count: number, prefix = ''): string[] => numbers(count).map((index) => `${prefix}${index}`);

/** A client of the first of these brokers that serves, which ends with the test. */
export function clientOf(brokers: { uri: string } | { uri: string }[], options = {}): Promise<Client> {
  const uris = [brokers].flat().map(({ uri }) => uri);
  const quietly = 'randomize=false&maxReconnectDelay=50&warnAfterReconnectAttempts=0';
  return owned(connect(`failover:(${uris.join()})?${quietly}`, options));
}

/** Waits until a broker of either kind has this many consumers of a destination, bridges included. */
export async function untilConsumers(
  client: Client,
  destination: string,
  count: number | ((count: number) => boolean),
): Promise<void> {
  const topic = destination.replace(/^(topic:\/\/)?/, (isTopic) => (isTopic ? 'Topic.' : 'Queue.'));
  let latest: unknown;
  const watcher = await client.consume(`topic://ActiveMQ.Advisory.Consumer.${topic}`, ({ properties }) => {
    latest = properties.consumerCount;
  });
  await eventually(() => latest).toSatisfy(typeof count === 'number' ? (each) => each === count : count);
  await watcher.close();
}

/** Demand is heard in order, so once this has crossed, so has any that came before it. */
export async function untilHeard(a, b, queue = 'marker') {
  await subscribe(b.mq, queue);
  await until(() => a.consumers(queue) > 0);
}

/** A bundled broker in memory with a client, both of which end with the test. */
export async function bundled(options: StartOptions = {}, login = {}) {
  const warnings: string[] = [];
  const onWarning = (text: string): void => void warnings.push(text);
  const broker = await owned(startBroker({ name: uniqueName('broker'), onWarning, ...options }));
  const statsOf = (name: string) => broker.stats().destinations[name.includes('://') ? name : `queue://${name}`];
  return {
    broker,
    warnings,
    uri: broker.uri,
    mq: await clientOf(broker, login),
    depth: (name: string) => statsOf(name)?.depth ?? 0,
    enqueued: (name: string) => statsOf(name)?.enqueued ?? 0,
    consumers: (name: string) => statsOf(name)?.consumers ?? 0,
  };
}

/** An address for a broker that others must name before it starts. */
export async function freeAddress(): Promise<{ uri: string }> {
  return { uri: `tcp://127.0.0.1:${await claimPort()}` };
}

/** Two bundled brokers, of which `a` has one connector to `b`, through a proxy that notes each message that crosses. */
export async function bridged(connector = {}, optionsOfA: StartOptions = {}, optionsOfB: StartOptions = {}) {
  const b = await bundled(optionsOfB);
  const proxy = await owned(startFaultProxy(b.uri));
  const crossed: Message[] = [];
  proxy.onFrame(({ direction, decode }) => {
    const frame = decode();
    if (frame.kind === 'Message' && direction === 'toBroker') crossed.push(frame);
  });
  const a = await bundled({ networkConnectors: [{ uri: toEach(proxy), ...connector }], ...optionsOfA });
  await until(() => b.broker.stats().connections >= 2);
  return { a, b, proxy, crossed };
}

/** Bundled brokers, each with one connector to those whose indexes are listed for it. */
export async function network(links: number[][], connector = {}, options: StartOptions = {}) {
  const addresses = await Promise.all(links.map(freeAddress));
  const brokers = links.map((targets, index) => {
    const uri = toEach(...targets.map((target) => addresses[target]));
    const networkConnectors = targets.length > 0 ? [{ uri, ...connector }] : [];
    return bundled({ listen: [addresses[index].uri], networkConnectors, ...options });
  });
  return Promise.all(brokers);
}
