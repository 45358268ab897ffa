import { dirname, resolve } from 'node:path';
import * as z from 'zod/mini';
import type { XmlOptions } from '../options.ts';
import type { Placeholders } from '../placeholders.ts';
import { brokerSchema, limitsSchema } from '../schema.ts';
import { flag, text } from '../values.ts';
import { readListeners, readNetworkConnectors } from './connectors.ts';
import { readDestinationList, readPolicies, readVirtualTopics } from './destinations.ts';
import { type Element, parseDocument, type Settings } from './element.ts';
import { loadProperties } from './properties.ts';
import { dismissSecurity, readPlugins, readSslContext } from './security.ts';

const BROKER_FLAGS = ['advisorySupport', 'deleteAllMessagesOnStartup', 'populateJMSXUserID', 'useVirtualDestSubs'];

/** `<persistenceAdapter>`. The journal goes where ActiveMQ would put its KahaDB. */
function readStore(broker: Element, name: string): Settings {
  const dataDirectory = broker.value('dataDirectory', z._default(text, 'activemq-data'));
  const adapter = broker.one('persistenceAdapter');
  if (!broker.value('persistent', z._default(flag, true))) {
    adapter?.dismiss('<persistenceAdapter>, as the broker is not persistent');
    return {};
  }
  if (adapter?.one('memoryPersistenceAdapter')) return {};
  const kahaDb = adapter?.one('kahaDB');
  const usual = resolve(dataDirectory, name, 'KahaDB');
  if (!kahaDb) adapter?.dismiss(`<persistenceAdapter>, in whose place a journal is kept in ${usual}`);
  kahaDb?.allow('checksumJournalFiles', 'true');
  kahaDb?.allow('journalDiskSyncStrategy', 'always');
  return {
    dataDir: resolve(kahaDb?.value('directory', z.optional(text)) ?? usual),
    ...kahaDb?.one('locker/shared-file-locker')?.values(brokerSchema.shape, ['failIfLocked']),
  };
}

/** `<systemUsage>` */
function readLimits(broker: Element): Settings {
  const { memory, store, ...others } = limitsSchema.shape;
  const usage = broker.one('systemUsage/systemUsage');
  return {
    ...usage?.values(others),
    memory: usage?.one('memoryUsage/memoryUsage')?.value('limit', memory),
    store: usage?.one('storeUsage/storeUsage')?.value('limit', store),
  };
}

function readBroker(broker: Element, folder: string, options: XmlOptions): Settings {
  const name = broker.value('brokerName', brokerSchema.shape.name);
  const listen = readListeners(broker, options);
  const networkConnectors = readNetworkConnectors(broker, options);
  const checksPeers =
    listen.some(({ uri }: Settings) => /ClientAuth/i.test(`${uri}`)) ||
    networkConnectors.some(({ uri }: Settings) => /ssl:|multicast:/i.test(`${uri}`));
  broker.allow('useJmx', 'false');
  return {
    name,
    listen,
    networkConnectors,
    ...broker.values(brokerSchema.shape, BROKER_FLAGS),
    schedulerSupport: broker.value('schedulerSupport', z._default(flag, false)),
    ...readStore(broker, name),
    ...(options.withoutSecurity
      ? dismissSecurity(broker)
      : { ...readPlugins(broker), tls: readSslContext(broker, folder, checksPeers) }),
    limits: readLimits(broker),
    policies: readPolicies(broker),
    destinations: readDestinationList(broker.one('destinations')),
    virtualTopics: readVirtualTopics(broker),
  };
}

/** The settings in an activemq.xml, and a list of whatever else is in it. */
export async function readXml(
  xml: string,
  path: string,
  placeholders: Placeholders,
  options: XmlOptions,
): Promise<{ settings: Settings; unused: string[] }> {
  const root = parseDocument(xml, { path, placeholders, guardsSecurity: !options.withoutSecurity });
  const broker = root.name === 'broker' ? root : (root.one('broker') ?? root.fail('it holds no <broker>'));
  await loadProperties(root, dirname(path), placeholders);
  const settings = readBroker(broker, dirname(path), options);
  return { settings, unused: root.unused() };
}
