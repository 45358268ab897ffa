import * as z from 'zod/mini';
import { resourcePath } from '../files.ts';
import { rights, userSchema } from '../security-schema.ts';
import { flag } from '../values.ts';
import { readPattern } from './destinations.ts';
import { type Element, type Settings, WAY_OUT } from './element.ts';

/** ActiveMQ's plugins that guard nothing. Any other might, so it is never passed over. */
const HARMLESS_PLUGINS = new Set([
  'connectionDotFilePlugin',
  'destinationDotFilePlugin',
  'destinationPathSeparatorPlugin',
  'destinationsPlugin',
  'discardingDLQBrokerPlugin',
  'forcePersistencyModeBrokerPlugin',
  'loggingBrokerPlugin',
  'multicastTraceBrokerPlugin',
  'redeliveryPlugin',
  'runtimeConfigurationPlugin',
  'timeStampingBrokerPlugin',
  'traceBrokerPathPlugin',
  'udpTraceBrokerPlugin',
  'virtualSelectorCacheBrokerPlugin',
]);

function readAuthentication(plugin: Element): Settings {
  const anonymous = { username: plugin.attribute('anonymousUser'), groups: plugin.attribute('anonymousGroup') };
  return {
    users: plugin.all('users/authenticationUser').map((user: Element) => user.values(userSchema.shape)),
    anonymous: plugin.value('anonymousAccessAllowed', z._default(flag, false)) ? anonymous : undefined,
  };
}

function readAuthorization(plugin: Element): Settings {
  const map = plugin.one('map/authorizationMap');
  const entries = (map?.all('authorizationEntries/authorizationEntry') ?? []).map((entry: Element) => ({
    destinations: readPattern(entry),
    ...entry.values(rights),
  }));
  const everywhere = map?.one('defaultEntry/authorizationEntry');
  if (everywhere) entries.push({ destinations: ['queue://>', 'topic://>'], ...everywhere.values(rights) });
  const temporary = map?.one('tempDestinationAuthorizationEntry/tempDestinationAuthorizationEntry');
  // The entry covers both kinds, whatever these say.
  temporary?.allow('tempQueue', 'true');
  temporary?.allow('tempTopic', 'true');
  return { entries, temporary: temporary?.values(rights) };
}

/** `<plugins>` */
export function readPlugins(broker: Element): Settings {
  const plugins = broker.one('plugins')?.guard();
  for (const plugin of plugins?.select(({ name }: Element) => HARMLESS_PLUGINS.has(name)) ?? []) plugin.dismiss();
  // This broker always answers as that plugin does.
  plugins?.one('statisticsBrokerPlugin');
  const authentication = plugins?.one('simpleAuthenticationPlugin');
  const authorization = plugins?.one('authorizationPlugin');
  const granted = authorization && readAuthorization(authorization);
  if (authorization && !authentication) {
    // An unsupported login plugin is the better thing to name. Amazon MQ's files have none: the service keeps the users.
    plugins?.unused();
    authorization.fail(`authorization needs authentication, which gives users their groups. ${WAY_OUT}`);
  }
  return {
    authentication: authentication && readAuthentication(authentication),
    authorization: granted,
  };
}

/** Lists `<plugins>` and `<sslContext>` in the notice, for a broker that runs without them. */
export function dismissSecurity(broker: Element): Settings {
  const others = broker.one('plugins')?.select(() => true) ?? [];
  for (const plugin of others) if (plugin.name !== 'statisticsBrokerPlugin') plugin.dismiss();
  broker.one('sslContext')?.dismiss();
  return {};
}

/** `<sslContext>`. The trust store is left out unless something `checksPeers`, since few are in a form that Node reads. */
export function readSslContext(broker: Element, folder: string, checksPeers: boolean): Settings | undefined {
  const context = broker.one('sslContext')?.guard().one('sslContext');
  if (!context) return undefined;
  const pathOf = (name: string): string | undefined => {
    const resource = context.attribute(name);
    return resource && resourcePath(resource, folder);
  };
  const passphrase = context.attribute('keyStorePassword');
  context.allow('keyStoreKeyPassword', passphrase);
  context.allow('protocol', 'TLS');
  // A store's kind shows in its content, and PEM certificates have no password.
  for (const name of ['keyStoreType', 'trustStoreType', 'trustStorePassword']) context.attribute(name);
  const caFile = pathOf('trustStore');
  if (caFile && !checksPeers) context.remark('the trustStore, as no connector checks certificates');
  return { pfxFile: pathOf('keyStore'), passphrase, caFile: checksPeers ? caFile : undefined };
}
