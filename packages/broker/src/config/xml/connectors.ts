import { messageOf } from '@steadywire/errors';
import { nodesOf, parseListenUri, parseMulticastUri, type UriNode } from '@steadywire/uri';
import * as z from 'zod/mini';
import { isLoopback, parseConnectorAddress } from '../../network/bridge/address.ts';
import { networkConnectorSchema } from '../network-schema.ts';
import type { XmlOptions } from '../options.ts';
import { listenerFields } from '../schema.ts';
import { text } from '../values.ts';
import { readDestinationList } from './destinations.ts';
import type { Element, Settings } from './element.ts';

const OTHER_PROTOCOL = /^\s*((amqp|stomp|mqtt|wss?|https?|udp|vm)(\+\w+)*):/i;
const DESTINATION_LISTS = ['dynamicallyIncludedDestinations', 'staticallyIncludedDestinations', 'excludedDestinations'];
const USUAL_PORT = 61616;
const HOW_TO_ALLOW = 'without --allow-bridges';

/** Parses an attribute's URI now, so that a fault in it is reported with its line. */
function parsed<T>(connector: Element, name: string, parse: () => T): T {
  try {
    return parse();
  } catch (error) {
    connector.fail(`${name}: ${messageOf(error)}`);
  }
}

/** An agent may find a broker anywhere, unless it is held to the loopback interface. */
function staysOnThisMachine(root: UriNode): boolean {
  return nodesOf(root).every((node) => {
    if (node.kind === 'socket') return isLoopback(node.host);
    if (node.kind === 'multicast') return isLoopback(node.options.interface);
    return node.kind === 'failover' && !('updateURIsURL' in node.options);
  });
}

function readListener(connector: Element, { allowBridges, withoutSecurity }: XmlOptions): Settings[] {
  const { uri: uriSchema, ...others } = listenerFields.shape;
  // Amazon MQ's files name a connector and leave its address to the service.
  const uri = connector.value('uri', withoutSecurity ? z._default(text, `tcp://127.0.0.1:${USUAL_PORT}`) : uriSchema);
  const protocol = OTHER_PROTOCOL.exec(uri)?.[1];
  if (protocol) {
    connector.dismiss(`the ${protocol} connector`);
    return [];
  }
  const { port } = parsed(connector, 'uri', () => parseListenUri(uri));
  const settings = connector.values(others);
  const { discoveryUri } = settings;
  if (typeof discoveryUri === 'string') {
    const group = parsed(connector, 'discoveryUri', () => parseMulticastUri(discoveryUri));
    // Production's brokers and clients would find this broker, and connect to it.
    if (!allowBridges && !staysOnThisMachine(group)) {
      settings.discoveryUri = undefined;
      connector.remark(`discoveryUri, as this broker is not announced to other hosts ${HOW_TO_ALLOW}`);
    }
  }
  return [{ ...settings, uri: withoutSecurity ? `tcp://127.0.0.1:${port}` : uri }];
}

/** `<transportConnectors>` */
export function readListeners(broker: Element, options: XmlOptions): Settings[] {
  const listeners = broker
    .all('transportConnectors/transportConnector')
    .flatMap((each: Element) => readListener(each, options));
  return listeners.length === 0 && options.withoutSecurity ? [{ uri: `tcp://127.0.0.1:${USUAL_PORT}` }] : listeners;
}

/** `<networkConnectors>`. A bridge to a production broker would let a local consumer take production's messages. */
export function readNetworkConnectors(broker: Element, { allowBridges }: XmlOptions): Settings[] {
  return broker.all('networkConnectors/networkConnector').flatMap((connector: Element): Settings[] => {
    const { uri: uriSchema, ...others } = networkConnectorSchema.def.in.shape;
    const uri = connector.value('uri', uriSchema);
    const { root } = parsed(connector, 'uri', () => parseConnectorAddress(uri));
    if (!allowBridges && !staysOnThisMachine(root)) {
      connector.dismiss(`<networkConnector>, as no bridge to another host is started ${HOW_TO_ALLOW}`);
      return [];
    }
    const settings: Settings = { uri, ...connector.values(others) };
    for (const name of DESTINATION_LISTS) {
      const list = connector.one(name);
      if (list) settings[name] = readDestinationList(name === 'excludedDestinations' ? list.guard() : list);
    }
    return [settings];
  });
}
